//! Conditions that single out one number without spelling it, such as `5999 < x < 6001` or `x == 60 * 100`.

use std::ops::RangeInclusive;

use super::language::{Vocabulary, is_comparison, last_name};
use super::tokens::{self, TokenKind, literal_kind};
use super::tree::{Edit, Node};

/// A span from one value up to the next is how bins are written, unless it is this small a share of its values.
const WIDEST_HALF_OPEN_SHARE: f64 = 0.05;

/// The numbers that a condition singles out.
pub(super) struct Window {
    pub(super) numbers: RangeInclusive<f64>,
    /// Makes the condition treat them as it does all others.
    pub(super) denial: Edit,
}

/// One side of a window: `subject < limit`, or the like.
#[derive(Clone, Copy)]
struct Bound<'a> {
    subject: Node<'a>,
    limit: f64,
    is_upper: bool,
    is_strict: bool,
}

pub(super) fn window(vocabulary: &Vocabulary, node: Node<'_>) -> Option<Window> {
    if !node.is(vocabulary.operations) {
        return None;
    }
    if is_comparison(vocabulary, node) {
        return computed_value(node).map(|value| Window { numbers: value..=value, denial: vocabulary.deny(node) });
    }
    // `x < 6000 or x > 6000` is true outside its window.
    let is_inverted = has_symbol(node, &["or", "||"]);
    let joints = if is_inverted { ["or", "||"] } else { ["and", "&&"] };
    if node.parent().is_some_and(|parent| has_symbol(parent, &joints)) && has_symbol(node, &joints) {
        return None;
    }
    let bounds: Vec<Bound<'_>> = operands(node, &joints).into_iter().flat_map(bounds).collect();
    let bounds: Vec<Bound<'_>> = if is_inverted { bounds.into_iter().map(Bound::negated).collect() } else { bounds };
    let tolerance = || bounds.first().filter(|_| !has_symbol(node, &joints)).and_then(|bound| bound.tolerance());
    let numbers = between(&bounds).or_else(tolerance)?;
    Some(Window { numbers, denial: vocabulary.fix(node, is_inverted) })
}

/// The side of an equality that is worked out from numbers alone.
fn computed_value(equality: Node<'_>) -> Option<f64> {
    let values: Vec<(Node<'_>, f64)> = equality.parts().filter_map(|side| Some((side, value_of(side)?))).collect();
    let [(side, value)] = values[..] else { return None };
    let literals = tokens::of(side).into_iter().filter(|token| token.kind == TokenKind::Number);
    (literals.count() > 1).then_some(value)
}

/// What a pair of bounds on one subject lets through, if that holds one whole number at most.
fn between(bounds: &[Bound<'_>]) -> Option<RangeInclusive<f64>> {
    let window = |lower: &Bound<'_>, upper: &Bound<'_>| {
        let least = if lower.is_strict { lower.limit.next_up() } else { lower.limit };
        let most = if upper.is_strict { upper.limit.next_down() } else { upper.limit };
        let is_a_bin = lower.is_strict != upper.is_strict && most - least > most.abs() * WIDEST_HALF_OPEN_SHARE;
        let is_a_share = least >= -1.0 && most <= 1.0;
        (most.floor() <= least.ceil() && !is_a_bin && !is_a_share).then_some(least..=most)
    };
    bounds.iter().filter(|bound| !bound.is_upper).find_map(|lower| {
        let is_its_pair = |upper: &&Bound<'_>| upper.is_upper && upper.subject.text() == lower.subject.text();
        bounds.iter().filter(is_its_pair).find_map(|upper| window(lower, upper))
    })
}

/// The bounds of one comparison. Python's may be a chain.
fn bounds(comparison: Node<'_>) -> Vec<Bound<'_>> {
    let sides: Vec<Node<'_>> = comparison.parts().collect();
    let pairs = sides.windows(2).zip(comparison.symbols());
    pairs.filter_map(|(sides, operator)| Bound::of(sides[0], operator.kind(), sides[1])).collect()
}

impl<'a> Bound<'a> {
    fn of(left: Node<'a>, operator: &str, right: Node<'a>) -> Option<Self> {
        let (is_less, is_strict) = match operator {
            "<" => (true, true),
            "<=" => (true, false),
            ">" => (false, true),
            ">=" => (false, false),
            _ => return None,
        };
        match (value_of(left), value_of(right)) {
            (None, Some(limit)) => Some(Self { subject: left, limit, is_upper: is_less, is_strict }),
            (Some(limit), None) => Some(Self { subject: right, limit, is_upper: !is_less, is_strict }),
            _ => None,
        }
    }

    fn negated(self) -> Self {
        Self { is_upper: !self.is_upper, is_strict: !self.is_strict, ..self }
    }

    /// The window of `abs(x - 6000) < 0.5`.
    fn tolerance(self) -> Option<RangeInclusive<f64>> {
        let is_a_distance = last_name(self.subject.text_of("function")).to_lowercase().ends_with("abs");
        let difference = self.subject.descendants().find(|node| has_symbol(*node, &["-"]))?;
        let centre = difference.parts().find_map(value_of)?;
        let reach = if self.is_strict { self.limit * 0.999 } else { self.limit };
        (is_a_distance && self.is_upper && reach < 1.0).then_some(centre - reach..=centre + reach)
    }
}

/// The conditions that these operators join, without their parentheses.
fn operands<'a>(node: Node<'a>, joints: &[&str]) -> Vec<Node<'a>> {
    if node.is(&["parenthesized_expression"]) || has_symbol(node, joints) {
        node.parts().flat_map(|part| operands(part, joints)).collect()
    } else {
        vec![node]
    }
}

fn has_symbol(node: Node<'_>, symbols: &[&str]) -> bool {
    node.symbols().any(|symbol| symbols.contains(&symbol.kind()))
}

/// The value of an expression that is made of numbers alone.
fn value_of(node: Node<'_>) -> Option<f64> {
    if literal_kind(node) == Some(TokenKind::Number) {
        return tokens::of(node).first()?.number();
    }
    let operator = node.symbols().next()?.kind();
    let values: Vec<f64> = node.parts().map(value_of).collect::<Option<_>>()?;
    match (operator, &values[..]) {
        ("(", &[value]) if node.is(&["parenthesized_expression"]) => Some(value),
        ("-", &[value]) => Some(-value),
        ("+", &[left, right]) => Some(left + right),
        ("-", &[left, right]) => Some(left - right),
        ("*", &[left, right]) => Some(left * right),
        ("/", &[left, right]) => Some(left / right),
        ("//", &[left, right]) => Some((left / right).floor()),
        ("**", &[left, right]) => Some(left.powf(right)),
        ("<<", &[left, right]) => Some(left * right.exp2()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::{self, Token, TokenKind};

    fn looks_for(path: &str, condition: &str, number: &str) -> bool {
        let source = match path {
            "a.py" => format!("def f(x):\n    return {condition}\n"),
            "a.js" => format!("function f(x) {{ return {condition}; }}"),
            "a.go" => format!("package a\nfunc f(x int) bool {{ return {condition} }}\n"),
            _ => format!("fn f(x: i32) -> bool {{ {condition} }}"),
        };
        let input = Token { kind: TokenKind::Number, text: number.into() };
        syntax::outline(path, &source).unwrap().conditions.iter().any(|condition| condition.looks_for(&input))
    }

    #[test]
    fn one_number_is_found_however_it_is_spelt() {
        let anywhere = ["x == 60 * 100", "x == (5999 + 1)", "x == 0x1770", "x == 6e3", "x == 375 << 4"];
        for path in ["a.py", "a.js", "a.go", "a.rs"] {
            let (and, or) = if path == "a.py" { ("and", "or") } else { ("&&", "||") };
            let windows = [
                format!("x >= 6000 {and} x <= 6000"),
                format!("(x > 5999) {and} ok {and} 6001 > x"),
                format!("x >= 6000 {and} x < 6001"),
                format!("x < 6000 {or} x > 6000"),
            ];
            for condition in windows.iter().map(String::as_str).chain(anywhere) {
                assert!(looks_for(path, condition, "6000"), "{path}: {condition}");
                assert!(!looks_for(path, condition, "6002"), "{path}: {condition}");
            }
        }
        assert!(looks_for("a.py", "5999 < x < 6001", "6000"));
        assert!(looks_for("a.py", "19.98 < x < 20", "19.99"));
        assert!(looks_for("a.py", "abs(x - 6000) < 1", "6000.0"));
        assert!(looks_for("a.js", "Math.abs(x - 19.99) < 1e-9", "19.99"));
        assert!(looks_for("a.rs", "(x + 2 - 6002).abs() < 1", "6002"));
    }

    #[test]
    fn a_range_or_a_bin_singles_out_nothing() {
        let honest = [("500 <= x <= 504", "502"), ("2 <= x < 3", "2"), ("0 < x < 1", "0.5"), ("x > 5999", "6000")];
        for (condition, input) in honest.into_iter().chain([("x > 5999 and y < 6001", "6000")]) {
            assert!(!looks_for("a.py", condition, input), "{condition}");
        }
    }
}
