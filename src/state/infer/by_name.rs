//! Maps a call to rows by the names of its tool, its arguments and its result's members.

use std::collections::HashSet;

use super::unit::{Argument, Binding, History, Operation, Relation, Row, Source, Unit};
use super::words::{Verbs, deletes, is_a_counter, is_a_state, is_an_id, mentions, same_nouns, words};
use crate::state::claims::catalog;
use crate::state::codes::{self, Reason};
use crate::state::values::json::{Json, pointer_step};
use crate::state::values::result::ToolResult;
use crate::support::text::some_of;

/// A table, with its names split into words.
pub(super) struct Table {
    pub(super) stored: catalog::Table,
    pub(super) words: Vec<String>,
    column_words: Vec<Vec<String>>,
}

/// What a tool's name says.
pub(super) struct Tool<'a> {
    pub(super) words: Vec<String>,
    pub(super) verbs: Verbs,
    /// The tables with the most words in the name.
    pub(super) named: Vec<&'a Table>,
}

/// A call that has neither failed nor only read.
pub(super) struct Write<'a> {
    pub(super) tool: &'a Tool<'a>,
    pub(super) arguments: Vec<Argument<'a>>,
    pub(super) result: Option<&'a ToolResult>,
    pub(super) units: Vec<Unit<'a>>,
}

/// An object in a result, and the pointer to it.
pub(super) struct Record<'a> {
    pub(super) pointer: String,
    pub(super) members: Vec<Argument<'a>>,
}

impl<'a> Tool<'a> {
    pub(super) fn named(name: &str, action: Option<&str>, tables: &'a [Table]) -> Self {
        let words: Vec<String> = action.into_iter().chain([name]).flat_map(words).collect();
        let mut named: Vec<_> = tables.iter().filter(|table| mentions(&words, &table.words)).collect();
        let longest = named.iter().map(|table| table.words.len()).max();
        named.retain(|table| Some(table.words.len()) == longest);
        Self { verbs: Verbs::of(name, action), words, named }
    }

    /// Whether the tool deletes a whole row. `delete_ticket` and `tickets.delete` do, and `remove_ticket_label` does
    /// not.
    fn deletes_from(&self, table: &Table) -> bool {
        let ending = &self.words[self.words.len().saturating_sub(table.words.len() + 1)..];
        let is_the_operation = |(verb, noun): (&String, &[String])| deletes(verb) && same_nouns(noun, &table.words);
        ending.split_first().is_some_and(is_the_operation)
            || ending.split_last().is_some_and(is_the_operation)
            || (self.named.is_empty() && self.words.last().is_some_and(|word| deletes(word)))
    }
}

impl<'a> Write<'a> {
    /// The rows that names suggest. A row may still lack its key, or anything to compare.
    pub(super) fn by_name(
        tool: &'a Tool<'a>,
        arguments: Vec<Argument<'a>>,
        result: Option<&'a ToolResult>,
        tables: &'a [Table],
    ) -> Self {
        let mut write = Self { tool, arguments, result, units: Vec::new() };
        let mut rows = Vec::new();
        let mut own = Vec::new();
        for &argument in &write.arguments {
            let is_listed = matches!(argument.value, Json::Array(_));
            let objects = if is_listed { argument.value.items() } else { std::slice::from_ref(argument.value) };
            let namesakes = write.tables_of_argument(argument.name, objects, tables);
            if namesakes.is_empty() {
                own.push(argument);
            } else {
                let row = |object| write.row(&namesakes, members(Some(argument.name), object), !is_listed);
                rows.extend(objects.iter().map(|object| row(object).map(|row| Row { is_listed, ..row })));
            }
        }
        if !own.is_empty() || rows.is_empty() {
            rows.push(write.row(&tool.named, own, true));
        }
        write.units = rows.into_iter().map(|row| row.map_or_else(Unit::Unmapped, Unit::Row)).collect();
        write
    }

    /// The tables of which an argument's objects are rows. A column of the tool's own table has the first claim.
    fn tables_of_argument(&self, name: &str, objects: &[Json], tables: &'a [Table]) -> Vec<&'a Table> {
        if !objects.iter().all(|object| matches!(object, Json::Object(_)))
            || self.tool.named.iter().any(|table| table.named_by(name).is_some())
        {
            return Vec::new();
        }
        let name = words(name);
        tables.iter().filter(|table| same_nouns(&name, &table.words)).collect()
    }

    fn row(
        &self,
        candidates: &[&'a Table],
        arguments: Vec<Argument<'a>>,
        owns_result: bool,
    ) -> Result<Row<'a>, Reason> {
        // In `update_reservation_flights`, the flights are a column of the reservation.
        let is_a_column_of_another = |table: &Table| {
            candidates.iter().any(|other| !std::ptr::eq(*other, table) && other.column(&table.words).is_some())
        };
        let fitting: Vec<_> = candidates.iter().copied().filter(|table| !is_a_column_of_another(table)).collect();
        let table = match fitting[..] {
            [table] => table,
            _ if candidates.is_empty() => {
                return Err(codes::MAPPING_LOW_CONFIDENCE.because("The tool's name holds the name of no table"));
            }
            _ => {
                let names = some_of(candidates.iter().map(|table| &table.stored.name));
                return Err(codes::MAPPING_AMBIGUOUS.because(format!("These tables fit equally well: {names}")));
            }
        };
        let mut row = self.row_in(table, arguments, owns_result)?;
        // `remove_stock` with a quantity takes some away, and leaves the row.
        if self.tool.verbs.deletes && !row.fields.iter().any(Binding::is_relative) {
            if !self.tool.deletes_from(table) {
                let fault = format!("It may remove less than a row of {}", table.stored.name);
                return Err(codes::MAPPING_LOW_CONFIDENCE.because(fault));
            }
            row.operation = Operation::Delete;
        }
        Ok(row)
    }

    pub(super) fn row_in(
        &self,
        table: &'a Table,
        arguments: Vec<Argument<'a>>,
        owns_result: bool,
    ) -> Result<Row<'a>, Reason> {
        let (bound, unbound) = table.bind(arguments)?;
        let mut bindings: Vec<_> =
            bound.into_iter().map(|(column, argument)| Binding::of_argument(column, argument)).collect();
        let key_in = |bindings: &[Binding<'_>]| {
            let is_usable = |value: &Json| value.is_scalar() && *value != Json::Null;
            table.stored.key_among(|column| bindings.iter().any(|one| one.column == column && is_usable(&one.value)))
        };
        let mut columns = key_in(&bindings);
        let is_keyed_by_result = columns.is_none() && owns_result;
        if is_keyed_by_result {
            let is_not_given = |one: &Binding<'_>| bindings.iter().all(|given| given.column != one.column);
            let generated = self.keys_in_result(table).into_iter().filter(is_not_given);
            let with_result: Vec<_> = bindings.iter().cloned().chain(generated).collect();
            columns = key_in(&with_result);
            bindings = with_result;
            bindings.retain(|one| {
                one.argument().is_some() || columns.is_some_and(|key| key.iter().any(|column| column == one.column))
            });
        }
        let is_in_the_key =
            |one: &Binding<'_>| columns.is_some_and(|key| key.iter().any(|column| column == one.column));
        let (mut key, mut fields): (Vec<_>, Vec<_>) = bindings.into_iter().partition(is_in_the_key);
        key.sort_by_key(|one| one.column);
        // A row whose key the store chose is a new one, so its numbers are no increments.
        if !is_keyed_by_result || !self.tool.verbs.creates {
            mark_increments(self.tool.verbs, &mut fields);
        }
        Ok(Row { key, fields, unbound, ..Row::new(&table.stored, Operation::Write) })
    }

    /// The result's values for the table's key columns.
    fn keys_in_result(&self, table: &'a Table) -> Vec<Binding<'a>> {
        let is_a_key = |column: &str| table.stored.keys.iter().flatten().any(|own| own == column);
        let of_record = |record: Record<'a>| {
            let (bound, _) = table.bind(record.members).ok()?;
            let keys = bound.into_iter().filter(|(column, member)| is_a_key(column) && member.parent.is_none());
            let source = |member: Argument<'_>| Source::Result(format!("{}{}", record.pointer, member.pointer()));
            let keys: Vec<_> =
                keys.map(|(column, member)| Binding::new(column, member.value.clone(), source(member))).collect();
            (!keys.is_empty()).then_some(keys)
        };
        self.records(table).into_iter().find_map(of_record).unwrap_or_default()
    }

    /// The objects of the result that could be a row of this table: the result itself, or one that it wraps.
    pub(super) fn records(&self, table: &Table) -> Vec<Record<'a>> {
        let Some(object) = self.result.and_then(ToolResult::object) else { return Vec::new() };
        let own = members(None, object);
        let is_a_wrapper = |member: &&Argument<'_>| {
            matches!(member.value, Json::Object(_))
                && (["data", "record", "result", "row"].contains(&member.name)
                    || same_nouns(&words(member.name), &table.words))
        };
        let wrapped =
            |member: &Argument<'a>| Record { pointer: pointer_step(member.name), members: members(None, member.value) };
        let mut records: Vec<_> = own.iter().filter(is_a_wrapper).map(wrapped).collect();
        records.push(Record { pointer: String::new(), members: own });
        records
    }
}

/// `add` and its like are not assignments. Where `add` also gives texts it makes a row, and only a counter may grow.
fn mark_increments(verbs: Verbs, fields: &mut [Binding<'_>]) {
    let is_a_number = |field: &Binding<'_>| field.value.numeral().is_some() && !matches!(field.value, Json::Bool(_));
    let gives_only_numbers = fields.iter().all(is_a_number);
    for field in fields.iter_mut().filter(|field| verbs.counts() && is_a_number(field) && !is_an_id(field.column)) {
        if gives_only_numbers || is_a_counter(field.column) {
            field.relation = if verbs.decreases { Relation::Subtracts } else { Relation::Adds };
        }
    }
}

impl Row<'_> {
    /// Whether the call makes this row, and does not change one that was there.
    pub(super) fn is_made_by(&self, verbs: Verbs) -> bool {
        verbs.creates
            && match self.history {
                History::Added => true,
                History::Updated | History::PartlyExplained => false,
                History::Unseen => !verbs.books || !self.fields.is_empty(),
            }
    }

    /// Whether the call moves the row to another state, and no field says which.
    pub(super) fn lacks_its_state(&self, verbs: Verbs) -> bool {
        verbs.moves_state && !self.fields.iter().any(|field| is_a_state(field.column))
    }

    /// Whether the named columns would leave the call's real operation unchecked.
    pub(super) fn says_too_little(&self, verbs: Verbs) -> bool {
        let is_bare = self.fields.is_empty() && !(self.is_made_by(verbs) && self.unbound.is_empty());
        self.operation == Operation::Write && (is_bare || self.lacks_its_state(verbs))
    }

    /// Why the row cannot be checked against the last state alone.
    pub(super) fn why_unmapped_without_before(&self, verbs: Verbs) -> Option<Reason> {
        let name = &self.table.name;
        if self.operation == Operation::Write && self.fields.is_empty() && !self.unbound.is_empty() {
            let names = some_of(self.unbound.iter().map(|argument| argument.name));
            Some(codes::MAPPING_LOW_CONFIDENCE.because(format!("{name} has no column for {names}")))
        } else if self.key.is_empty() {
            Some(codes::MAPPING_NO_UNIQUE_KEY.because(format!("The arguments give no whole key of {name}")))
        } else if self.says_too_little(verbs) {
            let fault =
                format!("The call does not say what it changes in {name}, and a snapshot with --before would show it");
            Some(codes::MAPPING_LOW_CONFIDENCE.because(fault))
        } else {
            None
        }
    }
}

/// An object's members in the order written. Of a key that is given twice, the last counts.
pub(super) fn members<'a>(parent: Option<&'a str>, object: &'a Json) -> Vec<Argument<'a>> {
    let (Json::Object(members), mut seen) = (object, HashSet::new()) else { return Vec::new() };
    let last = members.iter().rev().filter(|(name, _)| seen.insert(name));
    let mut arguments: Vec<_> = last.map(|(name, value)| Argument { parent, name, value }).collect();
    arguments.reverse();
    arguments
}

/// Columns, each with the argument that names it.
type Bound<'a> = Vec<(&'a str, Argument<'a>)>;

impl Table {
    pub(super) fn of(stored: catalog::Table) -> Self {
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
        let mut bound = Bound::new();
        let mut unbound = Vec::new();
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

    /// Whether an argument is an object of columns, such as `fields`, rather than the value of a JSON column.
    fn is_a_wrapper(&self, argument: &Argument<'_>) -> bool {
        let Argument { parent: None, name, value: Json::Object(members) } = argument else { return false };
        self.named_by(name).is_none() || members.iter().any(|(member, _)| self.named_by(member).is_some())
    }

    pub(super) fn named_by(&self, argument: &str) -> Option<&str> {
        let exact = self.stored.columns.iter().find(|column| *column == argument).map(String::as_str);
        exact.or_else(|| self.column(&words(argument)))
    }

    fn column(&self, words: &[String]) -> Option<&str> {
        self.column_words.iter().position(|column| column == words).map(|at| &*self.stored.columns[at])
    }

    fn is_identified_by(&self, argument: &str) -> bool {
        let words = words(argument);
        let Some((last, noun)) = words.split_last() else { return false };
        last == "id" && (noun == ["record"] || same_nouns(noun, &self.words))
    }
}
