//! What a registry may hold. The shape is data, because serde's tagged enums would round its numbers.

use serde_json::{Value, json};

use crate::state::values::json::Json;

use Shape::{Choice, Either, Flag, List, Map, Name, Number, Object, Path, Scalar, Spec, Tagged, Text};

pub(crate) enum Shape {
    Text,
    /// A string that is not empty.
    Name,
    /// A JSON pointer.
    Path,
    Number,
    Flag,
    Scalar,
    Choice(&'static [&'static str]),
    /// `{"const": …}` of this shape, or `{"pointer": "/…"}`.
    Spec(&'static Shape),
    /// At least this many items.
    List(usize, &'static Shape),
    Object(Keys),
    /// An object with any keys, whose values have this shape.
    Map(&'static Shape),
    /// The first shape if the value has this key, else the second.
    Either(&'static str, &'static [Shape; 2]),
    /// An object whose other keys depend on the value of this one.
    Tagged(&'static str, &'static [(&'static str, Keys)]),
}

/// A key that ends in `?` is optional.
type Keys = &'static [(&'static str, Shape)];

const STRING: Shape = Spec(&Name);
const POINTER: Shape = Object(&[("pointer", Path)]);
const FIELDS: Shape = Either("columns", &[Object(&[("columns", Map(&Spec(&Scalar)))]), POINTER]);
const PAIR: Shape = Object(&[("column", STRING), ("value", Spec(&Scalar))]);
const SIDED_PAIR: Shape =
    Object(&[("tableSide", Choice(&["left", "right"])), ("column", STRING), ("value", Spec(&Scalar))]);
const KEY: Shape = List(1, &PAIR);
const FILTER: Shape = List(0, &PAIR);
const EXPECT: Shape = Object(&[("op", Choice(&["eq", "gte", "lte"])), ("value", Spec(&Number))]);
const EFFECT: Shape = Object(&[("id", Name), ("table", STRING), ("identityEq", KEY), ("requiredFields", FIELDS)]);
const ASSERTION: Shape = Object(&[("jsonPointer", Name), ("value", Spec(&Scalar))]);

#[rustfmt::skip]
const CHECK: Shape = Tagged("checkKind", &[
    ("aggregate", &[
        ("id", Name), ("table", STRING), ("fn", Choice(&["COUNT_STAR", "SUM"])), ("sumColumn?", STRING),
        ("whereEq?", FILTER), ("expect", EXPECT),
    ]),
    ("join_count", &[
        ("id", Name), ("leftTable", STRING), ("rightTable", STRING),
        ("join", Object(&[("leftColumn", STRING), ("rightColumn", STRING)])),
        ("whereEq?", List(0, &SIDED_PAIR)), ("expect", EXPECT),
    ]),
    ("related_exists", &[("id", Name), ("childTable", STRING), ("matchEq", KEY)]),
    ("anti_join", &[
        ("id", Name), ("anchorTable", STRING), ("lookupTable", STRING), ("anchorColumn", STRING),
        ("lookupColumn", STRING), ("lookupPresenceColumn", STRING),
        ("filterEqAnchor?", FILTER), ("filterEqLookup?", FILTER),
    ]),
]);

#[rustfmt::skip]
const VERIFICATION: Shape = Tagged("kind", &[
    ("read_only", &[]),
    ("sql_row", &[("table", STRING), ("identityEq", KEY), ("requiredFields", FIELDS)]),
    ("sql_row_absent", &[("table", STRING), ("identityEq", KEY), ("filterEq?", FILTER)]),
    ("sql_effects", &[("effects", List(2, &EFFECT))]),
    ("sql_relational", &[("checks", List(1, &CHECK))]),
    ("http_witness", &[
        ("url", STRING), ("method?", Choice(&["GET", "POST"])), ("expectedStatus?", Spec(&Number)),
        ("assertions?", List(0, &ASSERTION)),
    ]),
    ("object_storage_object", &[
        ("bucket", STRING), ("key", STRING), ("endpoint?", STRING), ("expectSizeBytes?", Spec(&Number)),
        ("expectEtag?", STRING), ("expectSha256?", STRING),
    ]),
    ("mongo_document", &[("collection", STRING), ("filterPointer", POINTER), ("requiredFields", POINTER)]),
    ("vector_document", &[
        ("provider", Choice(&["pinecone", "weaviate", "chroma"])), ("documentId", STRING), ("indexName", STRING),
        ("namespace?", STRING), ("host?", STRING), ("metadataEq?", POINTER), ("expectPayloadSha256?", STRING),
    ]),
]);

#[rustfmt::skip]
pub(crate) const REGISTRY: Shape = List(1, &Object(&[
    ("toolId", Name), ("effectDescriptionTemplate", Text), ("releaseCritical?", Flag), ("verification", VERIFICATION),
]));

/// Where a value leaves its shape, as a JSON pointer, and how.
pub(crate) struct Misfit {
    pub(crate) path: String,
    pub(crate) fault: String,
}

impl Shape {
    pub(crate) fn check(&self, value: &Json, path: &str, misfits: &mut Vec<Misfit>) {
        let wanted = match (self, value) {
            (Text, Json::String(_)) | (Number, Json::Number(_)) | (Flag, Json::Bool(_)) => return,
            (Name, Json::String(text)) if !text.is_empty() => return,
            (Path, Json::String(text)) if text.starts_with('/') => return,
            (Choice(names), Json::String(text)) if names.contains(&text.as_str()) => return,
            (Scalar, _) if value.is_scalar() => return,
            (List(least, shape), Json::Array(items)) if items.len() >= *least => {
                return items
                    .iter()
                    .zip(0..)
                    .for_each(|(item, at)| shape.check(item, &format!("{path}/{at}"), misfits));
            }
            (Spec(shape), Json::Object(members)) if members.len() == 1 => {
                return match value.get("const") {
                    Some(constant) => shape.check(constant, &format!("{path}/const"), misfits),
                    None => POINTER.check(value, path, misfits),
                };
            }
            (Object(keys), Json::Object(_)) => return check_keys(keys, None, value, path, misfits),
            (Map(shape), Json::Object(members)) => {
                return members
                    .iter()
                    .for_each(|(name, member)| shape.check(member, &format!("{path}/{name}"), misfits));
            }
            (Either(key, shapes), _) => {
                return shapes[usize::from(value.get(key).is_none())].check(value, path, misfits);
            }
            (Tagged(tag, kinds), _) => {
                if let Some((_, keys)) = kinds.iter().find(|(kind, _)| value.word(tag) == *kind) {
                    return check_keys(keys, Some(tag), value, path, misfits);
                }
                let kinds: Vec<_> = kinds.iter().map(|(kind, _)| *kind).collect();
                format!("an object whose `{tag}` is one of {}", kinds.join(", "))
            }
            (Text, _) => "a string".into(),
            (Name, _) => "a string that is not empty".into(),
            (Path, _) => "a JSON pointer that starts with /".into(),
            (Number, _) => "a number".into(),
            (Flag, _) => "true or false".into(),
            (Scalar, _) => "a string, a number, a boolean or null".into(),
            (Choice(names), _) => format!("one of {}", names.join(", ")),
            (Spec(_), _) => r#"{"const": …} or {"pointer": "/…"}"#.into(),
            (List(least, _), _) => format!("a list of {least} or more"),
            (Object(_) | Map(_), _) => "an object".into(),
        };
        misfits.push(Misfit { path: path.into(), fault: format!("must be {wanted}") });
    }
}

impl Shape {
    pub(crate) fn schema(&self) -> Value {
        match self {
            Text => json!({ "type": "string" }),
            Name => json!({ "type": "string", "minLength": 1 }),
            Path => json!({ "type": "string", "pattern": "^/" }),
            Number => json!({ "type": "number" }),
            Flag => json!({ "type": "boolean" }),
            Scalar => json!({ "type": ["string", "number", "boolean", "null"] }),
            Choice(names) => json!({ "enum": names }),
            Spec(shape) => json!({
                "type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false,
                "properties": { "const": shape.schema(), "pointer": Path.schema() },
            }),
            List(least, shape) => json!({ "type": "array", "minItems": least, "items": shape.schema() }),
            Object(keys) => schema_of(keys, None),
            Map(shape) => json!({ "type": "object", "additionalProperties": shape.schema() }),
            Either(_, shapes) => json!({ "oneOf": shapes.each_ref().map(Self::schema) }),
            Tagged(tag, kinds) => {
                json!({ "oneOf": kinds.iter().map(|(kind, keys)| schema_of(keys, Some((tag, kind)))).collect::<Value>() })
            }
        }
    }
}

fn schema_of(keys: Keys, tag: Option<(&str, &str)>) -> Value {
    let all: Vec<_> = (tag.map(|(tag, kind)| (tag, json!({ "const": kind }))).into_iter())
        .chain(keys.iter().map(|(key, shape)| (*key, shape.schema())))
        .collect();
    let required: Value = all.iter().map(|(key, _)| *key).filter(|key| !key.ends_with('?')).collect();
    let properties: Value = all.into_iter().map(|(key, schema)| (key.trim_end_matches('?'), schema)).collect();
    json!({ "type": "object", "additionalProperties": false, "required": required, "properties": properties })
}

fn check_keys(keys: Keys, tag: Option<&str>, value: &Json, path: &str, misfits: &mut Vec<Misfit>) {
    let mut members = value.members().unwrap_or_default();
    members.retain(|name, _| Some(*name) != tag);
    let mut missing = Vec::new();
    for (key, shape) in keys {
        let name = key.trim_end_matches('?');
        match members.remove(name) {
            Some(member) => shape.check(member, &format!("{path}/{name}"), misfits),
            None => missing.extend((name == *key).then(|| format!("needs `{name}`"))),
        }
    }
    let unknown = members.keys().map(|name| format!("has the unknown key `{name}`"));
    misfits.extend(unknown.chain(missing).map(|fault| Misfit { path: path.into(), fault }));
}
