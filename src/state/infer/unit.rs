//! A unit is one thing that a call seems to claim, with the source of each of its values.

use crate::state::changes::rows::ChangeId;
use crate::state::claims::Rows;
use crate::state::claims::catalog::Table;
use crate::state::codes::Reason;
use crate::state::values::json::{Json, pointer_step};

pub(super) enum Unit<'a> {
    Row(Row<'a>),
    /// An argument that is SQL.
    Statement(Argument<'a>),
    /// Why no claim can be made.
    Unmapped(Reason),
}

#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    /// The object argument that holds it.
    pub(super) parent: Option<&'a str>,
    pub(super) name: &'a str,
    pub(super) value: &'a Json,
}

#[derive(Clone)]
pub(super) struct Row<'a> {
    pub(super) table: &'a Table,
    pub(super) operation: Operation,
    /// The key is empty until the row has been identified.
    pub(super) key: Vec<Binding<'a>>,
    pub(super) fields: Vec<Binding<'a>>,
    /// The arguments that have not been matched to a column.
    pub(super) unbound: Vec<Argument<'a>>,
    /// It is one item of an array, which no pointer can range over.
    pub(super) is_listed: bool,
    /// The call's name is about another table, and this row changed along with that one.
    pub(super) is_a_side_effect: bool,
    /// The change since a snapshot that belongs to this row, once one has been found.
    pub(super) change: Option<ChangeId>,
    pub(super) history: History,
}

/// What a snapshot shows of a row that a call writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum History {
    Unseen,
    Added,
    Updated,
    /// It was updated, and no call claims one of the changed columns.
    PartlyExplained,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Write,
    Delete,
    /// It adds a row to a table with no key, so `key` holds all its values.
    Append,
}

/// A column, and the value that a call gives it.
#[derive(Clone)]
pub(super) struct Binding<'a> {
    pub(super) column: &'a str,
    pub(super) value: Json,
    pub(super) source: Source<'a>,
    pub(super) relation: Relation,
}

#[derive(Clone)]
pub(super) enum Source<'a> {
    Argument(Argument<'a>),
    /// A pointer into the result.
    Result(String),
    /// The value was taken from the change, and would be the same for any call of this tool.
    Constant,
    /// The value was taken from the change, and says nothing about another call.
    Observed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    Equals,
    Contains,
    Matches,
    Adds,
    Subtracts,
}

impl<'a> Unit<'a> {
    pub(super) fn row(&self) -> Option<&Row<'a>> {
        if let Self::Row(row) = self { Some(row) } else { None }
    }

    pub(super) fn row_mut(&mut self) -> Option<&mut Row<'a>> {
        if let Self::Row(row) = self { Some(row) } else { None }
    }
}

impl Argument<'_> {
    pub(super) fn lists_objects(&self) -> bool {
        self.value.items().iter().any(|item| matches!(item, Json::Object(_)))
    }

    pub(super) fn pointer(&self) -> String {
        self.parent.into_iter().chain([self.name]).map(pointer_step).collect()
    }
}

impl<'a> Binding<'a> {
    pub(super) fn new(column: &'a str, value: Json, source: Source<'a>) -> Self {
        Self { column, value, source, relation: Relation::Equals }
    }

    /// A store often adds members to the objects of a list, such as a price to each item.
    pub(super) fn of_argument(column: &'a str, argument: Argument<'a>) -> Self {
        let relation = if argument.lists_objects() { Relation::Matches } else { Relation::Equals };
        Self { relation, ..Self::new(column, argument.value.clone(), Source::Argument(argument)) }
    }

    pub(super) fn argument(&self) -> Option<Argument<'a>> {
        if let Source::Argument(argument) = self.source { Some(argument) } else { None }
    }

    pub(super) fn is_relative(&self) -> bool {
        matches!(self.relation, Relation::Adds | Relation::Subtracts)
    }
}

impl<'a> Row<'a> {
    pub(super) fn new(table: &'a Table, operation: Operation) -> Self {
        Self {
            table,
            operation,
            key: Vec::new(),
            fields: Vec::new(),
            unbound: Vec::new(),
            is_listed: false,
            is_a_side_effect: false,
            change: None,
            history: History::Unseen,
        }
    }

    /// The rows that have these values.
    pub(super) fn rows_with<'b>(&self, bindings: impl IntoIterator<Item = &'b Binding<'b>>) -> Rows {
        let key = bindings.into_iter().map(|binding| (binding.column.into(), binding.value.clone())).collect();
        Rows { table: self.table.name.as_str().into(), key }
    }

    pub(super) fn has_field(&self, column: &str) -> bool {
        self.fields.iter().any(|field| field.column == column)
    }
}
