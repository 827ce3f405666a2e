//! Fills a registry entry in from one call's arguments and result.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;

use compact_str::CompactString;
use serde_json::value::RawValue;

use super::arguments::{Arguments, is_same_name};
use super::entry::{
    Assertion, ColumnClaim, Entry, Expectation, Function, Method, Pair, Relation, RequiredFields, RowEffect, Side,
    Source, Verification,
};
use super::scalars::{AnyValue, Name, Number, Scalar};
use super::statement;
use crate::state::claims::catalog::{Catalog, check_name};
use crate::state::claims::field::{Field, Test, Total};
use crate::state::claims::part::Part;
use crate::state::claims::{Address, Claim, Document, Expect, Fields, Join, Object, Page, Rows, Sql, Vector, Witness};
use crate::state::codes::{self, Code, Reason};
use crate::state::values::json::{Json, integer, negated};
use crate::state::values::result::ToolResult;

type Resolved<T> = Result<T, Reason>;

/// What one call claims.
pub(crate) struct Resolution {
    /// Empty if the call only reads.
    pub(crate) parts: Vec<Part>,
    /// The pointers of the arguments that no claim uses.
    pub(crate) unused: Vec<String>,
}

/// A source of a value, whatever its type.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Const(&'a Json),
    Argument(&'a str),
    Result(&'a str),
}

impl<'a, T: AsRef<Json>> From<&'a Source<T>> for Origin<'a> {
    fn from(source: &'a Source<T>) -> Self {
        match source {
            Source::Const(value) => Self::Const(value.as_ref()),
            Source::Pointer(pointer) => Self::Argument(&pointer.0),
            Source::Result(pointer) => Self::Result(&pointer.0),
        }
    }
}

impl Origin<'_> {
    fn fault(self, code: &'static Code, fault: impl Display) -> Reason {
        code.because(match self {
            Self::Const(constant) => format!("The registry's {constant} {fault}"),
            Self::Argument(pointer) => format!("The call's parameter {pointer} {fault}"),
            Self::Result(pointer) => format!("The result's {pointer} {fault}"),
        })
    }
}

/// A set of columns some of whose pointers found nothing.
struct PassedOver<'a> {
    columns: Vec<(&'a str, &'a str)>,
    nothing_is_claimed: bool,
}

struct Resolver<'a> {
    arguments: Arguments<'a>,
    raw_result: Option<&'a RawValue>,
    /// Most entries never look at the result, so it is parsed when one does.
    result: OnceCell<ToolResult>,
    passed_over: RefCell<Vec<PassedOver<'a>>>,
}

pub(crate) fn resolve(
    entry: &Entry,
    arguments: &Json,
    result: Option<&RawValue>,
    catalog: &Catalog,
) -> Resolved<Resolution> {
    let resolver = Resolver {
        arguments: Arguments::new(arguments),
        raw_result: result,
        result: OnceCell::new(),
        passed_over: RefCell::default(),
    };
    let parts = resolver.parts(&entry.verification, catalog)?;
    for pointer in entry.when.keys() {
        resolver.arguments.take(&pointer.0);
    }
    let unused = resolver.check_unused(entry)?;
    Ok(Resolution { parts, unused })
}

impl<'a> Resolver<'a> {
    fn parts(&self, verification: &'a Verification, catalog: &Catalog) -> Resolved<Vec<Part>> {
        let witness = |witness| Claim::Witness(Box::new(witness));
        let claim = match verification {
            Verification::ReadOnly {} => return Ok(Vec::new()),
            Verification::SqlStatement { sql } => return statement::parts(&self.string(sql)?, catalog),
            Verification::SqlEffects { effects } => {
                let row = |effect: &'a RowEffect| self.row(&effect.table, &effect.identity_eq, &effect.required_fields);
                return in_order_of_ids(effects.iter().map(|effect| (&effect.id, row(effect))));
            }
            Verification::SqlRelational { checks } => {
                return in_order_of_ids(checks.iter().map(|check| (check.id(), self.relation(check))));
            }
            Verification::SqlRow { table, identity_eq, required_fields } => {
                Claim::Sql(self.row(table, identity_eq, required_fields)?)
            }
            Verification::SqlRowAbsent { table, identity_eq, filter_eq } => {
                Claim::Sql(self.absence(table, identity_eq, listed(filter_eq.as_ref()))?)
            }
            Verification::HttpWitness { url, method, expected_status, assertions } => witness(Witness::Http(Page {
                url: self.address(url)?,
                posts: *method == Some(Method::Post),
                status: optional(expected_status.as_ref(), |status| self.whole_number(status, 100, 599))?
                    .unwrap_or(200),
                assertions: listed(assertions.as_ref())
                    .iter()
                    .map(|one| self.assertion(one))
                    .collect::<Resolved<_>>()?,
            })),
            Verification::ObjectStorageObject {
                bucket,
                key,
                endpoint,
                expect_size_bytes,
                expect_etag,
                expect_sha256,
            } => witness(Witness::Object(Object {
                bucket: self.string(bucket)?,
                key: self.string(key)?,
                endpoint: optional(endpoint.as_ref(), |endpoint| self.address(endpoint))?,
                size: optional(expect_size_bytes.as_ref(), |size| self.whole_number(size, 0, i64::MAX))?,
                etag: optional(expect_etag.as_ref(), |etag| self.string(etag))?,
                sha256: optional(expect_sha256.as_ref(), |digest| self.string(digest))?,
            })),
            Verification::MongoDocument { collection, filter_pointer, required_fields } => {
                witness(Witness::Mongo(Document {
                    collection: self.string(collection)?,
                    filter: self.object(filter_pointer.into())?,
                    fields: self.flat_object(required_fields)?,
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
                id: self.string(document_id)?,
                index: self.string(index_name)?,
                namespace: optional(namespace.as_ref(), |namespace| self.string(namespace))?,
                host: optional(host.as_ref(), |host| self.address(host))?,
                metadata: optional(metadata_eq.as_ref(), |metadata| self.flat_object(metadata))?,
                sha256: optional(expect_payload_sha256.as_ref(), |digest| self.string(digest))?,
            })),
        };
        Ok(vec![Part::new(None, claim)])
    }

    /// Lists the arguments that no claim used, and refuses any that could hide an unchecked write.
    fn check_unused(&self, entry: &Entry) -> Resolved<Vec<String>> {
        let values = self.arguments.unused().into_iter().filter(|one| !one.is_a_holder);
        let reported: Vec<String> = values.map(|one| one.pointer).collect();
        if reported.is_empty() && self.passed_over.borrow().is_empty() {
            return Ok(reported);
        }
        for pointer in entry.other_arguments.iter().flatten() {
            self.arguments.take_in_any_style(&pointer.0);
        }
        for unused in self.arguments.unused() {
            let name = unused.name;
            // An argument that was renamed or moved must not leave its column unchecked.
            for PassedOver { columns, nothing_is_claimed } in self.passed_over.borrow().iter() {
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
                let fault =
                    format!("The call has {}, which is neither a column nor in `otherArguments`", unused.pointer);
                return Err(codes::UNKNOWN_ARGUMENT.because(fault));
            }
        }
        if entry.other_arguments.is_some() && self.passed_over.borrow().iter().any(|set| set.nothing_is_claimed) {
            let fault = "The call gives none of the entry's columns, and that its row exists shows nothing";
            return Err(codes::REQUIRED_FIELDS_POINTER_MISSING.because(fault));
        }
        Ok(reported)
    }

    fn row(&self, table: &Source<Name>, key: &[Pair], required: &'a RequiredFields) -> Resolved<Sql> {
        let rows = self.rows(table, "identityEq", key)?;
        let equal = |origin| -> Resolved<Vec<Field>> {
            let members = self.members(origin)?;
            let mut fields = Vec::with_capacity(members.len());
            fields.extend(members.into_iter().map(|(column, value)| Field::equal(column, value.clone())));
            Ok(fields)
        };
        let fields = match required {
            RequiredFields::Pointer(pointer) => equal(Origin::Argument(&pointer.0))?,
            RequiredFields::Result(pointer) => equal(Origin::Result(&pointer.0))?,
            RequiredFields::Columns(columns) => self.columns(columns)?,
        };
        fields.iter().try_for_each(|field| check_name(&field.column))?;
        Ok(Sql::Row { rows, fields })
    }

    /// A column whose pointer finds no argument is not claimed, because a call may set only some.
    fn columns(&self, columns: &'a BTreeMap<String, ColumnClaim>) -> Resolved<Vec<Field>> {
        let (mut fields, mut passed_over) = (Vec::new(), Vec::new());
        for (column, claim) in columns {
            let (origin, test) = match claim {
                ColumnClaim::Const(value) => (Origin::Const(value.as_ref()), Test::Equals),
                ColumnClaim::Pointer(pointer) => (Origin::Argument(&pointer.0), Test::Equals),
                ColumnClaim::Result(pointer) => (Origin::Result(&pointer.0), Test::Equals),
                ColumnClaim::Adds(amount) | ColumnClaim::Subtracts(amount) => {
                    (amount.into(), Test::Adds(Total::Unknown))
                }
                ColumnClaim::Contains(part) => (part.into(), Test::Contains),
                ColumnClaim::Matches(pattern) => (pattern.into(), Test::Matches),
            };
            let found = match origin {
                Origin::Argument(pointer) => self.arguments.take_in_any_style(pointer).or_else(|| {
                    passed_over.push((column.as_str(), pointer));
                    None
                }),
                Origin::Const(_) | Origin::Result(_) => self.find(origin)?,
            };
            let Some(found) = found else { continue };
            let amount =
                || found.numeral().ok_or_else(|| origin.fault(codes::INCREMENT_NOT_A_NUMBER, "is not a number"));
            let value = match claim {
                ColumnClaim::Adds(_) => Json::Number(amount()?.into()),
                ColumnClaim::Subtracts(_) => negated(amount()?),
                _ => found.clone(),
            };
            fields.push(Field { column: column.into(), value, test });
        }
        if !passed_over.is_empty() {
            self.passed_over
                .borrow_mut()
                .push(PassedOver { columns: passed_over, nothing_is_claimed: fields.is_empty() });
        }
        fields.shrink_to_fit();
        Ok(fields)
    }

    fn absence(&self, table: &Source<Name>, key: &[Pair], filter: &[Pair]) -> Resolved<Sql> {
        let (rows, filter) = (self.rows(table, "identityEq", key)?, self.distinct_pairs("filterEq", filter)?);
        match filter.iter().find(|(column, _)| rows.key.iter().any(|(key, _)| key == column)) {
            Some((column, _)) => {
                Err(codes::FILTER_EQ_OVERLAPS_IDENTITY.because(format!("{column} is in both identityEq and filterEq")))
            }
            None => Ok(Sql::Absent { rows, filter }),
        }
    }

    fn relation(&self, relation: &Relation) -> Resolved<Sql> {
        Ok(match relation {
            Relation::RelatedExists { child_table, match_eq, .. } => {
                Sql::Related(self.rows(child_table, "matchEq", match_eq)?)
            }
            Relation::Aggregate { table, function, sum_column, where_eq, expect, .. } => {
                let table = self.table(table)?;
                let pairs = listed(where_eq.as_ref()).iter().map(|pair| self.pair(&pair.column, &pair.value));
                let rows = Rows { table, key: pairs.collect::<Resolved<_>>()? };
                let sum = match (function, sum_column) {
                    (Function::CountStar, _) => None,
                    (Function::Sum, Some(column)) => Some(self.column(column)?),
                    (Function::Sum, None) => {
                        return Err(
                            codes::RELATIONAL_SUM_COLUMN_REQUIRED.because("The registry has a SUM with no sumColumn")
                        );
                    }
                };
                Sql::Aggregate { rows, sum, expect: self.expectation(expect)? }
            }
            Relation::JoinCount { left_table, right_table, join, where_eq, expect, .. } => {
                let side = |side: Side, table| -> Resolved<Rows> {
                    let pairs = listed(where_eq.as_ref()).iter().filter(|pair| pair.table_side == side);
                    Ok(Rows {
                        table,
                        key: pairs.map(|pair| self.pair(&pair.column, &pair.value)).collect::<Resolved<_>>()?,
                    })
                };
                let (left, right) = (self.table(left_table)?, self.table(right_table)?);
                let on = [self.column(&join.left_column)?, self.column(&join.right_column)?];
                let join = Box::new(Join { left: side(Side::Left, left)?, right: side(Side::Right, right)?, on });
                Sql::JoinCount { join, expect: self.expectation(expect)? }
            }
            Relation::AntiJoin {
                anchor_table,
                lookup_table,
                anchor_column,
                lookup_column,
                lookup_presence_column,
                filter_eq_anchor,
                filter_eq_lookup,
                ..
            } => {
                let left = self.rows(anchor_table, "filterEqAnchor", listed(filter_eq_anchor.as_ref()))?;
                let right = self.rows(lookup_table, "filterEqLookup", listed(filter_eq_lookup.as_ref()))?;
                let on = [self.column(anchor_column)?, self.column(lookup_column)?];
                Sql::NoOrphans {
                    join: Box::new(Join { left, right, on }),
                    presence: self.column(lookup_presence_column)?,
                }
            }
        })
    }

    fn assertion(&self, assertion: &Assertion) -> Resolved<(CompactString, Json)> {
        let origin = Origin::from(&assertion.value);
        let value = self.find(origin)?.ok_or_else(|| origin.fault(codes::KEY_VALUE_POINTER_MISSING, "is not there"))?;
        Ok((assertion.json_pointer.as_str().into(), scalar(origin, value)?))
    }

    /// Only an argument may be missing. A result that lacks the value leaves the call unknown.
    fn find<'s>(&'s self, origin: Origin<'s>) -> Resolved<Option<&'s Json>> {
        match origin {
            Origin::Const(value) => Ok(Some(value)),
            Origin::Argument(pointer) => Ok(self.arguments.take(pointer)),
            Origin::Result(pointer) => {
                let raw =
                    self.raw_result.ok_or_else(|| codes::RESULT_MISSING.because("The call has no recorded result"))?;
                let found = self.result.get_or_init(|| ToolResult::parse(raw)).at(pointer);
                found.map(Some).ok_or_else(|| origin.fault(codes::RESULT_MISSING, "is not there"))
            }
        }
    }

    /// A pointer to null has found nothing. The operator's own constant null is a value.
    fn present<'s>(&'s self, origin: Origin<'s>, otherwise: &'static Code) -> Resolved<&'s Json> {
        let value =
            self.find(origin)?.filter(|value| !matches!(value, Json::Null) || matches!(origin, Origin::Const(_)));
        value.ok_or_else(|| origin.fault(otherwise, "is not there, or is null"))
    }

    fn text<'s>(&'s self, source: &'s Source<Name>) -> Resolved<&'s str> {
        let origin = Origin::from(source);
        match self.present(origin, codes::STRING_SPEC_POINTER_MISSING)?.as_str() {
            None => Err(origin.fault(codes::STRING_SPEC_TYPE, "is not a string")),
            Some("") => Err(origin.fault(codes::STRING_SPEC_EMPTY, "is empty")),
            Some(text) => Ok(text),
        }
    }

    fn string(&self, source: &Source<Name>) -> Resolved<String> {
        self.text(source).map(String::from)
    }

    fn address(&self, source: &Source<Name>) -> Resolved<Address> {
        Ok(Address { text: self.string(source)?, is_from_the_call: !matches!(source, Source::Const(_)) })
    }

    fn table(&self, source: &Source<Name>) -> Resolved<CompactString> {
        let table = self.text(source).map_err(|reason| codes::TABLE_POINTER_INVALID.because(reason.message))?;
        table.splitn(2, '.').try_for_each(check_name)?;
        Ok(table.into())
    }

    fn column(&self, source: &Source<Name>) -> Resolved<CompactString> {
        let column = self.text(source)?;
        check_name(column).map(|()| column.into())
    }

    fn pair(&self, column: &Source<Name>, value: &Source<Scalar>) -> Resolved<(CompactString, Json)> {
        let (column, origin) = (self.column(column)?, Origin::from(value));
        Ok((column, scalar(origin, self.present(origin, codes::KEY_VALUE_POINTER_MISSING)?)?))
    }

    fn distinct_pairs(&self, list: &str, given: &[Pair]) -> Resolved<Fields> {
        let mut pairs = Fields::with_capacity(given.len());
        for pair in given {
            let (column, value) = self.pair(&pair.column, &pair.value)?;
            match pairs.binary_search_by(|(known, _)| known.cmp(&column)) {
                Ok(_) => return Err(codes::EQUALITY_DUPLICATE_COLUMN.because(format!("{list} has {column} twice"))),
                Err(place) => pairs.insert(place, (column, value)),
            }
        }
        Ok(pairs)
    }

    fn rows(&self, table: &Source<Name>, list: &str, key: &[Pair]) -> Resolved<Rows> {
        Ok(Rows { table: self.table(table)?, key: self.distinct_pairs(list, key)? })
    }

    fn members<'s>(&'s self, origin: Origin<'s>) -> Resolved<BTreeMap<&'s str, &'s Json>> {
        let members = self.present(origin, codes::REQUIRED_FIELDS_POINTER_MISSING)?.members();
        members.ok_or_else(|| origin.fault(codes::REQUIRED_FIELDS_NOT_OBJECT, "is not an object"))
    }

    fn object(&self, origin: Origin<'_>) -> Resolved<Fields> {
        Ok(self.members(origin)?.into_iter().map(|(name, value)| (name.into(), value.clone())).collect())
    }

    fn flat_object(&self, source: &Source<AnyValue>) -> Resolved<Fields> {
        let fields = self.object(source.into())?;
        match fields.iter().find(|(_, value)| !value.is_scalar()) {
            Some((name, _)) => Err(Origin::from(source)
                .fault(codes::REQUIRED_FIELDS_VALUE_NOT_SCALAR, format!("has an object or array at {name}"))),
            None => Ok(fields),
        }
    }

    fn whole_number(&self, source: &Source<Number>, least: i64, most: i64) -> Resolved<i64> {
        let origin = Origin::from(source);
        let Json::Number(digits) = self.present(origin, codes::KEY_VALUE_POINTER_MISSING)? else {
            return Err(origin.fault(codes::KEY_VALUE_NOT_SCALAR, "is not a number"));
        };
        let out_of_range =
            || origin.fault(codes::KEY_VALUE_SPEC_INVALID, format!("is not a whole number from {least} to {most}"));
        integer(digits).filter(|number| (least..=most).contains(number)).ok_or_else(out_of_range)
    }

    fn expectation(&self, expectation: &Expectation) -> Resolved<Box<Expect>> {
        let origin = Origin::from(&expectation.value);
        match self.find(origin)? {
            Some(Json::Number(digits)) => Ok(Box::new(Expect { op: expectation.op, value: digits.clone() })),
            _ => Err(origin.fault(codes::RELATIONAL_EXPECT_VALUE_INVALID, "is not a number")),
        }
    }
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

fn listed<T>(list: Option<&Vec<T>>) -> &[T] {
    list.map_or(&[], Vec::as_slice)
}

fn optional<S, T>(source: Option<&S>, resolve: impl FnOnce(&S) -> Resolved<T>) -> Resolved<Option<T>> {
    source.map(resolve).transpose()
}

fn scalar(origin: Origin<'_>, value: &Json) -> Resolved<Json> {
    let scalar = value.is_scalar().then(|| value.clone());
    scalar.ok_or_else(|| origin.fault(codes::KEY_VALUE_NOT_SCALAR, "is an object or an array"))
}
