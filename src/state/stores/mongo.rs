//! `mongo_document`: one document, named by equality alone.

use compact_str::CompactString;
use futures_util::TryStreamExt;
use mongodb::bson::oid::ObjectId;
use mongodb::bson::{self, Bson, DateTime, Uuid, doc};
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{ClientOptions, ReadPreference};
use mongodb::{Client, Database};
use tokio::sync::OnceCell;

use super::setup::{required, setup_error};
use super::web::TIME_LIMIT;
use crate::state::claims::Document;
use crate::state::claims::Fields;
use crate::state::claims::field;
use crate::state::codes::{self, Reason};
use crate::state::values::json::{Json, double, integer};
use crate::state::values::stored::{Stored, instant};

#[derive(Default)]
pub(super) struct Mongo(OnceCell<Result<Database, Reason>>);

impl Mongo {
    pub(super) async fn ask(&self, claim: &Document) -> Result<(), Reason> {
        let filter = filter(&claim.filter).ok_or_else(|| {
            setup_error(
                "The filter must name a document by equality: it is empty, has an operator, or has a value of no type",
            )
        })?;
        let database = self.0.get_or_init(connect).await.as_ref().map_err(Clone::clone)?;
        let collection = database.collection::<bson::Document>(&claim.collection);
        let find = async { collection.find(filter).limit(2).max_time(TIME_LIMIT).await?.try_collect::<Vec<_>>().await };
        let found =
            tokio::time::timeout(TIME_LIMIT * 2, find).await.map_err(|_| setup_error("MongoDB did not answer"))?;
        let document = match found.map_err(|error| refused(&error))?.as_mut_slice() {
            [] => return Err(codes::MONGO_DOCUMENT_MISSING.because("No document matches the filter")),
            [only] => Bson::Document(std::mem::take(only)),
            _ => return Err(codes::DUPLICATE_ROWS.because("More than one document matches the filter")),
        };
        let difference = claim.fields.iter().find_map(|(field, claimed)| {
            let found = member(&document, field).or_else(|| field.split('.').try_fold(&document, member));
            field::difference(&found.map_or(Stored::Null, stored), field, claimed, codes::MONGO_VALUE_MISMATCH)
        });
        difference.map_or(Ok(()), Err)
    }
}

async fn connect() -> Result<Database, Reason> {
    let uri = required(&["AGENTSKEPTIC_MONGO_URL", "MONGODB_URI"])?;
    let mut options = ClientOptions::parse(uri).await.map_err(|error| refused(&error))?;
    options.server_selection_timeout = Some(TIME_LIMIT);
    options.selection_criteria = Some(ReadPreference::Primary.into());
    let client = Client::with_options(options).map_err(|error| refused(&error))?;
    Ok(client.default_database().unwrap_or_else(|| client.database("test")))
}

/// In our own words, because the driver's quote the URI.
fn refused(error: &Error) -> Reason {
    setup_error(match &*error.kind {
        ErrorKind::InvalidArgument { .. } => "The MongoDB URI is not valid".into(),
        ErrorKind::Authentication { .. } => "MongoDB refused the login".into(),
        ErrorKind::Command(command) => format!("MongoDB refused the query: {}", command.code_name),
        _ => "MongoDB cannot be reached".into(),
    })
}

fn filter(fields: &Fields) -> Option<bson::Document> {
    let condition = |(name, value): &(CompactString, Json)| {
        let value = match value {
            Json::Object(members) if members.len() == 1 => value.get("$eq").unwrap_or(value),
            _ => value,
        };
        // JSON cannot say which of two types is meant.
        let other_reading = match value {
            Json::String(text) => ObjectId::parse_str(text).ok().map(Bson::from),
            Json::Number(digits) => digits.parse().ok().map(Bson::Decimal128),
            _ => None,
        };
        let readings: Vec<_> = std::iter::once(literal(value)?).chain(other_reading).collect();
        (!name.starts_with('$')).then(|| (name.to_string(), doc! { "$in": readings }.into()))
    };
    fields.iter().map(condition).collect::<Option<_>>().filter(|_| !fields.is_empty())
}

fn literal(value: &Json) -> Option<Bson> {
    Some(match value {
        Json::Null => Bson::Null,
        Json::InvalidString(_) => return None,
        Json::Bool(truth) => truth.into(),
        Json::String(text) => text.as_str().into(),
        Json::Number(digits) => match (integer(digits), double(digits)) {
            (Some(whole), _) => whole.into(),
            (None, (nearest, true)) => nearest.into(),
            (None, (_, false)) => Bson::Decimal128(digits.parse().ok()?),
        },
        Json::Array(items) => Bson::Array(items.iter().map(literal).collect::<Option<_>>()?),
        Json::Object(members) => match &members[..] {
            [(name, value)] if name.starts_with('$') => extended(name, value)?,
            _ if members.iter().any(|(name, _)| name.starts_with('$')) => return None,
            _ => Bson::Document(
                members.iter().map(|(name, value)| Some((name.to_string(), literal(value)?))).collect::<Option<_>>()?,
            ),
        },
    })
}

/// A value in Extended JSON.
fn extended(name: &str, value: &Json) -> Option<Bson> {
    Some(match (name, value) {
        ("$oid", Json::String(text)) => ObjectId::parse_str(text).ok()?.into(),
        ("$uuid", Json::String(text)) => Uuid::parse_str(text).ok()?.into(),
        ("$numberLong", Json::String(text)) => Bson::Int64(text.parse().ok()?),
        ("$numberDecimal", Json::String(text)) => Bson::Decimal128(text.parse().ok()?),
        ("$date", Json::String(text)) => DateTime::from_system_time(instant(text)?.into()).into(),
        ("$date", milliseconds) => DateTime::from_millis(literal(milliseconds)?.as_i64()?).into(),
        _ => return None,
    })
}

fn member<'a>(value: &'a Bson, name: &str) -> Option<&'a Bson> {
    match value {
        Bson::Document(document) => document.get(name),
        Bson::Array(items) => items.get(name.parse::<usize>().ok()?),
        _ => None,
    }
}

fn stored(value: &Bson) -> Stored {
    let other = Stored::Opaque("a value that is not a scalar");
    match value {
        Bson::Null => Stored::Null,
        Bson::Boolean(truth) => Stored::Bool(*truth),
        Bson::String(text) => Stored::Text(text.clone()),
        Bson::Int32(number) => Stored::Exact(number.to_string()),
        Bson::Int64(number) => Stored::Exact(number.to_string()),
        Bson::Decimal128(number) => Stored::Exact(number.to_string()),
        Bson::Double(number) => Stored::Double(*number),
        Bson::DateTime(time) => time.try_to_rfc3339_string().map_or(other, Stored::Time),
        Bson::ObjectId(id) => Stored::Uuid(id.to_hex()),
        Bson::Binary(binary) => binary.to_uuid().map_or(other, |id| Stored::Uuid(id.to_string())),
        _ => other,
    }
}
