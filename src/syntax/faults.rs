//! Small edits that make code wrong, for tests to notice.

use super::language::{Language, is_a_log};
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
    /// A negated condition. Any test that reaches it notices, so it cannot tell two tests apart.
    Coarse,
    /// Another operator, constant or result.
    Ordinary,
    /// A fixed condition, a skipped call or another text. It tells tests apart, but may well do no harm.
    Fine,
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
    let mut faults: Vec<Fault> = values.into_iter().flatten().map(|edit| fault(FaultKind::Ordinary, edit)).collect();
    if let Some(condition) = condition_of(language, node) {
        let vocabulary = language.vocabulary();
        faults.push(fault(FaultKind::Coarse, vocabulary.negate(condition)));
        faults.extend([false, true].map(|holds| fault(FaultKind::Fine, vocabulary.fix(condition, holds))));
    }
    if node.is(language.vocabulary().calls) && !is_a_log(language, node) {
        faults.extend(skipped_call(language, node).map(|edit| fault(FaultKind::Fine, edit)));
    }
    faults.extend(other_text(language, node).map(|edit| fault(FaultKind::Fine, edit)));
    if faults.is_empty() || node.ancestors().any(|outer| is_inert(language, outer)) { Vec::new() } else { faults }
}

fn is_inert(language: &dyn Language, node: Node<'_>) -> bool {
    node.is(language.vocabulary().inert) || node.is(language.vocabulary().imports) || is_a_log(language, node)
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
    let is_a_constant = whole_literal_kind(node)? != TokenKind::Text || is_a_result_or_an_operand(language, node);
    is_a_constant.then(|| Some(node.replaced_by(another_value(node)?)))?
}

/// Changes a pattern, an argument or an entry of a table. The names of fields, and documentation, are left alone.
fn other_text(language: &dyn Language, node: Node<'_>) -> Option<Edit> {
    let is_a_name = || matches!(node.role(), Some("subscript" | "index" | "key" | "tag"));
    let stands_alone = || node.parent().is_some_and(|parent| parent.is(&["expression_statement"]));
    if whole_literal_kind(node)? != TokenKind::Text
        || is_a_name()
        || stands_alone()
        || is_a_result_or_an_operand(language, node)
    {
        return None;
    }
    match node.field("pattern") {
        Some(pattern) => Some(node.replaced_by(format!("/XX(?:{})/{}", pattern.text(), node.text_of("flags")))),
        None => Some(node.replaced_by(another_value(node)?)),
    }
}

fn whole_literal_kind(node: Node<'_>) -> Option<TokenKind> {
    literal_kind(node).filter(|_| node.parent().is_some_and(|parent| literal_kind(parent).is_none()))
}

fn is_a_result_or_an_operand(language: &dyn Language, node: Node<'_>) -> bool {
    let statement = node.ancestors().find(|outer| !outer.is(&["expression_list"]));
    statement.is_some_and(|outer| outer.is(language.vocabulary().returns) || outer.is(language.vocabulary().operations))
}

fn condition_of<'a>(language: &dyn Language, node: Node<'a>) -> Option<Node<'a>> {
    let is_a_choice = node.is(language.vocabulary().branches) && !node.kind().contains("while");
    node.field("condition").filter(|condition| is_a_choice && !condition.kind().starts_with("let_"))
}

fn lost_result(language: &dyn Language, node: Node<'_>) -> Option<Edit> {
    let result = match node.kind() {
        "arrow_function" => node.field("body").filter(|body| !body.is(&["statement_block"]))?,
        "function_item" if node.field("return_type").is_some() => {
            node.field("body")?.parts().last().filter(|last| !last.text().ends_with(';'))?
        }
        _ => node.parts().next().filter(|_| node.is(language.vocabulary().returns))?,
    };
    // Go has a list of results, even of one.
    let is_in_a_list =
        result.is(&["expression_list"]) && result.ancestors().any(|outer| outer.field("result").is_some());
    let result = if is_in_a_list { result.parts().next()? } else { result };
    let is_worked_out = literal_kind(result).is_none() && result.text() != "Ok(())";
    Some(result.replaced_by(language.default_result(result).filter(|_| is_worked_out)?))
}

/// Leaves out one step of a chain such as `text.strip().lower()`, or of nested calls such as `lower(trim(text))`.
fn skipped_call(language: &dyn Language, call: Node<'_>) -> Option<Edit> {
    let calls = language.vocabulary().calls;
    let (callee, first_argument) = (call.field("function")?, call.field("arguments")?.parts().next());
    let receiver = callee.field("object").or_else(|| callee.field("value"));
    let is_a_parameter = |name: &Node<'_>| {
        let lists = call.ancestors().filter_map(|outer| outer.field("parameters"));
        name.text() != "self" && lists.flat_map(Node::descendants).any(|word| word.text() == name.text())
    };
    let is_an_input = |part: &Node<'_>| {
        part.is(calls) || part.kind().starts_with("subscript") || (part.is(&["identifier"]) && is_a_parameter(part))
    };
    let input = receiver.filter(is_an_input).or(first_argument.filter(is_an_input))?;
    Some(call.replaced_by(input.text()))
}
