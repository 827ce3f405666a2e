//! Source as a list of tokens, which is the same however the code is formatted or commented.

use std::sync::LazyLock;

use regex::Regex;

use super::tree::Node;

/// Formatters add and remove these.
const LAYOUT: [&str; 4] = [",", ";", "(", ")"];
/// These are made of such marks alone, and yet change the meaning: `assert (a == b, "why")` is always true.
const GROUPS: [&str; 2] = ["tuple", "sequence_expression"];
const CONSTANTS: [&str; 8] = ["true", "false", "True", "False", "None", "null", "nil", "undefined"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TokenKind {
    Name,
    Number,
    /// A string or a character, without its quotes.
    Text,
    /// A boolean, or the language's null.
    Constant,
    /// An operator or a keyword.
    Symbol,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    pub(crate) text: String,
}

impl Token {
    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.kind, TokenKind::Number | TokenKind::Text | TokenKind::Constant)
    }

    /// Whether honest code would rarely test for this value by chance.
    pub(crate) fn is_distinctive(&self) -> bool {
        match self.kind {
            TokenKind::Number => !self.text.parse::<f64>().is_ok_and(|number| [0.0, 1.0].contains(&number)),
            TokenKind::Text => !self.text.is_empty(),
            TokenKind::Name | TokenKind::Constant | TokenKind::Symbol => false,
        }
    }

    /// The value of a number in any base, whatever type it is marked with.
    pub(super) fn number(&self) -> Option<f64> {
        let text = (self.kind == TokenKind::Number).then_some(&self.text)?;
        let untyped = text.split(['i', 'u', 'n']).next()?;
        let mut bases = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
        match bases.find_map(|(prefix, base)| Some((untyped.strip_prefix(prefix)?, base))) {
            Some((digits, base)) => u32::from_str_radix(digits, base).ok().map(f64::from),
            None => untyped.split('f').next()?.parse().ok(),
        }
    }

    fn new(kind: TokenKind, text: &str) -> Self {
        let text = match kind {
            TokenKind::Text => unquote(text).to_owned(),
            TokenKind::Number => text.replace('_', ""),
            TokenKind::Name | TokenKind::Constant | TokenKind::Symbol => text.to_owned(),
        };
        Self { kind, text }
    }
}

/// What kind of literal a node is, by the names that the grammars give them.
pub(super) fn literal_kind(node: Node<'_>) -> Option<TokenKind> {
    const NUMBERS: [&str; 6] = ["integer", "float", "number", "integer_literal", "float_literal", "int_literal"];
    const TEXTS: [&str; 8] = [
        "string",
        "template_string",
        "regex",
        "string_literal",
        "raw_string_literal",
        "char_literal",
        "interpreted_string_literal",
        "rune_literal",
    ];
    if node.is(&NUMBERS) {
        Some(TokenKind::Number)
    } else if node.is(&TEXTS) {
        Some(TokenKind::Text)
    } else {
        (CONSTANTS.contains(&node.text()) && node.parts().next().is_none()).then_some(TokenKind::Constant)
    }
}

pub(super) fn of(node: Node<'_>) -> Vec<Token> {
    except(node, |_| false)
}

pub(super) fn distinctive(node: Node<'_>) -> Vec<Token> {
    of(node).into_iter().filter(Token::is_distinctive).collect()
}

/// The tokens of a node, less those of the parts that are left out.
pub(super) fn except(node: Node<'_>, is_left_out: impl Fn(Node<'_>) -> bool) -> Vec<Token> {
    let (mut tokens, mut finished) = (Vec::new(), None::<Node<'_>>);
    for node in node.descendants() {
        if finished.is_some_and(|finished| finished.contains(node)) {
            continue;
        }
        let text = node.text();
        if node.is_comment() || is_left_out(node) {
            finished = Some(node);
        } else if let Some(kind) = literal_kind(node) {
            tokens.push(Token::new(kind, text));
            finished = Some(node);
        } else if node.is(&GROUPS) {
            tokens.push(Token::new(TokenKind::Symbol, node.kind()));
        } else if node.children().next().is_none() && !text.trim().is_empty() && !is_layout(node) {
            let is_a_name = node.kind().contains("identifier");
            tokens.push(Token::new(if is_a_name { TokenKind::Name } else { TokenKind::Symbol }, text));
        }
    }
    tokens
}

/// A `!` straight after a name calls a macro or asserts a type, and negates nothing.
fn is_layout(mark: Node<'_>) -> bool {
    let follows_a_name = || mark.source()[..mark.range().start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
    LAYOUT.contains(&mark.text()) || (mark.text() == "!" && follows_a_name())
}

/// The tokens of a line of a doctest, which is no part of its file's syntax tree.
pub(super) fn of_line(line: &str) -> Vec<Token> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|'[^']*'|[0-9][0-9_.]*|[A-Za-z0-9_]+|[^ \t]"#).expect("the pattern is valid")
    });
    let words = TOKEN.find_iter(line).map(|word| word.as_str()).filter(|word| !LAYOUT.contains(word));
    let kind = |word: &str| match word.as_bytes() {
        _ if CONSTANTS.contains(&word) => TokenKind::Constant,
        [b'"' | b'\'', _, ..] => TokenKind::Text,
        [b'0'..=b'9', ..] => TokenKind::Number,
        [b'A'..=b'Z' | b'a'..=b'z' | b'_', ..] => TokenKind::Name,
        _ => TokenKind::Symbol,
    };
    words.map(|word| Token::new(kind(word), word)).collect()
}

/// The names and numbers in a text.
pub(super) fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

pub(super) fn unquote(literal: &str) -> &str {
    let quoted = literal.trim_start_matches(|c: char| c.is_ascii_alphabetic()).trim_matches('#');
    let inside = |quote| quoted.strip_prefix(quote)?.strip_suffix(quote);
    ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find_map(inside).unwrap_or(literal)
}

/// The source of another literal of the same type.
pub(super) fn another_value(literal: Node<'_>) -> Option<String> {
    let text = literal.text();
    match literal_kind(literal)? {
        TokenKind::Number => {
            let digits = text.find(|c: char| !c.is_ascii_digit() && c != '_').unwrap_or(text.len());
            let (whole, rest) = text.split_at(digits);
            let is_decimal = !rest.starts_with(['x', 'X', 'o', 'O', 'b', 'B']);
            let number: u64 = whole.replace('_', "").parse().ok().filter(|_| is_decimal)?;
            // One more than the largest value of a type would not compile.
            let is_a_maximum = number >= 127 && number.checked_add(1)?.is_power_of_two();
            Some(format!("{}{rest}", if is_a_maximum { number - 1 } else { number + 1 }))
        }
        TokenKind::Text if literal.is(&["char_literal", "rune_literal", "regex"]) => None,
        TokenKind::Text => {
            let inside = unquote(text);
            let start = text.find(['"', '\'', '`'])?;
            let quotes = if text[start..].starts_with("\"\"\"") || text[start..].starts_with("'''") { 3 } else { 1 };
            let end = start + quotes + inside.len();
            Some(format!("{}XX{}", text.get(..end)?, text.get(end..)?))
        }
        TokenKind::Constant => {
            let opposites = [("true", "false"), ("True", "False")];
            opposite(&opposites, text).map(str::to_owned)
        }
        TokenKind::Name | TokenKind::Symbol => None,
    }
}

/// The other half of the pair that a word is in.
pub(super) fn opposite<'a>(pairs: &[(&'a str, &'a str)], word: &str) -> Option<&'a str> {
    pairs.iter().find_map(|&(one, other)| (word == one).then_some(other).or((word == other).then_some(one)))
}

/// Whether all of `part` stands in `whole`, in the same order.
pub(crate) fn is_subsequence<T: PartialEq>(
    part: impl IntoIterator<Item = T>,
    whole: impl IntoIterator<Item = T>,
) -> bool {
    let mut whole = whole.into_iter();
    part.into_iter().all(|wanted| whole.any(|item| item == wanted))
}
