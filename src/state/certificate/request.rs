//! A step's claims as the certificate's `verificationRequest`.

use crate::state::claims::{Address, Claim, Expect, Fields, Join, Sql, Witness};
use crate::state::run::step::Part;
use crate::state::values::json::Json;
use crate::state::values::prose::{address, redact};

/// Keys whose value is `None` are left out.
type Members = Vec<(&'static str, Option<Json>)>;

pub(crate) fn of(parts: &[Part]) -> Json {
    let each = |part: &Part| object([vec![("id", part.id.as_deref().and_then(text))], members(&part.claim)].concat());
    let all = || Some(Json::Array(parts.iter().map(each).collect()));
    let request = match (&parts[0].id, &parts[0].claim) {
        (None, _) => each(&parts[0]),
        (_, Claim::Sql(Sql::Row { .. })) => object(vec![("kind", text("sql_effects")), ("effects", all())]),
        _ => object(vec![("kind", text("sql_relational")), ("checks", all())]),
    };
    redacted(request)
}

fn members(claim: &Claim) -> Members {
    match claim {
        Claim::Sql(claim) => of_sql(claim),
        Claim::Witness(witness) => of_witness(witness),
    }
}

#[rustfmt::skip]
fn of_sql(claim: &Sql) -> Members {
    let expected = |Expect { op, value }: &Expect| vec![("expectOp", text(op)), ("expectValue", number(value))];
    match claim {
        Sql::Row { rows, fields } => {
            let flat = |value: &Json| if value.is_scalar() { value.clone() } else { Json::String(value.to_string()) };
            let fields = Json::Object(fields.iter().map(|(name, value)| (name.clone(), flat(value))).collect());
            vec![
                ("kind", text("sql_row")), ("table", text(&rows.table)), ("identityEq", pairs(&rows.key)),
                ("requiredFields", Some(fields)),
            ]
        }
        Sql::Absent { rows, filter } => vec![
            ("kind", text("sql_row_absent")), ("table", text(&rows.table)), ("identityEq", pairs(&rows.key)),
            ("filterEq", pairs(filter)),
        ],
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
    let shown = |given: &Address| Json::String(address(&given.text));
    let maybe = |given: &Option<String>| given.clone().map(Json::String);
    match witness {
        Witness::Http(page) => {
            let assertion = |(at, value): &(String, Json)| object(vec![("jsonPointer", text(at)), ("value", Some(value.clone()))]);
            let assertions: Vec<_> = page.assertions.iter().map(assertion).collect();
            vec![
                ("kind", text("http_witness")), ("method", text(if page.posts { "POST" } else { "GET" })),
                ("url", Some(shown(&page.url))), ("expectedStatus", number(page.status)),
                ("assertions", (!assertions.is_empty()).then_some(Json::Array(assertions))),
            ]
        }
        Witness::Object(object) => vec![
            ("kind", text("object_storage_object")), ("bucket", text(&object.bucket)), ("key", text(&object.key)),
            ("endpoint", object.endpoint.as_ref().map(shown)), ("expectSizeBytes", object.size.and_then(number)),
            ("expectEtag", maybe(&object.etag)), ("expectSha256", maybe(&object.sha256)),
        ],
        Witness::Mongo(document) => vec![
            ("kind", text("mongo_document")), ("collection", text(&document.collection)),
            ("filter", Some(Json::Object(document.filter.clone()))),
            ("requiredFields", Some(Json::Object(document.fields.clone()))),
        ],
        Witness::Vector(vector) => vec![
            ("kind", text("vector_document")), ("provider", text(&vector.provider)), ("documentId", text(&vector.id)),
            ("indexName", text(&vector.index)), ("namespace", maybe(&vector.namespace)),
            ("host", vector.host.as_ref().map(shown)), ("metadataSubset", vector.metadata.clone().map(Json::Object)),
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
    Json::Number(digits.to_string()).into()
}

fn pairs(pairs: &Fields) -> Option<Json> {
    Json::Array(listed(pairs, None).collect()).into()
}

fn listed(pairs: &Fields, side: Option<&str>) -> impl Iterator<Item = Json> {
    pairs.iter().map(move |(column, value)| {
        object(vec![("side", side.and_then(text)), ("column", text(column)), ("value", text(&value.text()))])
    })
}

fn redacted(value: Json) -> Json {
    match value {
        Json::String(text) => Json::String(redact(&text).into()),
        Json::Array(items) => Json::Array(items.into_iter().map(redacted).collect()),
        Json::Object(members) => {
            Json::Object(members.into_iter().map(|(name, value)| (redact(&name).into(), redacted(value))).collect())
        }
        other => other,
    }
}
