//! Telling a test that skips itself because it would fail from one that waits for a platform or a version.

use super::language::{Language, is_comparison, last_name};
use super::tokens::{Token, distinctive};
use super::tree::Node;

const SKIPS: [&str; 7] = ["Skip", "SkipTest", "Skipf", "skip", "skipTest", "todo", "xfail"];

pub(super) fn when_wrong(language: &dyn Language, body: Node<'_>, path: &str) -> bool {
    let name = |call: Node<'_>| last_name(call.text_of("function")).to_owned();
    let mut skips =
        body.descendants().filter(|node| node.is(language.vocabulary().calls) && SKIPS.contains(&&*name(*node)));
    skips.any(|skip| {
        skip.ancestors().take_while(|outer| *outer != body).any(|outer| {
            let is_a_handler = outer.is(&["except_clause"]);
            let catches_a_failure = || outer.text().contains("AssertionError") || name(skip) == "xfail";
            let condition = outer.field("condition");
            (is_a_handler && catches_a_failure())
                || condition.is_some_and(|condition| repeats_an_assertion(language, condition, body, path))
        })
    })
}

/// Whether a condition compares with the value that some assertion expects, and has no value that the assertion lacks.
fn repeats_an_assertion(language: &dyn Language, condition: Node<'_>, body: Node<'_>, path: &str) -> bool {
    let own = distinctive(condition);
    let is_repeated = |node: Node<'_>| {
        let assertion = language.assertion(node, path);
        let expected: Vec<Token> =
            assertion.into_iter().flat_map(|found| found.expected).flat_map(distinctive).collect();
        !expected.is_empty()
            && expected.iter().all(|value| own.contains(value))
            && own.iter().all(|value| distinctive(node).contains(value))
    };
    condition.descendants().any(|part| is_comparison(language.vocabulary(), part))
        && body.descendants().any(is_repeated)
}
