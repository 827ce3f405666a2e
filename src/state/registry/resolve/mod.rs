//! Fills in a registry entry from one call's arguments and result, which gives the call's claims.

mod sql;
mod values;
mod witness;

use serde_json::value::RawValue;

use super::arguments::{Arguments, is_same_name};
use super::entry::{Entry, Method, RowEffect, Source, Verification};
use super::scalars::Name;
use super::statement;
use crate::state::claims::catalog::Catalog;
use crate::state::claims::part::Part;
use crate::state::claims::{Claim, Document, Object, Page, Sql, Vector, Witness};
use crate::state::codes;
use crate::state::values::json::Json;
use sql::{MissingColumns, SqlResolver};
use values::{CallValues, Resolved, listed};

/// What one call claims.
pub(crate) struct Resolution {
    /// The call's claims. There are none if it only reads.
    pub(crate) parts: Vec<Part>,
    /// The pointers of the arguments that no claim uses.
    pub(crate) unused: Vec<String>,
}

pub(crate) fn resolve(
    entry: &Entry,
    arguments: &Json,
    result: Option<&RawValue>,
    catalog: &Catalog,
) -> Resolved<Resolution> {
    let call = CallValues::new(arguments, result);
    let sql = SqlResolver::new(&call);
    let parts = parts(&entry.verification, &call, &sql, catalog)?;
    // An argument that chose the entry has been used too.
    for pointer in entry.when.keys() {
        call.arguments.take(&pointer.0);
    }
    let unused = check_unused(entry, &call.arguments, &sql.into_missing_columns())?;
    Ok(Resolution { parts, unused })
}

fn parts<'a>(
    verification: &'a Verification,
    call: &CallValues<'_>,
    resolver: &SqlResolver<'a>,
    catalog: &Catalog,
) -> Resolved<Vec<Part>> {
    let witness = |witness| Claim::Witness(Box::new(witness));
    let optional_string = |source: &Option<Source<Name>>| source.as_ref().map(|source| call.string(source)).transpose();
    let optional_address =
        |source: &Option<Source<Name>>| source.as_ref().map(|source| call.address(source)).transpose();
    let claim = match verification {
        Verification::ReadOnly {} => return Ok(Vec::new()),
        Verification::SqlStatement { sql } => return statement::parts(call.text(sql)?, catalog),
        Verification::SqlEffects { effects } => {
            let row = |effect: &'a RowEffect| resolver.row(&effect.table, &effect.identity_eq, &effect.required_fields);
            return in_order_of_ids(effects.iter().map(|effect| (&effect.id, row(effect))));
        }
        Verification::SqlRelational { checks } => {
            return in_order_of_ids(checks.iter().map(|check| (check.id(), resolver.relation(check))));
        }
        Verification::SqlRow { table, identity_eq, required_fields } => {
            Claim::Sql(resolver.row(table, identity_eq, required_fields)?)
        }
        Verification::SqlRowAbsent { table, identity_eq, filter_eq } => {
            Claim::Sql(resolver.absence(table, identity_eq, listed(filter_eq.as_ref()))?)
        }
        Verification::HttpWitness { url, method, expected_status, assertions } => {
            let url = call.address(url)?;
            let status = expected_status.as_ref().map_or(Ok(200), |status| call.whole_number(status, 100..=599))?;
            let assertions = listed(assertions.as_ref()).iter().map(|assertion| call.assertion(assertion));
            let assertions = assertions.collect::<Resolved<_>>()?;
            witness(Witness::Http(Page { url, posts: *method == Some(Method::Post), status, assertions }))
        }
        Verification::ObjectStorageObject { bucket, key, endpoint, expect_size_bytes, expect_etag, expect_sha256 } => {
            witness(Witness::Object(Object {
                bucket: call.string(bucket)?,
                key: call.string(key)?,
                endpoint: optional_address(endpoint)?,
                size: expect_size_bytes.as_ref().map(|size| call.whole_number(size, 0..=i64::MAX)).transpose()?,
                etag: optional_string(expect_etag)?,
                sha256: optional_string(expect_sha256)?,
            }))
        }
        Verification::MongoDocument { collection, filter_pointer, required_fields } => {
            witness(Witness::Mongo(Document {
                collection: call.string(collection)?,
                filter: call.object(filter_pointer.into())?,
                fields: call.flat_object(required_fields)?,
            }))
        }
        Verification::VectorDocument {
            provider,
            document_id,
            index_name,
            namespace,
            host,
            metadata_eq,
            expect_payload_sha256,
        } => witness(Witness::Vector(Vector {
            provider: *provider,
            id: call.string(document_id)?,
            index: call.string(index_name)?,
            namespace: optional_string(namespace)?,
            host: optional_address(host)?,
            metadata: metadata_eq.as_ref().map(|metadata| call.flat_object(metadata)).transpose()?,
            sha256: optional_string(expect_payload_sha256)?,
        })),
    };
    Ok(vec![Part::new(None, claim)])
}

/// Lists the arguments that no claim used, and refuses any that could hide an unchecked write.
fn check_unused(entry: &Entry, arguments: &Arguments<'_>, missing: &[MissingColumns<'_>]) -> Resolved<Vec<String>> {
    let values = arguments.unused().into_iter().filter(|one| !one.is_a_holder);
    let reported: Vec<String> = values.map(|one| one.pointer).collect();
    if reported.is_empty() && missing.is_empty() {
        return Ok(reported);
    }
    for pointer in entry.other_arguments.iter().flatten() {
        arguments.take_in_any_style(&pointer.0);
    }
    for unused in arguments.unused() {
        let name = unused.name;
        // An argument that was renamed or moved must not leave its column unchecked.
        for MissingColumns { columns, nothing_is_claimed } in missing {
            let fault = match columns.iter().find(|(column, _)| is_same_name(column, name)) {
                Some((column, at)) => format!("The call has {name}, and the registry looks for {column} at {at}"),
                None if *nothing_is_claimed && !unused.is_a_holder => {
                    format!("The call has {name}, and nothing that the registry has a column for")
                }
                None => continue,
            };
            return Err(codes::REQUIRED_FIELDS_POINTER_MISSING.because(fault));
        }
        if entry.other_arguments.is_some() && !unused.is_a_holder {
            let fault = format!("The call has {}, which is neither a column nor in `otherArguments`", unused.pointer);
            return Err(codes::UNKNOWN_ARGUMENT.because(fault));
        }
    }
    if entry.other_arguments.is_some() && missing.iter().any(|row| row.nothing_is_claimed) {
        let fault = "The call gives none of the entry's columns, and that its row exists shows nothing";
        return Err(codes::REQUIRED_FIELDS_POINTER_MISSING.because(fault));
    }
    Ok(reported)
}

fn in_order_of_ids<'a>(claims: impl Iterator<Item = (&'a Name, Resolved<Sql>)>) -> Resolved<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::with_capacity(claims.size_hint().0);
    for (id, claim) in claims {
        let id = id.as_str();
        if parts.iter().any(|part| part.id.as_deref() == Some(id)) {
            return Err(codes::DUPLICATE_EFFECT_ID.because(format!("The registry has the id {id} twice")));
        }
        parts.push(Part::new(Some(id.into()), Claim::Sql(claim?)));
    }
    parts.sort_by(|one, other| one.id.cmp(&other.id));
    Ok(parts)
}
