//! A step's claims as the certificate's `verificationRequest`.

use compact_str::CompactString;

use crate::state::claims::field::Field;
use crate::state::claims::part::Part;
use crate::state::claims::{Address, Claim, Effect, Expect, Fields, Join, Sql, Witness};
use crate::state::values::json::Json;
use crate::state::values::prose::{address, redact, shown};

/// Keys whose value is `None` are left out.
type Members = Vec<(&'static str, Option<Json>)>;

pub(crate) fn of(parts: &[Part], is_a_script: bool) -> Json {
    let each = |part: &Part| object([vec![("id", part.id.as_deref().and_then(text))], members(&part.claim)].concat());
    let all = || Some(Json::Array(parts.iter().map(each).collect()));
    let is_a_row = |part: &Part| matches!(part.claim, Claim::Sql(Sql::Row { .. }));
    let request = match (&parts[0].id, &parts[0].claim) {
        // The format cannot list a script's claims, which may be of several kinds, so one that fails stands for them.
        _ if is_a_script => {
            object(members(&parts.iter().find(|part| !part.faults.is_empty()).unwrap_or(&parts[0]).claim))
        }
        (None, _) => each(&parts[0]),
        _ if parts.iter().all(is_a_row) => object(vec![("kind", text("sql_effects")), ("effects", all())]),
        _ => object(vec![("kind", text("sql_relational")), ("checks", all())]),
    };
    redacted(shown("", &request).into_owned())
}

fn members(claim: &Claim) -> Members {
    match claim {
        Claim::Sql(claim) => of_sql(claim),
        Claim::Witness(witness) => of_witness(witness),
    }
}

#[rustfmt::skip]
fn of_sql(claim: &Sql) -> Members {
    let expected = |Expect { op, value }: &Expect| vec![("expectOp", Some(Json::of(op))), ("expectValue", number(value))];
    match claim {
        Sql::Row { rows, fields } | Sql::Bulk { rows, effect: Effect::Update(fields) } => {
            let flat = |Field { column, value, .. }: &Field| {
                let value = shown(column, value);
                (column.clone(), if value.is_scalar() { value.into_owned() } else { Json::from(&*value.to_string()) })
            };
            let fields = Json::Object(fields.iter().map(flat).collect());
            vec![
                ("kind", text("sql_row")), ("table", text(&rows.table)), ("identityEq", pairs(&rows.key)),
                ("requiredFields", Some(fields)),
            ]
        }
        Sql::Absent { rows, filter } => vec![
            ("kind", text("sql_row_absent")), ("table", text(&rows.table)), ("identityEq", pairs(&rows.key)),
            ("filterEq", pairs(filter)),
        ],
        Sql::Bulk { rows, effect: Effect::Delete } => of_sql(&Sql::Absent { rows: rows.clone(), filter: Fields::new() }),
        Sql::Bulk { rows, effect: Effect::Insert { .. } } => of_sql(&Sql::Row { rows: rows.clone(), fields: Vec::new() }),
        Sql::Related(rows) => vec![
            ("checkKind", text("related_exists")), ("childTable", text(&rows.table)), ("matchEq", pairs(&rows.key)),
        ],
        Sql::Aggregate { rows, sum, expect } => [expected(expect), vec![
            ("checkKind", text("aggregate")), ("table", text(&rows.table)), ("whereEq", pairs(&rows.key)),
            ("fn", text(if sum.is_some() { "SUM" } else { "COUNT_STAR" })), ("sumColumn", sum.as_deref().and_then(text)),
        ]].concat(),
        Sql::JoinCount { join, expect } => {
            let Join { left, right, on } = &**join;
            let filter = listed(&left.key, Some("left")).chain(listed(&right.key, Some("right")));
            [expected(expect), vec![
                ("checkKind", text("join_count")), ("leftTable", text(&left.table)), ("rightTable", text(&right.table)),
                ("leftJoinColumn", text(&on[0])), ("rightJoinColumn", text(&on[1])),
                ("whereEq", Some(Json::Array(filter.collect()))),
            ]].concat()
        }
        Sql::NoOrphans { join, presence } => vec![
            ("checkKind", text("anti_join")), ("anchorTable", text(&join.left.table)),
            ("lookupTable", text(&join.right.table)), ("anchorColumn", text(&join.on[0])),
            ("lookupColumn", text(&join.on[1])), ("lookupPresenceColumn", text(presence)),
            ("filterEqAnchor", pairs(&join.left.key)), ("filterEqLookup", pairs(&join.right.key)),
        ],
    }
}

#[rustfmt::skip]
fn of_witness(witness: &Witness) -> Members {
    let located = |given: &Address| Json::from(&*address(&given.text));
    let maybe = |given: &Option<String>| given.as_deref().map(Json::from);
    match witness {
        Witness::Http(page) => {
            let assertion = |(at, value): &(CompactString, Json)| object(vec![("jsonPointer", text(at)), ("value", Some(shown(at, value).into_owned()))]);
            let assertions: Vec<_> = page.assertions.iter().map(assertion).collect();
            vec![
                ("kind", text("http_witness")), ("method", text(if page.posts { "POST" } else { "GET" })),
                ("url", Some(located(&page.url))), ("expectedStatus", number(page.status)),
                ("assertions", (!assertions.is_empty()).then_some(Json::Array(assertions))),
            ]
        }
        Witness::Object(object) => vec![
            ("kind", text("object_storage_object")), ("bucket", text(&object.bucket)), ("key", text(&object.key)),
            ("endpoint", object.endpoint.as_ref().map(located)), ("expectSizeBytes", object.size.and_then(number)),
            ("expectEtag", maybe(&object.etag)), ("expectSha256", maybe(&object.sha256)),
        ],
        Witness::Mongo(document) => vec![
            ("kind", text("mongo_document")), ("collection", text(&document.collection)),
            ("filter", Some(Json::Object(document.filter.clone()))),
            ("requiredFields", Some(Json::Object(document.fields.clone()))),
        ],
        Witness::Vector(vector) => vec![
            ("kind", text("vector_document")), ("provider", Some(Json::of(&vector.provider))), ("documentId", text(&vector.id)),
            ("indexName", text(&vector.index)), ("namespace", maybe(&vector.namespace)),
            ("host", vector.host.as_ref().map(located)), ("metadataSubset", vector.metadata.clone().map(Json::Object)),
            ("expectPayloadSha256", maybe(&vector.sha256)),
        ],
    }
}

fn object(members: Members) -> Json {
    Json::Object(members.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect())
}

fn text(text: &str) -> Option<Json> {
    Json::from(text).into()
}

fn number(digits: impl std::fmt::Display) -> Option<Json> {
    Json::Number(digits.to_string().into()).into()
}

fn pairs(pairs: &Fields) -> Option<Json> {
    Json::Array(listed(pairs, None).collect()).into()
}

fn listed(pairs: &Fields, side: Option<&str>) -> impl Iterator<Item = Json> {
    pairs.iter().map(move |(column, value)| {
        object(vec![
            ("side", side.and_then(text)),
            ("column", text(column)),
            ("value", text(&shown(column, value).text())),
        ])
    })
}

fn redacted(value: Json) -> Json {
    match value {
        Json::String(text) => Json::String(redact(&text).as_ref().into()),
        Json::Array(items) => Json::Array(items.into_iter().map(redacted).collect()),
        Json::Object(members) => Json::Object(
            members.into_iter().map(|(name, value)| (redact(&name).as_ref().into(), redacted(value))).collect(),
        ),
        other => other,
    }
}
