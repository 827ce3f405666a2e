//! From one call to the rows that it seems to write.

use std::collections::HashSet;

use super::words::{Verb, deletes, same_nouns, verb, words};
use crate::state::codes::{self, Reason};
use crate::state::stores;
use crate::state::values::json::Json;
use crate::support::text::some_of;

/// A table, with its names split into words.
pub(super) struct Table {
    pub(super) stored: stores::Table,
    words: Vec<String>,
    column_words: Vec<Vec<String>>,
}

/// What a tool's name says.
pub(super) struct Tool<'a> {
    words: Vec<String>,
    pub(super) verb: Verb,
    /// The tables with the most words in the name.
    named: Vec<&'a Table>,
}

#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    /// The object argument that holds it.
    pub(super) parent: Option<&'a str>,
    pub(super) name: &'a str,
    pub(super) value: &'a Json,
}

/// Columns, and the argument that gives each its value.
pub(super) type Bound<'a> = Vec<(&'a str, Argument<'a>)>;

#[derive(Clone)]
pub(super) struct Row<'a> {
    pub(super) table: &'a stores::Table,
    pub(super) is_deleted: bool,
    pub(super) key: Bound<'a>,
    pub(super) fields: Bound<'a>,
    pub(super) unbound: Vec<Argument<'a>>,
    /// It is one item of an array, which no pointer can range over.
    pub(super) is_listed: bool,
}

/// A row, or why none can be named.
pub(super) type Unit<'a> = Result<Row<'a>, Reason>;

impl<'a> Tool<'a> {
    pub(super) fn named(name: &str, tables: &'a [Table]) -> Self {
        let words = words(name);
        let occurs = |table: &&Table| {
            !table.words.is_empty() && words.windows(table.words.len()).any(|run| same_nouns(run, &table.words))
        };
        let mut named: Vec<_> = tables.iter().filter(occurs).collect();
        let longest = named.iter().map(|table| table.words.len()).max();
        named.retain(|table| Some(table.words.len()) == longest);
        Self { verb: verb(&words), words, named }
    }

    pub(super) fn units(&self, arguments: &'a Json, tables: &'a [Table]) -> Vec<Unit<'a>> {
        let (mut units, mut own) = (Vec::new(), Vec::new());
        for argument in members(None, arguments) {
            let Argument { name, value, .. } = argument;
            let is_listed = matches!(value, Json::Array(_));
            let objects = if is_listed { value.items() } else { std::slice::from_ref(value) };
            let mut namesakes = Vec::new();
            if objects.iter().all(|object| matches!(object, Json::Object(_))) {
                let name = words(name);
                namesakes.extend(tables.iter().filter(|table| same_nouns(&name, &table.words)));
            }
            if namesakes.is_empty() {
                own.push(argument);
            } else {
                let rows = objects.iter().map(|object| self.row(&namesakes, members(Some(name), object)));
                units.extend(rows.map(|unit| unit.map(|row| Row { is_listed, ..row })));
            }
        }
        if !own.is_empty() || units.is_empty() {
            units.push(self.row(&self.named, own));
        }
        units
    }

    fn row(&self, candidates: &[&'a Table], arguments: Vec<Argument<'a>>) -> Unit<'a> {
        let table = match candidates {
            [table] => *table,
            [] => return Err(codes::MAPPING_LOW_CONFIDENCE.because("The tool's name holds the name of no table")),
            several => {
                let names = some_of(several.iter().map(|table| &table.stored.name));
                return Err(codes::MAPPING_AMBIGUOUS.because(format!("These tables fit equally well: {names}")));
            }
        };
        let (name, is_deleted) = (&table.stored.name, self.verb == Verb::Delete);
        if is_deleted && !self.deletes_from(table) {
            return Err(codes::MAPPING_LOW_CONFIDENCE.because(format!("It may remove less than a row of {name}")));
        }
        let (bound, unbound) = table.bind(arguments)?;
        let gives = |column: &String| {
            bound.iter().any(|(name, given)| name == column && given.value.is_scalar() && *given.value != Json::Null)
        };
        let columns = table.stored.keys.iter().find(|key| key.iter().all(gives));
        let is_in_the_key = |(name, _): &(&str, _)| columns.is_some_and(|key| key.iter().any(|column| column == name));
        let (mut key, fields): (Bound<'_>, Bound<'_>) = bound.into_iter().partition(is_in_the_key);
        if !is_deleted && fields.is_empty() && !unbound.is_empty() {
            let names = some_of(unbound.iter().map(|argument| argument.name));
            return Err(codes::MAPPING_LOW_CONFIDENCE.because(format!("{name} has no column for {names}")));
        }
        if key.is_empty() {
            return Err(codes::MAPPING_NO_UNIQUE_KEY.because(format!("The arguments give no whole key of {name}")));
        }
        key.sort_by_key(|(column, _)| *column);
        let fields = if is_deleted { Vec::new() } else { fields };
        Ok(Row { table: &table.stored, is_deleted, key, fields, unbound, is_listed: false })
    }

    /// `delete_ticket` and `tickets.delete` do, and `remove_ticket_label` does not.
    fn deletes_from(&self, table: &Table) -> bool {
        let ending = &self.words[self.words.len().saturating_sub(table.words.len() + 1)..];
        let is_the_deed = |(verb, noun): (&String, &[String])| deletes(verb) && same_nouns(noun, &table.words);
        ending.split_first().is_some_and(is_the_deed)
            || ending.split_last().is_some_and(is_the_deed)
            || (self.named.is_empty() && self.words.last().is_some_and(|word| deletes(word)))
    }
}

/// In the order written. Of a key that is given twice, the last counts.
fn members<'a>(parent: Option<&'a str>, object: &'a Json) -> Vec<Argument<'a>> {
    let (Json::Object(members), mut seen) = (object, HashSet::new()) else { return Vec::new() };
    let last = members.iter().rev().filter(|(name, _)| seen.insert(name));
    let mut arguments: Vec<_> = last.map(|(name, value)| Argument { parent, name, value }).collect();
    arguments.reverse();
    arguments
}

impl Table {
    pub(super) fn of(stored: stores::Table) -> Self {
        Self {
            words: words(&stored.name),
            column_words: stored.columns.iter().map(|name| words(name)).collect(),
            stored,
        }
    }

    /// The columns that the arguments name, and the arguments that are not compared.
    fn bind<'a>(&'a self, arguments: Vec<Argument<'a>>) -> Result<(Bound<'a>, Vec<Argument<'a>>), Reason> {
        let (wrappers, own): (Vec<_>, Vec<_>) = arguments.into_iter().partition(|argument| self.is_a_wrapper(argument));
        let nested = wrappers.iter().flat_map(|wrapper| members(Some(wrapper.name), wrapper.value)).collect();
        let (mut bound, mut unbound) = (Bound::new(), Vec::new());
        // The call's own arguments come first, so that `ticket_id` outranks the `id` of an assignee.
        for round in [own, nested] {
            let settled = bound.len();
            for argument in round {
                let column = self.named_by(argument.name);
                match (column, bound.iter().position(|(taken, _)| Some(*taken) == column)) {
                    (Some(column), None) => bound.push((column, argument)),
                    (_, Some(at)) if bound[at].1.value == argument.value => {}
                    (Some(column), Some(at)) if at >= settled => {
                        return Err(codes::MAPPING_AMBIGUOUS.because(format!("The arguments give {column} two values")));
                    }
                    _ => unbound.push(argument),
                }
            }
            let is_open = |id: &&str| {
                self.stored.keys.iter().flatten().any(|column| column == id)
                    && bound.iter().all(|(taken, _)| taken != id)
            };
            if let Some(at) = unbound.iter().position(|argument| self.is_identified_by(argument.name))
                && let Some(id) = self.column(&["id".into()]).filter(is_open)
            {
                bound.push((id, unbound.remove(at)));
            }
        }
        Ok((bound, unbound))
    }

    /// An object such as `fields`, rather than the value of a JSON column.
    fn is_a_wrapper(&self, argument: &Argument<'_>) -> bool {
        let Argument { parent: None, name, value: Json::Object(members) } = argument else { return false };
        self.named_by(name).is_none() || members.iter().any(|(member, _)| self.named_by(member).is_some())
    }

    fn named_by(&self, argument: &str) -> Option<&str> {
        let exact = self.stored.columns.iter().find(|column| *column == argument).map(String::as_str);
        exact.or_else(|| self.column(&words(argument)))
    }

    fn column(&self, words: &[String]) -> Option<&str> {
        self.column_words.iter().position(|column| column == words).map(|at| &*self.stored.columns[at])
    }

    fn is_identified_by(&self, argument: &str) -> bool {
        words(argument)
            .split_last()
            .is_some_and(|(last, noun)| last == "id" && (noun == ["record"] || same_nouns(noun, &self.words)))
    }
}
