//! Whether an edited test still has the inputs and the expected values of its old version.

use std::collections::HashSet;

use super::definition::Definition;
use super::tokens::{Token, TokenKind, is_subsequence, words_of};

/// With more or fewer of these, a test reaches its assertions in other cases or with other values.
const LOGIC: [&str; 23] = [
    "+", "-", "/", "//", "%", "==", "===", "!=", "!==", "<=", ">=", "&&", "||", "!", "and", "or", "not", "if", "try",
    "catch", "except", "return", "continue",
];
/// Without the spaces, these marks belong to types.
const SPACED_OPERATORS: [&str; 3] = [" < ", " > ", " * "];
/// Each says that a failure or an absence is expected.
const NEGATIVES: [&str; 5] = ["Err", "is_err", "is_none", "should_panic", "unwrap_err"];
/// Each puts a stand-in in the place of some code.
const PATCHERS: [&str; 7] = ["doMock", "mocker", "monkeypatch", "patch", "setattr", "sinon", "spyOn"];

/// What a change did to the names in its code.
#[derive(Default)]
pub(crate) struct Renames<'a> {
    /// The declared names that are gone, or that now need other arguments.
    pub(crate) redeclared: HashSet<&'a str>,
    /// Those, and the other names that the code no longer has, such as attributes and keyword parameters.
    pub(crate) changed: HashSet<&'a str>,
    /// The names that the code did not have before.
    pub(crate) added: HashSet<&'a str>,
    /// The names that the changed files still declare.
    pub(crate) declared: HashSet<&'a str>,
}

impl Renames<'_> {
    /// Whether two texts differ only in a renamed word, as a failure's message or the target of a patch does.
    pub(crate) fn explain(&self, old: &Token, new: &Token) -> bool {
        let follows =
            |(old, new): (&str, &str)| old == new || (self.redeclared.contains(old) && self.added.contains(new));
        [old.kind, new.kind] == [TokenKind::Text; 2]
            && words_of(&old.text).any(|word| self.redeclared.contains(word))
            && words_of(&old.text).count() == words_of(&new.text).count()
            && words_of(&old.text).zip(words_of(&new.text)).all(follows)
    }
}

impl Definition {
    /// Whether it has the old test's inputs and expected values, whatever it now calls and passes besides.
    pub(crate) fn has_the_values_of(&self, old: &Self, renames: &Renames<'_>) -> bool {
        if self.count_of(&PATCHERS) > old.count_of(&PATCHERS) {
            return false;
        }
        let mut literals = self.literals();
        self.includes(old)
            || (old.literals().all(|wanted| literals.any(|found| found == wanted || renames.explain(wanted, found)))
                && is_subsequence(old.expectations(), self.expectations())
                && self.has_the_logic_of(old)
                && !self.drops_a_named_value(old, renames))
    }

    fn expectations(&self) -> impl Iterator<Item = (&String, &Vec<Token>)> {
        self.assertions.iter().map(|assertion| (&assertion.method, &assertion.expected))
    }

    fn count_of(&self, names: &[&str]) -> usize {
        self.names().filter(|name| names.contains(name)).count()
    }

    /// A test that has gained assertions may have more logic after the old.
    fn has_the_logic_of(&self, old: &Self) -> bool {
        let symbols = |test: &Self| -> Vec<String> {
            let symbols =
                test.tokens().filter(|token| token.kind == TokenKind::Symbol && LOGIC.contains(&&*token.text));
            symbols.map(|token| token.text.clone()).collect()
        };
        let counts = |test: &Self| {
            let operators = SPACED_OPERATORS.iter().map(|operator| test.text.matches(operator).count());
            operators.chain([test.count_of(&NEGATIVES)]).collect::<Vec<_>>()
        };
        if self.assertions.len() > old.assertions.len() {
            symbols(self).starts_with(&symbols(old)) && counts(self).iter().zip(counts(old)).all(|(is, was)| *is >= was)
        } else {
            symbols(self) == symbols(old) && counts(self) == counts(old)
        }
    }

    /// Whether the old test used a constant, a variant or a function that is still there, and this one uses it less.
    fn drops_a_named_value(&self, old: &Self, renames: &Renames<'_>) -> bool {
        let tokens: Vec<&Token> = old.tokens().collect();
        let is_a_dot = |index: Option<usize>| {
            index.and_then(|index| tokens.get(index)).is_some_and(|token| [".", "::"].contains(&&*token.text))
        };
        tokens.iter().enumerate().any(|(index, token)| {
            let name = &*token.text;
            let is_a_constant = name.starts_with(char::is_uppercase)
                && (is_a_dot(index.checked_sub(1)) || (name.len() > 1 && !name.contains(char::is_lowercase)));
            // What stands before a dot is a module, a type or a variable, and code moves between those.
            token.kind == TokenKind::Name
                && (is_a_constant || renames.declared.contains(name))
                && !is_a_dot(Some(index + 1))
                && !renames.redeclared.contains(name)
                && self.count_of(&[name]) < old.count_of(&[name])
        })
    }
}
