//! Resolves the claims about rows of a SQL database.

use std::cell::RefCell;
use std::collections::BTreeMap;

use compact_str::CompactString;

use super::values::{CallValues, Origin, Resolved, listed, scalar};
use crate::state::claims::catalog::check_name;
use crate::state::claims::field::{Field, Test, Total};
use crate::state::claims::{Expect, Fields, Join, Rows, Sql};
use crate::state::codes;
use crate::state::registry::entry::{ColumnClaim, Expectation, Function, Pair, Relation, RequiredFields, Side, Source};
use crate::state::registry::scalars::{Name, Scalar};
use crate::state::values::json::{Json, negated};

pub(super) struct SqlResolver<'a> {
    call: &'a CallValues<'a>,
    missing_columns: RefCell<Vec<MissingColumns<'a>>>,
}

/// The columns of one row for which the call has no argument.
pub(super) struct MissingColumns<'a> {
    /// Each column's name, and the pointer that found nothing.
    pub(super) columns: Vec<(&'a str, &'a str)>,
    /// The call gave none of the row's columns.
    pub(super) nothing_is_claimed: bool,
}

impl<'a> SqlResolver<'a> {
    pub(super) fn new(call: &'a CallValues<'a>) -> Self {
        Self { call, missing_columns: RefCell::default() }
    }

    pub(super) fn into_missing_columns(self) -> Vec<MissingColumns<'a>> {
        self.missing_columns.into_inner()
    }

    pub(super) fn row(&self, table: &Source<Name>, key: &[Pair], required: &'a RequiredFields) -> Resolved<Sql> {
        let rows = self.rows(table, "identityEq", key)?;
        let equal = |origin| -> Resolved<Vec<Field>> {
            let members = self.call.members(origin)?;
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
        let mut fields = Vec::new();
        let mut missing = Vec::new();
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
                Origin::Argument(pointer) => self.call.arguments.take_in_any_style(pointer).or_else(|| {
                    missing.push((column.as_str(), pointer));
                    None
                }),
                Origin::Const(_) | Origin::Result(_) => self.call.find(origin)?,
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
        if !missing.is_empty() {
            let missing = MissingColumns { columns: missing, nothing_is_claimed: fields.is_empty() };
            self.missing_columns.borrow_mut().push(missing);
        }
        fields.shrink_to_fit();
        Ok(fields)
    }

    pub(super) fn absence(&self, table: &Source<Name>, key: &[Pair], filter: &[Pair]) -> Resolved<Sql> {
        let rows = self.rows(table, "identityEq", key)?;
        let filter = self.distinct_pairs("filterEq", filter)?;
        match filter.iter().find(|(column, _)| rows.key.iter().any(|(key, _)| key == column)) {
            Some((column, _)) => {
                Err(codes::FILTER_EQ_OVERLAPS_IDENTITY.because(format!("{column} is in both identityEq and filterEq")))
            }
            None => Ok(Sql::Absent { rows, filter }),
        }
    }

    pub(super) fn relation(&self, relation: &Relation) -> Resolved<Sql> {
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

    fn table(&self, source: &Source<Name>) -> Resolved<CompactString> {
        let table = self.call.text(source).map_err(|reason| codes::TABLE_POINTER_INVALID.because(reason.message))?;
        table.splitn(2, '.').try_for_each(check_name)?;
        Ok(table.into())
    }

    fn column(&self, source: &Source<Name>) -> Resolved<CompactString> {
        let column = self.call.text(source)?;
        check_name(column).map(|()| column.into())
    }

    fn pair(&self, column: &Source<Name>, value: &Source<Scalar>) -> Resolved<(CompactString, Json)> {
        let column = self.column(column)?;
        let origin = Origin::from(value);
        Ok((column, scalar(origin, self.call.present(origin, codes::KEY_VALUE_POINTER_MISSING)?)?))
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

    fn expectation(&self, expectation: &Expectation) -> Resolved<Box<Expect>> {
        let origin = Origin::from(&expectation.value);
        match self.call.find(origin)? {
            Some(Json::Number(digits)) => Ok(Box::new(Expect { op: expectation.op, value: digits.clone() })),
            _ => Err(origin.fault(codes::RELATIONAL_EXPECT_VALUE_INVALID, "is not a number")),
        }
    }
}
