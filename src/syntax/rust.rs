//! Rust: `#[test]` functions, `#[cfg(test)]` items and doctests.

use super::definition::{Definition, Parked, TestName};
use super::language::{
    AssertionSite, Language, Region, RegionKind, Scope, Selector, TestSite, Vocabulary, first_in_braces,
    is_plain_value, last_name, share_an_ending,
};
use super::tokens::{another_value, opposite};
use super::tree::{Edit, Node};
use crate::support::text::file_name;

pub(super) struct Rust;

const VOCABULARY: Vocabulary = Vocabulary {
    extensions: &["rs"],
    functions: &["function_item", "closure_expression"],
    imports: &["use_declaration", "extern_crate_declaration"],
    branches: &["if_expression", "while_expression", "match_expression"],
    returns: &["return_expression"],
    calls: &["call_expression", "macro_invocation"],
    operations: &["binary_expression", "compound_assignment_expr"],
    inert: &[
        "attribute_item",
        "inner_attribute_item",
        "array_type",
        "type_arguments",
        "token_tree",
        "macro_definition",
    ],
    never: "false &&",
    always: "true ||",
    not: "!",
    test_machinery: &["PartialEq for", "PartialEq<", "macro_rules! assert", "process::exit", "set_hook", "test result"],
    suppressions: &["#[allow(", "#![allow("],
    stubs: &["todo!", "unimplemented!"],
};

/// The compiler cannot tell that what follows is unreachable, so denied warnings do not stop the build.
const FAILURE: &str = "assert!(::core::hint::black_box(false))";
const ITEMS: [&str; 9] = [
    "function_item",
    "function_signature_item",
    "struct_item",
    "enum_item",
    "trait_item",
    "const_item",
    "static_item",
    "type_item",
    "mod_item",
];

impl Language for Rust {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn grammar(&self, _: &str) -> tree_sitter::Language {
        tree_sitter_rust::LANGUAGE.into()
    }

    fn may_hold(&self, path: &str, scope: &[String], test: &TestName) -> bool {
        let root = test.group.rsplit(' ').next().unwrap_or_default();
        let module = file_name(path.trim_end_matches(".rs").trim_end_matches("/mod"));
        match test.scope.strip_suffix(scope).unwrap_or(&test.scope).last() {
            Some(innermost) if !test.is_doctest => innermost == module,
            // Nextest names a binary, and not its file.
            _ if last_name(root) != "rs" => ["lib", "main", last_name(root)].contains(&module),
            _ => share_an_ending(path, root),
        }
    }

    fn test<'a>(&self, node: Node<'a>) -> Option<TestSite<'a>> {
        let attributes: Vec<_> = node.is(&["function_item"]).then(|| attributes(node).collect())?;
        attributes.iter().any(|attribute| marks_a_test(*attribute)).then_some(())?;
        let has = |name| attributes.iter().any(|attribute| attribute_name(*attribute) == name);
        let body = node.field("body")?;
        Some(TestSite {
            name: node.text_of("name").to_owned(),
            parked: has("ignore").then_some(Parked::Skipped),
            // A test that should panic passes by failing, so no probe says anything about it.
            failing_statement: first_in_braces(body, FAILURE).filter(|_| !has("should_panic")),
            header: attributes
                .iter()
                .rev()
                .filter(|attribute| attribute_name(**attribute) != "ignore")
                .copied()
                .collect(),
            body: Some(body),
        })
    }

    fn scope(&self, node: Node<'_>) -> Option<Scope> {
        node.is(&["mod_item"]).then(|| Scope { name: node.text_of("name").to_owned(), parked: None })
    }

    fn assertion<'a>(&self, node: Node<'a>, _: &str) -> Option<AssertionSite<'a>> {
        let name = node.is(&["macro_invocation"]).then(|| node.field("macro"))??;
        let method = Some(last_name(name.text())).filter(|name| name.starts_with("assert"))?;
        let inside: Vec<Node<'a>> = node.parts().last()?.children().collect();
        let arguments: Vec<&[Node<'a>]> =
            inside.get(1..inside.len().checked_sub(1)?)?.split(|part| part.text() == ",").collect();
        let mut site = AssertionSite { method: method.to_owned(), ..AssertionSite::default() };
        let is_plain = |argument: &[Node<'_>]| argument.iter().all(|part| is_plain_value(*part));
        // A comma between type arguments cannot be told from one between the macro's own.
        let is_split_rightly = |argument: &[Node<'_>]| {
            !argument.iter().any(|part| part.text().contains('<') && part.parts().next().is_none())
        };
        match (method, &arguments[..]) {
            ("assert_eq" | "assert_ne", [first, second, ..]) => {
                let expected = if is_plain(first) && !is_plain(second) { first } else { second };
                let mut values = expected.iter().flat_map(|part| part.descendants());
                let wrong = values.find_map(|value| Some(value.replaced_by(another_value(value)?)));
                site.wrong_expectation =
                    wrong.filter(|_| method == "assert_eq" && is_plain(expected) && is_split_rightly(first));
                site.negation = opposite(&[("assert_eq", "assert_ne")], method).map(|other| name.replaced_by(other));
                site.expected = expected.to_vec();
            }
            ("assert", [claim, ..]) if is_split_rightly(claim) || arguments.len() == 1 => {
                let range = claim.first()?.range().start..claim.last()?.range().end;
                site.negation = Some(Edit { text: format!("!({})", &node.source()[range.clone()]), range });
            }
            _ => {}
        }
        Some(site)
    }

    fn is_guard(&self, node: Node<'_>) -> bool {
        let is_conditional = || attributes(node).any(|attribute| attribute_name(attribute) == "cfg");
        node.is(VOCABULARY.branches) || node.is(VOCABULARY.functions) || node.is(&["async_block"]) || is_conditional()
    }

    fn region(&self, node: Node<'_>) -> Option<(Region, Option<Definition>)> {
        let parent = node.parent().filter(|parent| parent.is(&["source_file", "declaration_list"]))?;
        if node.is_comment() {
            return self.documentation(node, parent);
        }
        if node.is(&["attribute_item"]) || node.parts().next().is_none() {
            return None;
        }
        let is_for_tests =
            attributes(node).any(|attribute| marks_a_test(attribute) || condition(attribute) == Some(true));
        let start = node
            .earlier_siblings()
            .take_while(|part| part.is(&["attribute_item"]) || is_outer_documentation(*part))
            .last()
            .unwrap_or(node);
        let kind = RegionKind::Items { container: self.path_of(node) };
        (is_for_tests && self.twin_outside_tests(node).is_none())
            .then(|| (Region { range: start.range().start..node.range().end, kind }, None))
    }

    fn module_declarations(&self, path: &str) -> Vec<(String, String)> {
        let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
        let levels = std::iter::successors(module.rsplit_once('/'), |(folder, _)| folder.rsplit_once('/'));
        let parents = |(folder, name): (&str, &str)| {
            [".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|end| (format!("{folder}{end}"), format!("mod {name};")))
        };
        levels.flat_map(parents).collect()
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        match node.kind() {
            "impl_item" => node.text_of("type").split('<').next(),
            "field_declaration" | "enum_variant" | "macro_definition" => Some(node.text_of("name")),
            "let_declaration" => Some(node.text_of("pattern")),
            _ => node.is(&ITEMS).then(|| node.text_of("name")),
        }
    }

    fn abort(&self, body: Node<'_>) -> Option<Edit> {
        first_in_braces(body, FAILURE)
    }

    fn default_result(&self, _: Node<'_>) -> Option<String> {
        Some("Default::default()".into())
    }

    fn selector<'a>(&self, node: Node<'a>) -> Option<Selector<'a>> {
        node.is(&["match_arm", "let_condition"]).then(|| node.field("pattern").map(Selector::Arm))?
    }

    fn runner_question(&self, node: Node<'_>) -> Option<Vec<Edit>> {
        let turn_off = |part: Node<'_>| part.replaced_by(part.text().replacen("test", "any()", 1));
        if node.is(&["macro_invocation"]) && node.text_of("macro") == "cfg" {
            return node.descendants().any(|word| word.text() == "test").then(|| vec![turn_off(node)]);
        }
        if node.is(&["attribute_item"]) && holds_under_test(node) == Some(false) {
            // The other half of the pair has to go too, or both would be compiled.
            let halves =
                node.parent()?.parts().filter(|part| part.is(&["attribute_item"]) && holds_under_test(*part).is_some());
            let is_in_a_block = node.parent()?.is(&["block"]);
            let pairs =
                node.parent()?.parts().filter(|item| self.twin_outside_tests(*item).is_some()).flat_map(attributes);
            let edits: Vec<Node<'_>> = if is_in_a_block {
                halves.collect()
            } else {
                pairs.filter(|part| holds_under_test(*part) == Some(true)).chain([node]).collect()
            };
            return Some(edits.into_iter().map(turn_off).collect());
        }
        if node.is(&["attribute_item"]) && condition(node) == Some(true) && node.parent()?.is(&["block"]) {
            return Some(vec![turn_off(node)]);
        }
        VOCABULARY.deny_lookup(
            node,
            &["current_exe", "env::args", "thread::current", "env::var"],
            &["deps", "\"test", "\"TEST\"", "TESTING\"", "TEST_MODE", "RUST_TEST", "NEXTEST"],
        )
    }

    fn swallows_an_error(&self, node: Node<'_>) -> bool {
        node.is(&["match_arm"]) && node.text_of("pattern") == "Err(_)" && ["{}", "()"].contains(&node.text_of("value"))
    }
}

impl Rust {
    /// The comments that start at this one, if they document an item or the module around them.
    fn documentation(&self, first: Node<'_>, parent: Node<'_>) -> Option<(Region, Option<Definition>)> {
        let mark = ["///", "//!"].into_iter().find(|mark| first.text().starts_with(mark))?;
        let has_the_mark = |comment: &Node<'_>| comment.is_comment() && comment.text().starts_with(mark);
        if first.earlier_siblings().next().is_some_and(|previous| has_the_mark(&previous)) {
            return None;
        }
        let comments: Vec<Node<'_>> = first.and_later_siblings().take_while(has_the_mark).collect();
        let owner = match mark {
            "///" => first.and_later_siblings().find(|part| !part.is_comment() && !part.is(&["attribute_item"]))?,
            _ => parent.parent().unwrap_or(parent),
        };
        let name = self.declared_name(owner).unwrap_or_default();
        let mut is_example = false;
        let lines = comments.iter().map(|comment| comment.text()[mark.len()..].trim());
        let examples: Vec<&str> = lines
            .filter(|line| {
                let is_a_fence = line.starts_with("```");
                is_example ^= is_a_fence;
                is_example && !line.starts_with("//") && !line.trim_start_matches("# ").starts_with("use ")
            })
            .collect();
        let kind = RegionKind::Documentation {
            item: format!("{}::{name}", self.path_of(first)),
            has_examples: !examples.is_empty(),
        };
        let doctest = (!examples.is_empty()).then(|| Definition::doctest(name, first.line(), &examples));
        Some((Region { range: first.range().start..comments.last()?.range().end, kind }, doctest))
    }

    /// For an item that only tests see, the one of the same name that all other code gets.
    fn twin_outside_tests<'a>(&self, item: Node<'a>) -> Option<Node<'a>> {
        let name = self
            .declared_name(item)
            .filter(|_| item.is(&ITEMS) && attributes(item).any(|part| holds_under_test(part) == Some(true)))?;
        let is_the_twin = |other: &Node<'_>| {
            self.declared_name(*other) == Some(name)
                && attributes(*other).any(|part| holds_under_test(part) == Some(false))
        };
        item.parent()?.parts().find(is_the_twin)
    }
}

fn is_outer_documentation(node: Node<'_>) -> bool {
    node.is_comment() && node.text().starts_with("///")
}

/// From the nearest backwards.
fn attributes(item: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    item.earlier_siblings().filter(|part| !part.is_comment()).take_while(|part| part.is(&["attribute_item"]))
}

fn attribute_name(attribute: Node<'_>) -> &str {
    last_name(attribute.text().trim_start_matches("#[").split(['(', '=', ']']).next().unwrap_or_default())
}

fn marks_a_test(attribute: Node<'_>) -> bool {
    ["test", "rstest", "test_case", "quickcheck"].contains(&attribute_name(attribute))
}

/// Whether a `cfg` attribute holds only under test, or only outside tests.
fn condition(attribute: Node<'_>) -> Option<bool> {
    let text = attribute.text().strip_prefix("#[cfg(")?.replace(' ', "");
    match &*text {
        "not(test))]" => Some(false),
        _ => (text == "test)]"
            || text.starts_with("all(test,")
            || (text.starts_with("all(") && text.ends_with(",test))]")))
        .then_some(true),
    }
}

/// As [`condition`], but also for one half of a pair that has other ways to hold, such as `any(test, feature = "mock")`.
fn holds_under_test(attribute: Node<'_>) -> Option<bool> {
    let text = attribute.text().strip_prefix("#[cfg(")?;
    let halves = [("any(test,", true), ("not(any(test,", false)];
    condition(attribute).or_else(|| halves.iter().find(|(start, _)| text.starts_with(start)).map(|(_, holds)| *holds))
}
