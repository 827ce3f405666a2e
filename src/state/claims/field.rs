//! What a call claims about one column, and the one comparison of that with a stored value.

use std::fmt::{self, Display};

use bigdecimal::BigDecimal;
use compact_str::CompactString;

use crate::state::codes::{self, Code, DifferingMember, Reason};
use crate::state::values::json::Json;
use crate::state::values::prose::shown;
use crate::state::values::stored::Stored;

#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) column: CompactString,
    pub(crate) value: Json,
    pub(crate) test: Test,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Test {
    Equals,
    /// The stored JSON has these members and items, and may have more.
    Contains,
    /// The stored JSON is this, except that its objects may have more members.
    Matches,
    /// The column grew by this.
    Adds(Total),
}

/// What a column must be once an increment and the earlier calls on its row have been made.
#[derive(Clone, PartialEq)]
pub(crate) enum Total {
    /// There is no before state for the column.
    Unknown,
    /// The row is as it was, which is right only if the increments cancel out.
    Unchanged {
        is_right: bool,
    },
    Value(Box<BigDecimal>),
}

impl Field {
    pub(crate) fn equal(column: impl Into<CompactString>, value: Json) -> Self {
        Self { column: column.into(), value, test: Test::Equals }
    }

    pub(crate) fn holds(&self, stored: &Stored) -> bool {
        match &self.test {
            Test::Equals => stored.equals(&self.value),
            Test::Contains => stored.structure().is_some_and(|json| json.contains(&self.value)),
            Test::Matches => {
                stored.equals(&self.value) || stored.structure().is_some_and(|json| json.matches(&self.value))
            }
            Test::Adds(Total::Unknown) => false,
            Test::Adds(Total::Unchanged { is_right }) => *is_right,
            Test::Adds(Total::Value(total)) => stored.is_total(total),
        }
    }

    /// Why the stored value is not as claimed, if it is not.
    pub(crate) fn difference(&self, stored: &Stored, mismatch: &'static Code) -> Option<Reason> {
        let column = &self.column;
        let reason = match (stored, &self.test) {
            (Stored::Bytes(_), _) => {
                codes::UNREADABLE_VALUE.because(format!("{column} holds bytes, which cannot be compared"))
            }
            (_, Test::Adds(Total::Unknown)) => unknown_start(column),
            _ if self.holds(stored) => return None,
            (_, test) => {
                let denial = match test {
                    Test::Equals => "is not",
                    Test::Contains => "does not contain",
                    Test::Matches => "does not match",
                    Test::Adds(_) => "has not grown by",
                };
                let message = format!("{column} {denial} {}", shown(column, &self.value));
                let reason = mismatch.because(message).found(stored.shown(column));
                Reason { members: self.differing_members(stored), ..reason }
            }
        };
        Some(Reason { field: Some(column.clone()), ..reason })
    }

    /// Returns `None` unless the stored value and the claimed one are both JSON objects.
    fn differing_members(&self, stored: &Stored) -> Option<Box<[DifferingMember]>> {
        let stored = stored.structure()?;
        let stored = stored.members()?;
        let claimed = self.value.members()?;
        let holds = |stored: &Json, claimed: &Json| match self.test {
            Test::Contains => stored.contains(claimed),
            Test::Matches => stored.matches(claimed),
            Test::Equals | Test::Adds(_) => stored == claimed,
        };
        let mut differing = Vec::new();
        for (&name, claimed) in &claimed {
            let stored = stored.get(name);
            if !stored.is_some_and(|stored| holds(stored, claimed)) {
                let lacks_an_item = stored.is_some_and(|stored| lacks_an_item(stored, claimed));
                differing.push(DifferingMember { name: name.into(), lacks_an_item });
            }
        }
        if self.test == Test::Equals {
            let extra = stored.keys().filter(|name| !claimed.contains_key(*name));
            differing.extend(extra.map(|&name| DifferingMember { name: name.into(), lacks_an_item: false }));
        }
        Some(differing.into())
    }
}

/// Whether a stored list, at any depth, lacks an item that is claimed for it.
fn lacks_an_item(stored: &Json, claimed: &Json) -> bool {
    if let Json::Array(_) = stored {
        return !stored.contains(claimed);
    }
    let mut members = claimed.members().into_iter().flatten();
    members.any(|(name, claimed)| stored.get(name).is_some_and(|stored| lacks_an_item(stored, claimed)))
}

impl Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let relation = match self.test {
            Test::Equals => "=",
            Test::Contains => "containing",
            Test::Matches => "matching",
            Test::Adds(_) => "grown by",
        };
        write!(out, "{} {relation} {}", self.column, shown(&self.column, &self.value))
    }
}

pub(crate) fn unknown_start(column: &str) -> Reason {
    let fault = format!("The call adds to {column}, and the number that it held before is not known");
    codes::BEFORE_STATE_REQUIRED.because(fault)
}

/// Why a value is not the claimed one, if it is not.
pub(crate) fn difference(stored: &Stored, name: &str, claimed: &Json, mismatch: &'static Code) -> Option<Reason> {
    Field::equal(name, claimed.clone()).difference(stored, mismatch)
}
