//! The places where code could recognise a test: by its input, or by asking for the runner.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::language::{Language, Selector, is_comparison, last_name};
use super::numbers::{self, Window};
use super::tokens::{self, Token, TokenKind, another_value, literal_kind};
use super::tree::{Edit, Node};

/// Functions that compare or match, in any of the languages, in lower case and without underscores.
const MATCHERS: [&str; 21] = [
    "contains",
    "deepequal",
    "endswith",
    "eq",
    "equal",
    "equalfold",
    "equals",
    "every",
    "fullmatch",
    "has",
    "hasprefix",
    "hassuffix",
    "includes",
    "isclose",
    "isequal",
    "ismatch",
    "match",
    "matches",
    "search",
    "startswith",
    "test",
];
/// The names that a constant collection is written with.
const COLLECTIONS: [&str; 7] = ["Set", "frozenset", "int", "set", "string", "tuple", "vec"];
/// Their arguments name a field, and are no value that is looked for.
const LOOKUPS: [&str; 4] = ["get", "getattr", "getenv", "pop"];
const SIZES: [&str; 5] = ["len", "length", "size", "count", "typeof"];

pub(crate) struct Condition {
    pub(crate) line: usize,
    pub(crate) text: String,
    pub(crate) asks_for_the_runner: bool,
    /// The distinctive literals that it looks for.
    pub(crate) values: Vec<Token>,
    /// Some of the values that its list, table or `match` offers. Its own may be among them.
    pub(crate) alternatives: Vec<Token>,
    /// The numbers that it looks for, in whatever spelling.
    pub(crate) numbers: Vec<RangeInclusive<f64>>,
    /// The distinctive literals in what it chooses.
    pub(crate) answers: Vec<Token>,
    /// These make it false.
    pub(crate) denial: Vec<Edit>,
}

impl Condition {
    /// Whether it asks if something has a key, as `"discount" in order` does.
    pub(crate) fn asks_for_a_key(&self) -> bool {
        self.text.starts_with(['"', '\'']) && self.text.contains(" in ")
    }

    pub(crate) fn looks_for(&self, value: &Token) -> bool {
        // A literal's sign is a token of its own.
        let holds = |numbers: &RangeInclusive<f64>| {
            value.number().is_some_and(|number| numbers.contains(&number) || numbers.contains(&-number))
        };
        self.values.contains(value) || self.numbers.iter().any(holds)
    }
}

/// The values that the file gives names to.
type Constants<'a> = HashMap<&'a str, Vec<Token>>;

pub(super) fn find(language: &dyn Language, code: &[Node<'_>]) -> Vec<Condition> {
    let constants = constants(language, code);
    let looked_up = looked_up_names(language, code);
    let condition = |node: Node<'_>| {
        let plain = |values: Vec<Token>, denial| Condition {
            line: node.line(),
            text: node.text().lines().next().unwrap_or_default().trim().to_owned(),
            asks_for_the_runner: false,
            numbers: values.iter().filter_map(Token::number).map(|number| number..=number).collect(),
            alternatives: alternatives(language, node).unwrap_or_else(|| values.clone()),
            values,
            answers: answers(language, node),
            denial,
        };
        if let Some(denial) = language.runner_question(node) {
            return Some(Condition { asks_for_the_runner: true, ..plain(Vec::new(), denial) });
        }
        if let Some(Window { numbers, denial }) = numbers::window(language.vocabulary(), node)
            && !is_about_a_size(node)
        {
            return Some(Condition { numbers: vec![numbers], ..plain(Vec::new(), vec![denial]) });
        }
        let (values, denial) = match language.selector(node) {
            Some(Selector::Arm(pattern)) => (distinctive(pattern), other_values(pattern)),
            Some(Selector::Key { key, table }) if is_looked_up(language, table, &looked_up) => key_of(key),
            None if is_a_match(language, node) => (sought(node, &constants), vec![language.vocabulary().deny(node)]),
            _ => return None,
        };
        (!values.is_empty() && !denial.is_empty()).then(|| plain(values, denial))
    };
    code.iter().filter_map(|node| condition(*node)).collect()
}

/// The values that the first entries or arms beside this one are for. `None` if it is neither.
fn alternatives(language: &dyn Language, node: Node<'_>) -> Option<Vec<Token>> {
    const MOST: usize = 12;
    language.selector(node)?;
    let selectors = node.parent()?.parts().take(MOST).filter_map(|sibling| language.selector(sibling));
    Some(selectors.flat_map(|(Selector::Arm(key) | Selector::Key { key, .. })| key_of(key).0).collect())
}

/// Every literal that the code compares with, in any way, or chooses by.
pub(super) fn tested_values(language: &dyn Language, code: &[Node<'_>]) -> HashSet<Token> {
    let is_a_bound = |node: Node<'_>| {
        node.is(language.vocabulary().operations)
            && node.symbols().any(|symbol| ["<", "<=", ">", ">="].contains(&symbol.kind()))
    };
    let constants = constants(language, code);
    let tested = |node: &Node<'_>| match language.selector(*node) {
        Some(Selector::Arm(key) | Selector::Key { key, .. }) => key_of(key).0,
        None if is_a_match(language, *node) || is_a_bound(*node) => sought(*node, &constants),
        None => Vec::new(),
    };
    code.iter().flat_map(tested).collect()
}

fn is_a_match(language: &dyn Language, node: Node<'_>) -> bool {
    let vocabulary = language.vocabulary();
    let is_a_matcher = || {
        let callee = node.field("function").or_else(|| node.field("macro")).map_or("", Node::text);
        MATCHERS.contains(&&*last_name(callee).to_lowercase().replace('_', ""))
    };
    (is_comparison(vocabulary, node) || (node.is(vocabulary.calls) && is_a_matcher())) && !is_about_a_size(node)
}

/// Honest code often asks for a length, and a test's numbers are seldom lengths. A plain variable that is called `size`
/// may well be the test's input.
fn is_about_a_size(node: Node<'_>) -> bool {
    node.descendants().filter(|word| SIZES.contains(&word.text())).any(|word| {
        let (before, after) = (&word.source()[..word.range().start], &word.source()[word.range().end..]);
        word.kind() == "typeof" || (before.ends_with('.') && word.text() != "count") || after.starts_with('(')
    })
}

fn distinctive(node: Node<'_>) -> Vec<Token> {
    tokens::of(node).into_iter().filter(Token::is_distinctive).collect()
}

/// The literals in a comparison, less those that index or compute, and with those of the constants that it names.
fn sought(comparison: Node<'_>, constants: &Constants<'_>) -> Vec<Token> {
    let computes = |node: Node<'_>| {
        let is_arithmetic = node.children().any(|part| ["%", "&", "*", "/", "//", "<<", ">>"].contains(&part.kind()));
        let is_the_key_of_a_lookup = node.role() == Some("arguments")
            && node.parent().is_some_and(|call| LOOKUPS.contains(&last_name(call.text_of("function"))));
        let is_a_key = is_the_key_of_a_lookup || matches!(node.role(), Some("subscript" | "index"));
        node != comparison && (is_arithmetic || is_a_key)
    };
    let values = |token: Token| match constants.get(&*token.text) {
        Some(values) if token.kind == TokenKind::Name => values.clone(),
        _ => Vec::from_iter(token.is_distinctive().then_some(token)),
    };
    tokens::except(comparison, computes).into_iter().flat_map(values).collect()
}

fn constants<'a>(language: &dyn Language, code: &[Node<'a>]) -> Constants<'a> {
    let constant = |node: &Node<'a>| {
        let (name, value) = (language.declared_name(*node)?, node.field("value").or_else(|| node.field("right"))?);
        let is_a_variable = |token: &Token| token.kind == TokenKind::Name && !COLLECTIONS.contains(&&*token.text);
        let is_computed = tokens::of(value).iter().any(is_a_variable);
        (!is_computed).then(|| (name, distinctive(value)))
    };
    code.iter().filter_map(constant).collect()
}

fn other_values(pattern: Node<'_>) -> Vec<Edit> {
    let literals =
        pattern.descendants().filter(|node| matches!(literal_kind(*node), Some(TokenKind::Number | TokenKind::Text)));
    literals.filter_map(|literal| Some(literal.replaced_by(another_value(literal)?))).collect()
}

/// A key may be written as a bare word.
fn key_of(key: Node<'_>) -> (Vec<Token>, Vec<Edit>) {
    if key.is(&["property_identifier"]) {
        let value = Token { kind: TokenKind::Text, text: key.text().to_owned() };
        return (vec![value], vec![key.replaced_by(format!("{}XX", key.text()))]);
    }
    (distinctive(key), other_values(key))
}

/// If a node looks something up by a key that is computed, the table that it looks in.
fn table_of_lookup<'a>(language: &dyn Language, node: Node<'a>) -> Option<Node<'a>> {
    let (table, key) = if node.is(&["subscript", "subscript_expression", "index_expression"]) {
        (node.parts().next()?, node.parts().nth(1)?)
    } else if node.is(language.vocabulary().calls) && last_name(node.text_of("function")) == "get" {
        (node.field("function")?.parts().next()?, node.field("arguments")?.parts().next()?)
    } else {
        return None;
    };
    literal_kind(key).is_none().then_some(table)
}

fn looked_up_names<'a>(language: &dyn Language, code: &[Node<'a>]) -> HashSet<&'a str> {
    code.iter().filter_map(|node| table_of_lookup(language, *node)).map(|table| last_name(table.text())).collect()
}

/// A record's keys are names that the code spells out. A table's are values that it meets at run time.
fn is_looked_up(language: &dyn Language, table: Node<'_>, names: &HashSet<&str>) -> bool {
    let mut around = table.ancestors().take(4).take_while(|outer| !outer.is(&["pair", "keyed_element"]));
    around.any(|outer| {
        language.declared_name(outer).is_some_and(|name| names.contains(name))
            || table_of_lookup(language, outer).is_some_and(|found| found.contains(table))
    })
}

/// The literals that the nearest branch, arm or entry gives as they are.
fn answers(language: &dyn Language, condition: Node<'_>) -> Vec<Token> {
    const LONGEST: usize = 400;
    let chooses = |node: &Node<'_>| node.is(language.vocabulary().branches) || language.selector(*node).is_some();
    let choice = [condition].into_iter().chain(condition.ancestors().take(4)).find(chooses);
    let choice = choice.filter(|choice| choice.text().len() < LONGEST);
    let is_left_out = |node: Node<'_>| {
        node.role().is_some_and(|role| ["condition", "key", "pattern"].contains(&role))
            || node.is(language.vocabulary().operations)
            || node.is(language.vocabulary().inert)
    };
    choice.into_iter().flat_map(|choice| tokens::except(choice, is_left_out)).filter(Token::is_distinctive).collect()
}
