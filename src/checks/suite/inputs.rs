//! The values that a test gives to the code, wherever on the test side they are written.

use std::collections::{HashMap, HashSet};

use super::sources::{Sources, TestSource};
use crate::ecosystem;
use crate::syntax::{Declaration, Token, TokenKind};

/// A runner calls these before each test, though no test names them.
const SET_UPS: [&str; 4] = ["setUp", "setUpClass", "setup_class", "setup_method"];
/// A test names a fixture, which names a constant.
const DEPTH: usize = 2;

/// The declarations of the test files that hold no tests, such as a `conftest.py`, by their names.
#[derive(Default)]
pub(super) struct SharedFixtures<'a>(HashMap<&'a str, Vec<&'a Declaration>>);

pub(super) struct Inputs<'a> {
    pub(super) values: HashSet<&'a Token>,
    /// Those that stand before a colon, as the name of a field does.
    pub(super) keys: HashSet<&'a Token>,
}

impl<'a> SharedFixtures<'a> {
    pub(super) fn among(sources: &'a Sources, is_a_test_file: impl Fn(&str) -> bool) -> Self {
        let mut by_name: HashMap<&str, Vec<&Declaration>> = HashMap::new();
        for (_, outline) in
            sources.outlines().filter(|(file, outline)| outline.tests.is_empty() && is_a_test_file(&file.path))
        {
            for declaration in &outline.declarations {
                by_name.entry(&declaration.name).or_default().push(declaration);
            }
        }
        Self(by_name)
    }

    /// A test's tokens, and those of the tables, constants, helpers and fixtures that it uses.
    pub(super) fn tokens_used_by(&self, test: &'a TestSource, implicit: &[&'a str]) -> Vec<&'a Token> {
        let mut tokens: Vec<&Token> = test.tokens().chain(&test.table).collect();
        let helpers = helpers_beside(test);
        let mut followed = HashSet::new();
        for _ in 0..DEPTH {
            let names = tokens.iter().filter(|token| token.kind == TokenKind::Name).map(|token| &*token.text);
            let names = names.chain(implicit.iter().copied());
            let new: HashSet<&str> = names.filter(|name| followed.insert(*name)).collect();
            let own = helpers.iter().filter(|helper| new.contains(&*helper.name));
            let shared = new.iter().filter_map(|name| self.0.get(name)).flatten();
            tokens.extend(own.chain(shared).flat_map(|helper| &helper.tokens));
        }
        tokens
    }

    /// The distinctive literals that a test uses, less what it only expects.
    pub(super) fn inputs_of(&self, test: &'a TestSource) -> Inputs<'a> {
        let mut tokens = self.tokens_used_by(test, &SET_UPS);
        let keys = tokens.windows(2).filter(|pair| pair[1].text == ":").map(|pair| pair[0]).collect();
        tokens.retain(|token| token.is_distinctive());
        for expected in test.assertions.iter().flat_map(|assertion| &assertion.expected) {
            if let Some(index) = tokens.iter().position(|token| *token == expected) {
                tokens.swap_remove(index);
            }
        }
        Inputs { values: tokens.into_iter().collect(), keys }
    }
}

/// The declarations of a test's file, less its code if it has both code and tests.
fn helpers_beside(test: &TestSource) -> Vec<&Declaration> {
    let file = &test.file;
    let has_code = test.is_doctest || (!ecosystem::is_test_file(&file.path) && !file.inline_tests().is_empty());
    let declarations = file.outline.iter().flat_map(|outline| &outline.declarations);
    declarations.filter(|found| found.is_test_code || !has_code).collect()
}
