//! What a call claims about one column, and the one comparison of that with a stored value.

use std::fmt::{self, Display};

use bigdecimal::BigDecimal;
use compact_str::CompactString;

use crate::state::codes::{self, Code, Extent, Reason};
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
            (_, Test::Adds(Total::Unknown)) => codes::BEFORE_STATE_REQUIRED
                .because(format!("The call adds to {column}, and the number that it held before is not known")),
            _ if self.holds(stored) => return None,
            (_, test) => {
                let denial = match test {
                    Test::Equals => "is not",
                    Test::Contains => "does not contain",
                    Test::Matches => "does not match",
                    Test::Adds(_) => "has not grown by",
                };
                let message = format!("{column} {denial} {}", shown(column, &self.value));
                Reason { extent: self.extent(stored).map(Box::new), ..mismatch.because(message) }
                    .found(stored.shown(column))
            }
        };
        Some(Reason { field: Some(column.clone()), ..reason })
    }

    fn extent(&self, stored: &Stored) -> Option<Extent> {
        match (&*stored.structure()?, &self.value) {
            (Json::Array(items), _) => Some(Extent::Items(items.len())),
            (stored @ Json::Object(own), Json::Object(claimed)) => {
                let holds = |own: &Json, claimed: &Json| match self.test {
                    Test::Contains => own.contains(claimed),
                    Test::Matches => own.matches(claimed),
                    Test::Equals | Test::Adds(_) => own == claimed,
                };
                let wrong =
                    claimed.iter().filter(|(name, value)| !stored.get(name).is_some_and(|own| holds(own, value)));
                let extra = own.iter().filter(|(name, _)| self.test == Test::Equals && self.value.get(name).is_none());
                Some(Extent::Members(wrong.chain(extra).map(|(name, _)| name.clone()).collect()))
            }
            _ => None,
        }
    }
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

/// Why a value in a witness's reply is not the claimed one, if it is not.
pub(crate) fn difference(stored: &Stored, name: &str, claimed: &Json, mismatch: &'static Code) -> Option<Reason> {
    Field::equal(name, claimed.clone()).difference(stored, mismatch)
}
