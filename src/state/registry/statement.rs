//! Works out which rows an INSERT, an UPDATE or a DELETE claims to have written.

use compact_str::CompactString;
use sqlparser::ast::{
    Assignment, AssignmentTarget, BinaryOperator, Delete, Expr, FromTable, Ident, InTarget, Insert, ObjectName, Query,
    SetExpr, SqliteOnConflict, Statement, TableFactor, TableObject, TableWithJoins, Update,
};

use super::sql_syntax::{Checkable, literal, not_checkable, only_has_harmless_pragmas, parse, writes_nothing};
use crate::state::claims::catalog::{Catalog, Engine, Table, check_name, find_column};
use crate::state::claims::field::{Field, Test, Total};
use crate::state::claims::part::{Part, SqlWrite};
use crate::state::claims::{Claim, Effect, Fields, Rows, Sql};
use crate::state::values::json::{Json, negated};

/// The ways to write the current time, which gives a column no value that could be claimed.
const CLOCKS: [&str; 6] =
    ["now()", "current_timestamp", "current_timestamp()", "localtimestamp", "utc_timestamp()", "datetime('now')"];

/// The claims of each statement in the text, in their order. There are none if it only reads.
pub(crate) fn parts(sql: &str, catalog: &Catalog) -> Checkable<Vec<Part>> {
    if only_has_harmless_pragmas(sql) {
        return Ok(Vec::new());
    }
    let mut parts = Vec::new();
    for statement in parse(sql, catalog.engine)? {
        match &statement {
            Statement::Insert(insert) => parts.extend(of_insert(insert, catalog)?),
            Statement::Update(update) => parts.extend(of_update(update, catalog)?),
            Statement::Delete(delete) => parts.extend(of_delete(delete, catalog)?.into_iter().map(part)),
            other if writes_nothing(other) => {}
            _ => return Err(not_checkable("it is not a SELECT, an INSERT, an UPDATE or a DELETE")),
        }
    }
    for (part, number) in parts.iter_mut().zip(1..) {
        part.id = Some(format!("row{number}").into());
    }
    Ok(parts)
}

fn part(claim: Sql) -> Part {
    Part::new(None, Claim::Sql(claim))
}

/// Reads a text in each dialect, as a statement about a table that has a key.
#[cfg(any(test, fuzzing))]
pub(crate) fn parse_for_fuzzing(sql: &str) {
    let columns = ["id", "status", "priority"].map(String::from).into();
    let table = Table { name: "tickets".into(), columns, keys: vec![vec!["id".into()]], ..Table::default() };
    for engine in [Engine::Sqlite, Engine::Postgres, Engine::Mysql] {
        drop(parts(sql, &Catalog { engine, tables: vec![table.clone()] }));
    }
}

/// The table that a statement writes.
struct Target<'a> {
    name: CompactString,
    /// The table's description, or `None` if the catalog was not read or has no such table.
    table: Option<&'a Table>,
    engine: Engine,
}

impl<'a> Target<'a> {
    fn named(name: &ObjectName, catalog: &'a Catalog) -> Checkable<Self> {
        let idents = name.0.iter().map(|part| part.as_ident().map(|ident| folded(ident, catalog.engine)));
        let names: Vec<_> =
            idents.collect::<Option<_>>().ok_or_else(|| not_checkable("its table has no plain name"))?;
        let written = names.join(".");
        let table = catalog.find(&written);
        let name = table.map_or(&written, |table| &table.name);
        name.splitn(2, '.').try_for_each(check_name)?;
        Ok(Self { name: name.into(), table, engine: catalog.engine })
    }

    fn only(tables: &[TableWithJoins], catalog: &'a Catalog) -> Checkable<Self> {
        match tables {
            [TableWithJoins { relation: TableFactor::Table { name, .. }, joins }] if joins.is_empty() => {
                Self::named(name, catalog)
            }
            _ => Err(not_checkable("it involves several tables")),
        }
    }

    /// A column's name as the table spells it.
    fn column(&self, ident: Option<&Ident>) -> Checkable<CompactString> {
        let written = folded(ident.ok_or_else(|| not_checkable("a column has no plain name"))?, self.engine);
        let columns = self.table.map_or(&[][..], |table| &table.columns);
        let name = find_column(columns.iter().map(String::as_str), &written).map_or(&written, |at| &columns[at]);
        check_name(name).map(|()| name.into())
    }

    fn column_named(&self, name: &ObjectName) -> Checkable<CompactString> {
        self.column(name.0.last().and_then(|part| part.as_ident()))
    }

    fn column_in(&self, expression: &Expr) -> Option<CompactString> {
        match expression {
            Expr::Identifier(ident) => self.column(Some(ident)).ok(),
            Expr::CompoundIdentifier(idents) => self.column(idents.last()).ok(),
            _ => None,
        }
    }

    fn rows(&self, mut key: Fields) -> Rows {
        key.sort_by(|(one, _), (other, _)| one.cmp(other));
        Rows { table: self.name.clone(), key }
    }

    /// The values of a unique key, if these give a whole one.
    fn unique_key(&self, values: &Fields) -> Option<Fields> {
        let gives = |column: &str| values.iter().any(|(name, value)| *name == column && *value != Json::Null);
        let key = self.table?.key_among(gives)?;
        Some(values.iter().filter(|(name, _)| key.iter().any(|column| *name == column)).cloned().collect())
    }

    /// The equalities of a WHERE clause, in one set for each value of an IN list.
    fn conditions(&self, clause: Option<&Expr>) -> Checkable<Vec<Fields>> {
        let mut open = vec![clause.ok_or_else(|| not_checkable("it has no WHERE clause"))?];
        let mut equalities = Fields::new();
        let mut list = None;
        let too_rich = || not_checkable("its WHERE clause is more than columns that equal literal values");
        let value = |expression| literal(expression).filter(|value| *value != Json::Null).ok_or_else(too_rich);
        while let Some(condition) = open.pop() {
            match condition {
                Expr::Nested(inner) => open.push(inner),
                Expr::BinaryOp { left, op: BinaryOperator::And, right } => open.extend([&**left, &**right]),
                Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                    let (column, other) = if self.column_in(left).is_some() { (left, right) } else { (right, left) };
                    equalities.push((self.column_in(column).ok_or_else(too_rich)?, value(other)?));
                }
                Expr::IsNull(column) => equalities.push((self.column_in(column).ok_or_else(too_rich)?, Json::Null)),
                Expr::In { expr, target: InTarget::List(values), negated: false, .. } if list.is_none() => {
                    list = Some((self.column_in(expr).ok_or_else(too_rich)?, values));
                }
                _ => return Err(too_rich()),
            }
        }
        let Some((column, values)) = list else { return Ok(vec![equalities]) };
        let with = |item| Ok(equalities.iter().cloned().chain([(column.clone(), value(item)?)]).collect());
        values.iter().map(with).collect()
    }

    fn field(&self, column: CompactString, value: &Expr) -> Checkable<Option<Field>> {
        if let Some(value) = literal(value) {
            return Ok(Some(Field::equal(column, value)));
        }
        if let Expr::BinaryOp { left, op: op @ (BinaryOperator::Plus | BinaryOperator::Minus), right } = value
            && self.column_in(left).as_ref() == Some(&column)
            && let Some(Json::Number(digits)) = literal(right)
        {
            let value = if *op == BinaryOperator::Plus { Json::Number(digits) } else { negated(&digits) };
            return Ok(Some(Field { column, value, test: Test::Adds(Total::Unknown) }));
        }
        if is_a_clock(value) {
            Ok(None)
        } else {
            Err(not_checkable(&format!("the value of {column} is not a literal")))
        }
    }

    fn assignments(&self, assignments: &[Assignment]) -> Checkable<Vec<Field>> {
        let field = |assignment: &Assignment| match &assignment.target {
            AssignmentTarget::ColumnName(name) => self.field(self.column_named(name)?, &assignment.value),
            AssignmentTarget::Tuple(_) => Err(not_checkable("it assigns to several columns at once")),
        };
        in_order(assignments.iter().map(field))
    }

    fn clocks(&self, assignments: &[Assignment]) -> Vec<CompactString> {
        let column = |assignment: &Assignment| match &assignment.target {
            AssignmentTarget::ColumnName(name) => self.column_named(name).ok(),
            AssignmentTarget::Tuple(_) => None,
        };
        assignments.iter().filter(|assignment| is_a_clock(&assignment.value)).filter_map(column).collect()
    }
}

fn is_a_clock(value: &Expr) -> bool {
    matches!(value, Expr::Function(_)) && CLOCKS.contains(&&*value.to_string().to_lowercase())
}

fn in_order(fields: impl Iterator<Item = Checkable<Option<Field>>>) -> Checkable<Vec<Field>> {
    let mut fields = fields.filter_map(Result::transpose).collect::<Checkable<Vec<_>>>()?;
    fields.sort_by(|one, other| one.column.cmp(&other.column));
    if fields.is_empty() { Err(not_checkable("it writes no literal value")) } else { Ok(fields) }
}

/// PostgreSQL reads a name without quotes in lower case.
fn folded(ident: &Ident, engine: Engine) -> String {
    if engine == Engine::Postgres && ident.quote_style.is_none() {
        ident.value.to_lowercase()
    } else {
        ident.value.clone()
    }
}

fn of_insert(insert: &Insert, catalog: &Catalog) -> Checkable<Vec<Part>> {
    let TableObject::TableName(name) = &insert.table else { return Err(not_checkable("its table has no plain name")) };
    if insert.on.is_some() || insert.ignore || insert.or == Some(SqliteOnConflict::Ignore) {
        return Err(not_checkable("what it writes depends on a conflict"));
    }
    let target = Target::named(name, catalog)?;
    let rows = match insert.source.as_deref() {
        None => vec![(target.assignments(&insert.assignments)?, target.clocks(&insert.assignments))],
        Some(Query { with: None, body, .. }) if let SetExpr::Values(values) = &**body => {
            let columns = inserted_columns(insert, &target)?;
            let row = |values: &[Expr]| {
                if values.len() != columns.len() {
                    return Err(not_checkable("its values cannot be matched to the table's columns"));
                }
                let given = columns.iter().zip(values).filter(|(_, value)| !is_default(value));
                let clocks = given.clone().filter(|(_, value)| is_a_clock(value)).map(|(column, _)| column.clone());
                Ok((in_order(given.map(|(column, value)| target.field(column.clone(), value)))?, clocks.collect()))
            };
            values.rows.iter().map(|values| row(values)).collect::<Checkable<_>>()?
        }
        Some(_) => return Err(not_checkable("it inserts the result of a query")),
    };
    let claim = |mut fields: Vec<Field>| {
        // A null in a key asks the database to generate one.
        let is_in_a_key =
            |column: &str| target.table.is_some_and(|table| table.keys.iter().flatten().any(|own| own == column));
        fields.retain(|field| field.value != Json::Null || !is_in_a_key(&field.column));
        let values: Fields = fields.iter().map(|field| (field.column.clone(), field.value.clone())).collect();
        match target.unique_key(&values) {
            Some(key) => {
                fields.retain(|field| key.iter().all(|(column, _)| *column != field.column));
                Sql::Row { rows: target.rows(key), fields }
            }
            None => Sql::Bulk { rows: target.rows(values), effect: Effect::Insert { copies: 1 } },
        }
    };
    let inserted = |(fields, clocks): (Vec<Field>, Vec<CompactString>)| Part {
        statement: (!clocks.is_empty()).then(|| SqlWrite { is_an_update: false, clocks }.into()),
        ..part(claim(fields))
    };
    Ok(rows.into_iter().map(inserted).collect())
}

fn inserted_columns(insert: &Insert, target: &Target<'_>) -> Checkable<Vec<CompactString>> {
    if !insert.columns.is_empty() {
        return insert.columns.iter().map(|name| target.column_named(name)).collect();
    }
    let table = target.table.ok_or_else(|| not_checkable("it lists no columns, and the table is not known"))?;
    let written = table.columns.iter().filter(|column| !table.generated.contains(column));
    written.map(|column| check_name(column).map(|()| column.into())).collect()
}

fn is_default(value: &Expr) -> bool {
    let Expr::Identifier(ident) = value else { return false };
    ident.quote_style.is_none() && ident.value.eq_ignore_ascii_case("default")
}

fn of_update(update: &Update, catalog: &Catalog) -> Checkable<Vec<Part>> {
    if update.from.is_some() || update.limit.is_some() {
        return Err(not_checkable("it has FROM or LIMIT"));
    }
    let target = Target::only(std::slice::from_ref(&update.table), catalog)?;
    let fields = target.assignments(&update.assignments)?;
    let clocks = target.clocks(&update.assignments);
    let in_place =
        |claim| Part { statement: Some(SqlWrite { is_an_update: true, clocks: clocks.clone() }.into()), ..part(claim) };
    let mut parts = Vec::new();
    for conditions in target.conditions(update.selection.as_ref())? {
        let Some(old_key) = target.unique_key(&conditions) else {
            if fields.iter().any(|field| field.test != Test::Equals) {
                return Err(not_checkable("it adds to rows that it does not name by a unique key"));
            }
            parts.push(in_place(Sql::Bulk { rows: target.rows(conditions), effect: Effect::Update(fields.clone()) }));
            continue;
        };
        let mut key = old_key.clone();
        for (column, value) in &mut key {
            match fields.iter().find(|field| field.column == *column) {
                Some(field) if field.test == Test::Equals => value.clone_from(&field.value),
                Some(_) => return Err(not_checkable("it adds to a key")),
                None => {}
            }
        }
        let keeps_its_key = key == old_key;
        let claim = Sql::Row { rows: target.rows(key), fields: fields.clone() };
        if keeps_its_key {
            parts.push(in_place(claim));
        } else {
            // A row with a new key looks like one that was removed and one that was added.
            parts.extend([Sql::Absent { rows: target.rows(old_key), filter: Fields::new() }, claim].map(part));
        }
    }
    Ok(parts)
}

fn of_delete(delete: &Delete, catalog: &Catalog) -> Checkable<Vec<Sql>> {
    if delete.using.is_some() || delete.limit.is_some() {
        return Err(not_checkable("it has USING or LIMIT"));
    }
    let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;
    let target = Target::only(tables, catalog)?;
    let claim = |conditions: Fields| match target.unique_key(&conditions) {
        Some(key) if key.len() == conditions.len() => Sql::Absent { rows: target.rows(key), filter: Fields::new() },
        _ => Sql::Bulk { rows: target.rows(conditions), effect: Effect::Delete },
    };
    Ok(target.conditions(delete.selection.as_ref())?.into_iter().map(claim).collect())
}
