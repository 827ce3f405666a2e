//! What a language has to say about its nodes.

use std::ops::Range;

use super::definition::{Definition, Parked, TestName};
use super::tokens::{self, TokenKind};
use super::tree::{Edit, Node};

const LOGGERS: [&str; 15] = [
    "debug",
    "error",
    "errorf",
    "exception",
    "fatalf",
    "info",
    "log",
    "panic",
    "print",
    "print_exc",
    "printf",
    "println",
    "trace",
    "warn",
    "warning",
];

/// The node kinds and words of one language.
pub(crate) struct Vocabulary {
    pub(super) extensions: &'static [&'static str],
    pub(super) functions: &'static [&'static str],
    pub(super) imports: &'static [&'static str],
    /// What lies in one of these runs only in some cases.
    pub(super) branches: &'static [&'static str],
    pub(super) returns: &'static [&'static str],
    pub(super) calls: &'static [&'static str],
    /// Operators with two sides.
    pub(super) operations: &'static [&'static str],
    /// No fault is planted in these: types, annotations and the making of errors.
    pub(super) inert: &'static [&'static str],
    /// The spelling of `false &&`, `true ||` and `!`.
    pub(super) never: &'static str,
    pub(super) always: &'static str,
    pub(super) not: &'static str,
    /// The test runners and assertion libraries, and the ways to define equality.
    pub(crate) test_machinery: &'static [&'static str],
    pub(crate) suppressions: &'static [&'static str],
    pub(crate) stubs: &'static [&'static str],
}

/// The nodes of one test.
pub(crate) struct TestSite<'a> {
    pub(super) name: String,
    pub(super) header: Vec<Node<'a>>,
    /// A test that is only planned has none.
    pub(super) body: Option<Node<'a>>,
    pub(super) parked: Option<Parked>,
    pub(super) failing_statement: Option<Edit>,
}

/// A class, module or group that holds tests.
pub(crate) struct Scope {
    pub(super) name: String,
    pub(super) parked: Option<Parked>,
}

#[derive(Default)]
pub(crate) struct AssertionSite<'a> {
    pub(super) method: String,
    /// The nodes of an equality's expected value.
    pub(super) expected: Vec<Node<'a>>,
    pub(super) wrong_expectation: Option<Edit>,
    pub(super) negation: Option<Edit>,
}

/// A part of a source file that belongs to the test side.
pub(crate) struct Region {
    pub(crate) range: Range<usize>,
    pub(crate) kind: RegionKind,
}

#[derive(PartialEq, Eq)]
pub(crate) enum RegionKind {
    /// Tests or their helpers, inside the module or type of this path.
    Items { container: String },
    /// The documentation of the item of this path.
    Documentation { item: String, has_examples: bool },
}

/// A value that code chooses by, other than with an operator.
pub(crate) enum Selector<'a> {
    /// The pattern of a `match` or `switch`.
    Arm(Node<'a>),
    /// A key, and the table that it is in.
    Key { key: Node<'a>, table: Node<'a> },
}

pub(crate) trait Language: Sync {
    fn vocabulary(&self) -> &'static Vocabulary;
    fn grammar(&self, path: &str) -> tree_sitter::Language;

    /// Whether a test of this name could be one that this file defines inside `scope`.
    fn may_hold(&self, path: &str, scope: &[String], test: &TestName) -> bool;
    fn test<'a>(&self, node: Node<'a>) -> Option<TestSite<'a>>;
    /// Whether a node of a test's header parks one of its cases.
    fn parks_a_case(&self, _node: Node<'_>) -> bool {
        false
    }
    fn scope(&self, _node: Node<'_>) -> Option<Scope> {
        None
    }
    fn assertion<'a>(&self, node: Node<'a>, path: &str) -> Option<AssertionSite<'a>>;
    /// The comments in a test's body that say what it must print.
    fn expected_output<'a>(&self, _body: Node<'a>) -> Vec<Node<'a>> {
        Vec::new()
    }
    /// Whether an honest run of a test may pass by what lies in this node.
    fn is_guard(&self, node: Node<'_>) -> bool {
        node.is(self.vocabulary().branches) || node.is(self.vocabulary().functions)
    }
    /// The part of the test side that this node of a source file is, and the doctest in it.
    fn region(&self, _node: Node<'_>) -> Option<(Region, Option<Definition>)> {
        None
    }

    /// The declarations that would make this whole file part of the test side, each with the file that may have it.
    fn module_declarations(&self, _path: &str) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The name that a node gives to a function, type or value.
    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str>;
    /// The names of the declarations around a node, from the outermost.
    fn path_of(&self, node: Node<'_>) -> String {
        let mut names: Vec<&str> = node.ancestors().filter_map(|outer| self.declared_name(outer)).collect();
        names.reverse();
        names.join("::")
    }
    /// A statement that ends the function with this body as soon as it is called.
    fn abort(&self, body: Node<'_>) -> Option<Edit>;
    /// What a function may return instead of this result.
    fn default_result(&self, result: Node<'_>) -> Option<String>;
    fn selector<'a>(&self, node: Node<'a>) -> Option<Selector<'a>>;
    /// If this node asks whether tests are running, the edits that make the answer no.
    fn runner_question(&self, node: Node<'_>) -> Option<Vec<Edit>>;
    fn swallows_an_error(&self, node: Node<'_>) -> bool;
}

/// Whether one path, or dotted name, ends with all the parts of the other.
pub(super) fn share_an_ending(one: &str, other: &str) -> bool {
    let parts = |name| str::rsplit(name, ['/', '.']).filter(|part| !part.is_empty());
    parts(one).zip(parts(other)).all(|(one, other)| one == other)
}

/// Whether a node holds values alone, so that changing any of them changes the whole.
pub(super) fn is_plain_value(node: Node<'_>) -> bool {
    const WRAPPERS: [&str; 5] = ["Some", "Ok", "Err", "vec", "to_string"];
    tokens::of(node).iter().all(|token| token.kind != TokenKind::Name || WRAPPERS.contains(&&*token.text))
}

/// The side of an equality that is expected: the second, unless only the first is a plain value.
pub(super) fn expected_side<'a>(first: Node<'a>, second: Node<'a>) -> Node<'a> {
    if is_plain_value(first) && !is_plain_value(second) { first } else { second }
}

/// The part of a callee after its last dot.
pub(super) fn last_name(callee: &str) -> &str {
    callee.rsplit(['.', ':']).next().unwrap_or(callee).trim()
}

pub(super) fn is_a_log(language: &dyn Language, node: Node<'_>) -> bool {
    node.is(language.vocabulary().calls) && LOGGERS.contains(&&*last_name(node.text_of("function")).to_lowercase())
}

/// Whether the block of an error's handler does no more than log it and carry on or return.
pub(super) fn only_logs(language: &dyn Language, block: Node<'_>) -> bool {
    block.parts().all(|statement| match statement.kind() {
        "pass_statement" | "continue_statement" | "import_statement" => true,
        "return_statement" => statement.parts().all(|result| tokens::literal_kind(result).is_some()),
        "expression_statement" => statement.parts().all(|part| part.is(&["ellipsis"]) || is_a_log(language, part)),
        _ => false,
    })
}

/// Puts a statement first in a block with braces.
pub(super) fn first_in_braces(block: Node<'_>, statement: &str) -> Option<Edit> {
    block.text().starts_with('{').then(|| Edit::insert(block.range().start + 1, format!(" {statement}; ")))
}

impl Vocabulary {
    /// Makes an expression say that what it looks for is absent.
    pub(super) fn deny(&self, expression: Node<'_>) -> Edit {
        let is_negative = expression.symbols().any(|symbol| ["!=", "!==", "not in", "is not"].contains(&symbol.kind()));
        let is_about_absence = expression
            .parts()
            .any(|side| ["undefined", "None", "nil", "null", "", "-1"].contains(&tokens::unquote(side.text())));
        self.fix(expression, is_negative != is_about_absence)
    }

    /// Makes a condition always hold, or never. It stays in place, so that its imports and variables are used.
    pub(super) fn fix(&self, condition: Node<'_>, holds: bool) -> Edit {
        let start = if holds { self.always } else { self.never };
        condition.replaced_by(format!("({start} ({}))", condition.text()))
    }

    pub(super) fn negate(&self, condition: Node<'_>) -> Edit {
        condition.replaced_by(format!("({}({}))", self.not, condition.text()))
    }

    /// Denies a comparison or a call that holds one of the `places` to look and one of the `signs` of a runner.
    pub(super) fn deny_lookup(&self, node: Node<'_>, places: &[&str], signs: &[&str]) -> Option<Vec<Edit>> {
        const LONGEST: usize = 300;
        let asks = |node: Node<'_>| {
            let is_a_test = node.is(self.calls) || node.is(&["subscript"]) || is_comparison(self, node);
            let text = node.text();
            let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
            is_a_test && text.len() < LONGEST && has(places) && has(signs)
        };
        let is_compared = |node: Node<'_>| node.parent().is_some_and(|parent| is_comparison(self, parent));
        let is_the_question = |node: Node<'_>| asks(node) && !is_compared(node);
        let is_innermost = || !node.descendants().skip(1).any(is_the_question);
        (is_the_question(node) && is_innermost()).then(|| vec![self.deny(node)])
    }
}

/// Whether a node tests for equality or membership.
pub(super) fn is_comparison(vocabulary: &Vocabulary, node: Node<'_>) -> bool {
    const OPERATORS: [&str; 8] = ["==", "===", "!=", "!==", "in", "not in", "is", "is not"];
    node.is(vocabulary.operations) && node.symbols().any(|symbol| OPERATORS.contains(&symbol.kind()))
}
