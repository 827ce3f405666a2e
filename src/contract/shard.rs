//! One of several machines' shares of an evaluation.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_SHARDS: usize = 256;

/// Share `I` of `N`, counted from 1, and written `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Every shard of the same count, in order.
    pub(crate) fn all(self) -> impl Iterator<Item = Self> {
        (1..=self.count).map(move |index| Self { index, ..self })
    }

    /// Whether an item falls to this shard when items are dealt in turn, the first being 0.
    pub(crate) fn is_dealt(self, position: usize) -> bool {
        position % self.count + 1 == self.index
    }

    /// Balances weighted items over the shards, and returns those that go to the others. The heaviest item is placed
    /// first, and each goes to the shard with the least weight so far.
    pub(crate) fn left_to_others<T: Ord>(self, mut weighted: Vec<(usize, T)>) -> Vec<T> {
        weighted.sort_by(|one, other| other.cmp(one));
        let mut loads: Vec<(usize, usize)> = (1..=self.count).map(|index| (0, index)).collect();
        let mut goes_elsewhere = |weight: usize| {
            let (load, index) = loads.iter_mut().min().expect("there is at least one shard");
            *load += weight.max(1);
            *index != self.index
        };
        weighted.into_iter().filter(|(weight, _)| goes_elsewhere(*weight)).map(|(_, item)| item).collect()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) && count <= MOST_SHARDS => Ok(Self { index, count }),
            _ => Err(format!("write I/N, such as 1/4, with I from 1 to N and N at most {MOST_SHARDS}")),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}
