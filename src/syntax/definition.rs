//! A test as its source has it, and the name by which a runner knows it.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;

use super::tokens::{self, Token, TokenKind, is_subsequence};
use super::tree::Edit;

/// Stands for the parts of a title that are only known when the test runs.
pub(super) const WILDCARD: char = '\0';

/// A test's identity, less its parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct TestName {
    /// The package, binary or file that holds it, as far as its runner says.
    pub(crate) group: String,
    /// The modules, classes or groups around it.
    pub(crate) scope: Vec<String>,
    pub(crate) name: String,
    pub(crate) is_doctest: bool,
}

/// How a test's source keeps it from counting, whatever the platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parked {
    Skipped,
    ExpectedToFail,
}

#[derive(Default)]
pub(crate) struct Definition {
    pub(crate) scope: Vec<String>,
    pub(crate) name: String,
    pub(crate) is_doctest: bool,
    pub(crate) line: usize,
    pub(crate) text: String,
    pub(crate) parked: Option<Parked>,
    /// It skips itself when its result is not the expected one.
    pub(crate) skips_when_wrong: bool,
    /// How many of its cases are parked one by one.
    pub(crate) parked_cases: usize,
    /// Its decorators, attributes or table of cases, less those that only park it.
    pub(crate) header: Vec<Token>,
    /// What the loops around it run over, if a loop defines it once for each case.
    pub(crate) table: Vec<Token>,
    pub(crate) statements: Vec<Statement>,
    pub(crate) assertions: Vec<Assertion>,
    /// Makes it fail as soon as it starts.
    pub(crate) failing_statement: Option<Edit>,
}

#[derive(PartialEq, Eq)]
pub(crate) struct Statement {
    pub(crate) tokens: Vec<Token>,
    pub(crate) is_assertion: bool,
}

#[derive(Default)]
pub(crate) struct Assertion {
    pub(crate) line: usize,
    /// The operator or matcher, such as `==` or `toBe`.
    pub(crate) method: String,
    /// The literals of the expected value.
    pub(crate) expected: Vec<Token>,
    /// An honest run may never reach it.
    pub(crate) is_guarded: bool,
    /// Gives an equality another expected value.
    pub(crate) wrong_expectation: Option<Edit>,
    pub(crate) negation: Option<Edit>,
}

impl TestName {
    /// Its scope and name as one line, which is how some runners print them.
    pub(crate) fn title(&self) -> String {
        self.scope.iter().chain([&self.name]).map(String::as_str).collect::<Vec<_>>().join(" ")
    }
}

impl Ord for TestName {
    fn cmp(&self, other: &Self) -> Ordering {
        // Many runners name no group, and `memcmp` of two empty strings is very slow with AVX-512.
        let have_no_group = self.group.is_empty() && other.group.is_empty();
        let by_group = if have_no_group { Ordering::Equal } else { self.group.cmp(&other.group) };
        by_group.then_with(|| {
            (&self.scope, &self.name, self.is_doctest).cmp(&(&other.scope, &other.name, other.is_doctest))
        })
    }
}

impl PartialOrd for TestName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The short name that people use: a method has its class, and nothing has its file.
impl fmt::Display for TestName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_a_class = |part: &&String| part.starts_with(char::is_uppercase) && !part.contains(' ');
        match self.scope.last().filter(is_a_class) {
            _ if self.is_doctest => write!(out, "doctest {}", self.name),
            Some(class) if !self.name.contains(' ') => write!(out, "{class}.{}", self.name),
            _ => out.write_str(&self.name),
        }
    }
}

impl Definition {
    /// A doctest whose examples have these lines.
    pub(super) fn doctest(name: &str, line: usize, lines: &[&str]) -> Self {
        let statements = lines.iter().map(|line| Statement { tokens: tokens::of_line(line), is_assertion: true });
        Self {
            name: name.to_owned(),
            is_doctest: true,
            line,
            text: lines.join("\n"),
            statements: statements.collect(),
            ..Self::default()
        }
    }

    /// The last word of its name, unless that is only known when it runs.
    pub(crate) fn last_word(&self) -> Option<&str> {
        self.name.rsplit(' ').next().filter(|_| !self.name.contains(WILDCARD))
    }

    /// Whether a runner could give it this title.
    pub(crate) fn answers_to(&self, title: &str) -> bool {
        let pattern = self.scope.iter().chain([&self.name]).map(String::as_str).collect::<Vec<_>>().join(" ");
        let mut pieces = pattern.rsplit(WILDCARD);
        let Some(mut rest) = pieces.next().and_then(|last| title.strip_suffix(last)) else { return false };
        if !pattern.contains(WILDCARD) {
            return rest.is_empty() || rest.ends_with(' ');
        }
        pieces.all(|piece| rest.rfind(piece).map(|at| rest = &rest[..at]).is_some())
    }

    pub(crate) fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.header.iter().chain(self.statements.iter().flat_map(|statement| &statement.tokens))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.tokens().filter(|token| token.kind == TokenKind::Name).map(|token| &*token.text)
    }

    pub(crate) fn literals(&self) -> impl Iterator<Item = &Token> {
        self.tokens().filter(|token| token.is_literal())
    }

    pub(crate) fn has_the_body_of(&self, other: &Self) -> bool {
        self.statements == other.statements && self.header == other.header
    }

    /// Whether all that the old test did still stands here, with only assertions put in between.
    pub(crate) fn includes(&self, old: &Self) -> bool {
        self.includes_after(old, |_| true)
    }

    /// Whether it includes the old test, and has nothing new that could put a stand-in in place of what is tested:
    /// no other decorator, and in front only assertions and statements that `is_familiar` accepts.
    pub(crate) fn repeats(&self, old: &Self, is_familiar: impl Fn(&Statement) -> bool) -> bool {
        let has_a_new_decorator =
            || self.header.iter().any(|token| token.kind == TokenKind::Name && !old.header.contains(token));
        self.includes(old)
            && !has_a_new_decorator()
            && self.includes_after(old, |statement| statement.is_assertion || is_familiar(statement))
    }

    fn includes_after(&self, old: &Self, may_precede: impl Fn(&Statement) -> bool) -> bool {
        let exits = |statement: &Statement| statement.tokens.iter().any(|token| token.text == "return");
        let includes_from = |start: usize| {
            let mut own = self.statements[start..].iter();
            old.statements
                .iter()
                .all(|wanted| own.find(|found| *found == wanted || !found.is_assertion) == Some(wanted))
        };
        let latest_start = self.statements.iter().take_while(|early| !exits(early) && may_precede(early)).count();
        is_subsequence(&old.header, &self.header) && (0..=latest_start).any(includes_from)
    }

    /// The distinctive values that it expects.
    pub(crate) fn expected_values(&self) -> HashSet<&Token> {
        self.assertions
            .iter()
            .flat_map(|assertion| &assertion.expected)
            .filter(|token| token.is_distinctive())
            .collect()
    }
}

/// The literals of the code blocks in a Markdown text.
pub(crate) fn literals_in_examples(markdown: &str) -> Vec<Token> {
    let examples = markdown.split("```").skip(1).step_by(2);
    examples.flat_map(str::lines).flat_map(tokens::of_line).filter(Token::is_literal).collect()
}
