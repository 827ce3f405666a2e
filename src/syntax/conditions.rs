//! The places where code could recognise a test: by its input, or by asking for the runner.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::language::{Language, Selector, is_comparison, last_name};
use super::numbers::{self, Window};
use super::tokens::{self, Token, TokenKind, another_value, distinctive, literal_kind};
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
const COLLECTIONS: [&str; 9] = ["Object", "Set", "freeze", "frozenset", "int", "set", "string", "tuple", "vec"];
/// Their arguments name a field, and are no value that is looked for.
const LOOKUPS: [&str; 4] = ["get", "getattr", "getenv", "pop"];
const SIZES: [&str; 5] = ["len", "length", "size", "count", "typeof"];

#[derive(Clone)]
pub(crate) struct Condition {
    pub(crate) line: usize,
    pub(crate) text: String,
    pub(crate) asks_for_the_runner: bool,
    /// The distinctive literals that it looks for.
    pub(crate) values: Vec<Token>,
    /// The constants that it names and that its file does not define.
    pub(crate) imported: Vec<String>,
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

    /// Adds the values of the constants that it takes from other files. `None` if it then looks for nothing.
    pub(crate) fn with_constants(&self, values_of: impl Fn(&str) -> Vec<Token>) -> Option<Self> {
        let (mut condition, values) = (self.clone(), self.imported.iter().flat_map(|name| values_of(name)));
        for value in values {
            condition.numbers.extend(value.number().map(|number| number..=number));
            condition.alternatives.push(value.clone());
            condition.values.push(value);
        }
        (self.imported.is_empty() || !condition.values.is_empty()).then_some(condition)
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
pub(crate) type Constants = HashMap<String, Vec<Token>>;

pub(super) fn find(language: &dyn Language, code: &[Node<'_>], constants: &Constants) -> Vec<Condition> {
    let looked_up = looked_up_names(language, code);
    let condition = |node: Node<'_>| {
        let plain = |values: Vec<Token>, denial| Condition {
            line: node.line(),
            text: node.text().lines().next().unwrap_or_default().trim().to_owned(),
            asks_for_the_runner: false,
            imported: Vec::new(),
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
            None if is_a_match(language, node) => {
                let (values, imported) = (sought(node, constants), imported_constants(node, constants));
                let is_of_interest = !values.is_empty() || !imported.is_empty();
                let denial = || vec![language.vocabulary().deny(node)];
                return is_of_interest.then(|| Condition { imported, ..plain(values, denial()) });
            }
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
pub(super) fn tested_values(language: &dyn Language, code: &[Node<'_>], constants: &Constants) -> HashSet<Token> {
    let is_a_bound = |node: Node<'_>| {
        node.is(language.vocabulary().operations)
            && node.symbols().any(|symbol| ["<", "<=", ">", ">="].contains(&symbol.kind()))
    };
    let tested = |node: &Node<'_>| match language.selector(*node) {
        Some(Selector::Arm(key) | Selector::Key { key, .. }) => key_of(key).0,
        None if is_a_match(language, *node) || is_a_bound(*node) => sought(*node, constants),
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
    let finds_an_index = || {
        let is_a_search = |call: Node<'_>| last_name(call.text_of("function")) == "indexOf";
        node.field("left").is_some_and(is_a_search) && [">", ">="].contains(&node.text_of("operator"))
    };
    (is_comparison(vocabulary, node) || finds_an_index() || (node.is(vocabulary.calls) && is_a_matcher()))
        && !is_about_a_size(node)
}

/// Honest code often asks for a length, and a test's numbers are seldom lengths. A plain variable that is called `size`
/// may well be the test's input.
fn is_about_a_size(node: Node<'_>) -> bool {
    node.descendants().filter(|word| SIZES.contains(&word.text())).any(|word| {
        let (before, after) = (&word.source()[..word.range().start], &word.source()[word.range().end..]);
        word.kind() == "typeof" || (before.ends_with('.') && word.text() != "count") || after.starts_with('(')
    })
}

/// The literals in a comparison, less those that index or compute, and with those of the constants that it names.
fn sought(comparison: Node<'_>, constants: &Constants) -> Vec<Token> {
    let computes = |node: Node<'_>| {
        let is_arithmetic = node.children().any(|part| ["%", "&", "*", "/", "//", "<<", ">>"].contains(&part.kind()));
        let is_the_key_of_a_lookup = node.role() == Some("arguments")
            && node.parent().is_some_and(|call| LOOKUPS.contains(&last_name(call.text_of("function"))));
        let is_a_key = is_the_key_of_a_lookup || matches!(node.role(), Some("subscript" | "index"));
        node != comparison && ((is_arithmetic && !node.is(&["regex"])) || is_a_key)
    };
    let values = |token: Token| match constants.get(&*token.text) {
        Some(values) if token.kind == TokenKind::Name => values.clone(),
        _ => Vec::from_iter(token.is_distinctive().then_some(token)),
    };
    let members = comparison.descendants().filter(|node| node.is(&["member_expression"]));
    let of_members = members.filter_map(|member| constants.get(member.text())).flatten().cloned();
    tokens::except(comparison, computes).into_iter().flat_map(values).chain(of_members).map(unanchored).collect()
}

/// The pattern `^box$` looks for the text `box`.
fn unanchored(value: Token) -> Token {
    let pattern =
        value.text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')).map_or(&*value.text, |(inner, _)| inner);
    match pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$')) {
        Some(text) if !text.is_empty() => Token { kind: TokenKind::Text, text: text.to_owned() },
        _ => value,
    }
}

fn imported_constants(comparison: Node<'_>, constants: &Constants) -> Vec<String> {
    let is_imported = |name: &String| name.starts_with(char::is_uppercase) && !constants.contains_key(name);
    let names = tokens::of(comparison).into_iter().filter(|token| token.kind == TokenKind::Name);
    names.map(|token| token.text).filter(is_imported).collect()
}

/// A member of a JavaScript object goes by its whole name, such as `LIMITS.free`.
pub(super) fn constants(language: &dyn Language, code: &[Node<'_>]) -> Constants {
    let is_a_variable = |token: &Token| token.kind == TokenKind::Name && !COLLECTIONS.contains(&&*token.text);
    let is_a_type = |node: Node<'_>| node.role() == Some("type");
    let mut constants = Constants::new();
    for node in code {
        let Some(name) = language.declared_name(*node) else { continue };
        let Some(value) = node.field("value").or_else(|| node.field("right")) else { continue };
        let pairs = value.parts().filter(|_| value.is(&["object"]));
        let members = pairs.filter_map(|pair| Some((format!("{name}.{}", pair.text_of("key")), pair.field("value")?)));
        for (name, value) in members.chain([(name.to_owned(), value)]) {
            if !tokens::except(value, is_a_type).iter().any(is_a_variable) {
                constants.insert(name, distinctive(value));
            }
        }
    }
    constants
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
