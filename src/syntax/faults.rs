//! Small edits that make code wrong, for tests to notice.

use super::language::{Language, last_name};
use super::tokens::{TokenKind, another_value, literal_kind, opposite};
use super::tree::{Edit, Node};

const SWAPS: [(&str, &str); 11] = [
    ("+", "-"),
    ("+=", "-="),
    ("*", "/"),
    ("<", "<="),
    (">", ">="),
    ("==", "!="),
    ("===", "!=="),
    ("&&", "||"),
    ("and", "or"),
    ("in", "not in"),
    ("is", "is not"),
];
const LOGGERS: [&str; 14] = [
    "debug",
    "error",
    "errorf",
    "exception",
    "fatalf",
    "info",
    "log",
    "panic",
    "print",
    "printf",
    "println",
    "trace",
    "warn",
    "warning",
];

#[derive(Clone)]
pub(crate) struct Fault {
    pub(crate) line: usize,
    /// The source that the edit replaces.
    pub(crate) original: String,
    pub(crate) edit: Edit,
    pub(crate) kind: FaultKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// Another operator, constant or result.
    Value,
    /// A test of either branch notices it.
    NegatedCondition,
    /// It always holds or never does, which only a test of the other branch notices.
    FixedCondition,
}

/// The faults that can be planted at this node itself.
pub(super) fn at(language: &dyn Language, node: Node<'_>) -> Vec<Fault> {
    let fault = |kind, edit: Edit| Fault {
        line: node.line() + node.source()[node.range().start..edit.range.start].matches('\n').count(),
        original: node.source()[edit.range.clone()].to_owned(),
        edit,
        kind,
    };
    let values = [swapped_operator(language, node), other_constant(language, node), lost_result(language, node)];
    let mut faults: Vec<Fault> = values.into_iter().flatten().map(|edit| fault(FaultKind::Value, edit)).collect();
    if let Some(condition) = condition_of(language, node) {
        let vocabulary = language.vocabulary();
        faults.push(fault(FaultKind::NegatedCondition, vocabulary.negate(condition)));
        faults.extend([false, true].map(|holds| fault(FaultKind::FixedCondition, vocabulary.fix(condition, holds))));
    }
    if faults.is_empty() || node.ancestors().any(|outer| is_inert(language, outer)) { Vec::new() } else { faults }
}

fn is_inert(language: &dyn Language, node: Node<'_>) -> bool {
    let logs = || LOGGERS.contains(&&*last_name(node.text_of("function")).to_lowercase());
    node.is(language.vocabulary().inert)
        || node.is(language.vocabulary().imports)
        || (node.is(language.vocabulary().calls) && logs())
}

fn swapped_operator(language: &dyn Language, node: Node<'_>) -> Option<Edit> {
    let operator = node.symbols().next().filter(|_| node.is(language.vocabulary().operations))?;
    let other = match operator.kind() {
        "//" | "%" => "*",
        // Python's `/` would also change the type.
        "*" => "+",
        kind => opposite(&SWAPS, kind)?,
    };
    Some(operator.replaced_by(other))
}

fn other_constant(language: &dyn Language, node: Node<'_>) -> Option<Edit> {
    let parent = node.parent().filter(|parent| literal_kind(*parent).is_none())?;
    // Most other strings are names and messages, whose spelling no test is about.
    let is_a_value = || {
        let statement = if parent.is(&["expression_list"]) { parent.parent().unwrap_or(parent) } else { parent };
        statement.is(language.vocabulary().returns) || statement.is(language.vocabulary().operations)
    };
    (literal_kind(node)? != TokenKind::Text || is_a_value()).then(|| Some(node.replaced_by(another_value(node)?)))?
}

fn condition_of<'a>(language: &dyn Language, node: Node<'a>) -> Option<Node<'a>> {
    let is_a_choice = node.is(language.vocabulary().branches) && !node.kind().contains("while");
    node.field("condition").filter(|condition| is_a_choice && !condition.kind().starts_with("let_"))
}

fn lost_result(language: &dyn Language, node: Node<'_>) -> Option<Edit> {
    let vocabulary = language.vocabulary();
    let is_the_last_expression =
        || node.is(vocabulary.functions) && node.field("return_type").is_some() && node.kind() == "function_item";
    let result = if node.is(vocabulary.returns) {
        node.parts().next()?
    } else {
        node.field("body")
            .filter(|_| is_the_last_expression())?
            .parts()
            .last()
            .filter(|last| !last.text().ends_with(';'))?
    };
    (literal_kind(result).is_none() && result.text() != "Ok(())").then_some(result.replaced_by(vocabulary.nothing?))
}
