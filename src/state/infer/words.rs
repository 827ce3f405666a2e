//! Names match by whole words, never by likeness: a wrong guess that passes is worse than no guess.

use heck::ToSnakeCase;

const READS: [&str; 9] = ["get", "list", "search", "find", "read", "fetch", "query", "lookup", "count"];
const WRITES: [&str; 9] = ["create", "insert", "add", "update", "upsert", "set", "save", "put", "write"];
const DELETES: [&str; 4] = ["delete", "remove", "destroy", "purge"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Read,
    Write,
    Delete,
}

/// The parts of a name between punctuation and at changes of case, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').filter(|word| !word.is_empty()).map(String::from).collect()
}

pub(super) fn verb(words: &[String]) -> Verb {
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&&**word));
    match () {
        () if has(&DELETES) => Verb::Delete,
        () if has(&READS) && !has(&WRITES) => Verb::Read,
        () => Verb::Write,
    }
}

/// `get_ticket` and `tickets.get` lead with their verb. `mark_read` and `run_query` may well write.
pub(super) fn leads_with_a_read(name: &str) -> bool {
    let last = name.rsplit("__").next().and_then(|part| part.rsplit(['.', ':', '/']).next()).unwrap_or(name);
    words(last).first().is_some_and(|word| READS.contains(&&**word))
}

pub(super) fn deletes(word: &str) -> bool {
    DELETES.contains(&word)
}

/// The same words, each in the singular or the plural.
pub(super) fn same_nouns(one: &[String], other: &[String]) -> bool {
    let is_plural_of = |many: &str, single: &str| {
        matches!(many.strip_prefix(single), Some("" | "s" | "es"))
            || single.strip_suffix('y').is_some_and(|stem| many.strip_prefix(stem) == Some("ies"))
    };
    one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_plural_of(a, b) || is_plural_of(b, a))
}
