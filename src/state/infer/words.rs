//! What names say. They match by whole words and never by likeness, since a wrong guess that passes is worse than none.

use heck::ToSnakeCase;

const READS: &str = "get list search find read fetch query lookup count";
/// These verbs only read when they lead a name, as in `describe_table` but not in `save_view`.
const LEADING_READS: &str = "calculate compute describe retrieve show think view";
/// These words mean a write wherever they stand in a name.
const WRITES: &str = "add create insert put save set update upsert write";
const DELETES: &str = "delete remove destroy purge";
/// That the row is there shows that such a call worked.
const CREATES: &str = "add book create import insert link new put register save upsert write";
const ASSIGNS: &str =
    "append assign change comment edit log mark modify move note patch post record rename set store submit update";
const INCREASES: &str =
    "accrue add adjust award bump credit deposit earn grant incr increase increment receive restock reward topup";
const DECREASES: &str =
    "charge consume debit decr decrease decrement deduct redeem reduce remove spend subtract withdraw";
/// These move a row to another state, which the call's arguments need not spell.
const TRANSITIONS: &str = "accept activate approve archive ban block cancel close complete confirm deactivate decline deliver \
    disable enable escalate expire finish fulfill lock pause pay publish refund reject reopen resolve restore resume \
    return revoke ship start stop suspend terminate unlock unpublish unsubscribe void";
/// What these write depends on what the row held.
const CYCLES: &str = "advance cycle flip invert next rotate toggle";
/// These may do their work outside the database.
const OUTWARD: &str = "check download email export notify open ping preview print render send test validate verify";
const COUNTERS: &str = "amount balance count credits points qty quantity score stock total units";
/// Such an argument explains a call, and is often not stored.
const EXPLANATIONS: &str = "comment confirm description explanation message note notes reason summary thought why";

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|own| own == word)
}

/// The parts of a name between punctuation and at changes of case, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').filter(|word| !word.is_empty()).map(String::from).collect()
}

/// What a tool's name says that it does.
#[derive(Clone, Copy)]
pub(super) struct Verbs {
    pub(super) only_reads: bool,
    /// `get_ticket` and `tickets.get` lead with their verb. `run_query` may well write.
    pub(super) leads_with_a_read: bool,
    /// The name has a word for some way of writing.
    pub(super) writes: bool,
    pub(super) deletes: bool,
    pub(super) creates: bool,
    pub(super) increases: bool,
    pub(super) decreases: bool,
    pub(super) moves_state: bool,
    /// `book_slot` may add a row, or take one that is there.
    pub(super) books: bool,
    pub(super) cycles: bool,
    pub(super) may_act_elsewhere: bool,
}

impl Verbs {
    /// `action` is the argument that chooses among a tool's operations, if it has one.
    pub(super) fn of(name: &str, action: Option<&str>) -> Self {
        let last_part = name.rsplit("__").next().and_then(|part| part.rsplit(['.', ':', '/']).next()).unwrap_or(name);
        let leading = words(action.unwrap_or(last_part)).into_iter().next().unwrap_or_default();
        let all = words(action.unwrap_or(name));
        let any = |list: &str| all.iter().any(|word| has(list, word));
        // Many verbs are nouns too, as in `get_refund` and `list_notes`. Those count only when no read leads.
        let operations = [CREATES, ASSIGNS, INCREASES, DECREASES, TRANSITIONS];
        let is_an_operation = |word: &str| operations.iter().any(|list| has(list, word));
        let has_a_second_operation =
            all.windows(2).any(|pair| has("and or then", &pair[0]) && is_an_operation(&pair[1]));
        let surely_writes = any(DELETES) || any(WRITES) || has_a_second_operation;
        let leads_with_a_read = (has(READS, &leading) || has(LEADING_READS, &leading)) && !surely_writes;
        let leads_with_an_operation = is_an_operation(&leading);
        let does = |list: &str| if leads_with_an_operation { has(list, &leading) } else { any(list) };
        Self {
            only_reads: leads_with_a_read || (any(READS) && !any("mark") && !surely_writes && !leads_with_an_operation),
            leads_with_a_read,
            writes: surely_writes || operations.into_iter().any(any),
            deletes: any(DELETES),
            creates: does(CREATES),
            increases: does(INCREASES),
            decreases: does(DECREASES),
            moves_state: does(TRANSITIONS),
            books: does("book"),
            cycles: any(CYCLES),
            may_act_elsewhere: !leads_with_an_operation && any(OUTWARD),
        }
    }

    pub(super) fn counts(self) -> bool {
        self.increases || self.decreases
    }
}

pub(super) fn deletes(word: &str) -> bool {
    has(DELETES, word)
}

pub(super) fn is_a_counter(column: &str) -> bool {
    words(column).iter().any(|word| has(COUNTERS, word))
}

pub(super) fn is_an_id(name: &str) -> bool {
    words(name).last().is_some_and(|word| has("id ids key number no", word))
}

pub(super) fn is_a_state(column: &str) -> bool {
    words(column).last().is_some_and(|word| has("stage state status", word))
}

pub(super) fn is_an_explanation(argument: &str) -> bool {
    words(argument).last().is_some_and(|word| has(EXPLANATIONS, word))
}

/// Whether an argument names the row that something is taken from.
pub(super) fn is_a_source(argument: &str) -> bool {
    words(argument).iter().any(|word| has("from payer sender source src", word))
}

pub(super) fn is_a_destination(argument: &str) -> bool {
    words(argument).iter().any(|word| has("dest destination dst payee receiver recipient target to", word))
}

/// Whether a value is what a verb leaves behind, as `cancelled` is of `cancel`.
pub(super) fn is_outcome_of(value: &str, verb: &str) -> bool {
    let stem = verb.trim_end_matches('e');
    let is_participle =
        |word: &String| word.strip_prefix(stem).is_some_and(|ending| ending.ends_with("ed") && ending.len() <= 3);
    stem.len() >= 3 && words(value).iter().any(is_participle)
}

/// The same words, each in the singular or the plural.
pub(super) fn same_nouns(one: &[String], other: &[String]) -> bool {
    let is_plural_of = |many: &str, single: &str| {
        matches!(many.strip_prefix(single), Some("" | "s" | "es"))
            || single.strip_suffix('y').is_some_and(|stem| many.strip_prefix(stem) == Some("ies"))
    };
    one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_plural_of(a, b) || is_plural_of(b, a))
}

/// Whether a longer name has these nouns in it, one after another.
pub(super) fn mentions(name: &[String], nouns: &[String]) -> bool {
    !nouns.is_empty() && name.windows(nouns.len()).any(|run| same_nouns(run, nouns))
}
