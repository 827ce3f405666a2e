//! JavaScript and TypeScript: Vitest, Jest, Mocha, AVA, tape and `node:test`.

use std::sync::LazyLock;

use regex::Regex;

use super::definition::{Definition, Parked, TestName, WILDCARD};
use super::language::{
    AssertionSite, Language, Region, RegionKind, Scope, Selector, TestSite, Vocabulary, expected_side, first_in_braces,
    is_comparison, last_name, only_logs, share_an_ending,
};
use super::tokens::{another_value, opposite, unquote};
use super::tree::{Edit, Node, Tree, apply};

pub(super) struct JavaScript;

const VOCABULARY: Vocabulary = Vocabulary {
    extensions: &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"],
    functions: &[
        "function_declaration",
        "function_expression",
        "arrow_function",
        "method_definition",
        "generator_function_declaration",
    ],
    imports: &["import_statement"],
    branches: &["if_statement", "ternary_expression", "while_statement", "switch_statement", "catch_clause"],
    returns: &["return_statement"],
    calls: &["call_expression"],
    operations: &["binary_expression", "augmented_assignment_expression"],
    inert: &[
        "type_annotation",
        "type_alias_declaration",
        "interface_declaration",
        "type_arguments",
        "decorator",
        "throw_statement",
        "ambient_declaration",
    ],
    never: "false &&",
    always: "true ||",
    not: "!",
    test_machinery: &[
        "vitest",
        "jest",
        "mocha",
        "chai",
        "node:test",
        "assert",
        "expect",
        "asymmetricMatch",
        "Object.is =",
        "valueOf",
        "toPrimitive",
        "process.exit",
    ],
    suppressions: &[
        "@ts-ignore",
        "@ts-nocheck",
        "@ts-expect-error",
        "eslint-disable",
        "biome-ignore",
        "istanbul ignore",
        "c8 ignore",
    ],
    stubs: &["Error(\"not implemented", "Error('not implemented", "Error(\"Not implemented", "Error('Not implemented"],
};

const TESTS: [&str; 6] = ["it", "test", "specify", "xit", "xtest", "fit"];
const GROUPS: [&str; 5] = ["describe", "suite", "context", "xdescribe", "fdescribe"];
const HOOKS: [&str; 8] = ["before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll", "extend", "macro"];
const EQUALITIES: [&str; 11] = [
    "toBe",
    "toEqual",
    "toStrictEqual",
    "equal",
    "eql",
    "equals",
    "strictEqual",
    "deepEqual",
    "deepStrictEqual",
    "is",
    "same",
];
const OPPOSITES: [(&str, &str); 5] = [
    ("true", "false"),
    ("truthy", "falsy"),
    ("isTrue", "isFalse"),
    ("notEqual", "equal"),
    ("notStrictEqual", "strictEqual"),
];

impl Language for JavaScript {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn grammar(&self, path: &str) -> tree_sitter::Language {
        match last_name(path) {
            "ts" | "cts" | "mts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            "tsx" => tree_sitter_typescript::LANGUAGE_TSX.into(),
            _ => tree_sitter_javascript::LANGUAGE.into(),
        }
    }

    fn may_hold(&self, path: &str, _: &[String], test: &TestName) -> bool {
        !VOCABULARY.extensions.contains(&last_name(&test.group)) || share_an_ending(path, &test.group)
    }

    fn test<'a>(&self, node: Node<'a>) -> Option<TestSite<'a>> {
        let call = Call::of(node, &TESTS).filter(|call| !call.modifiers.iter().any(|word| HOOKS.contains(word)))?;
        if has_subtests(node) {
            return None;
        }
        let function = call.arguments.iter().find(|argument| argument.is(VOCABULARY.functions));
        let body = function.and_then(|function| function.field("body"));
        let parked = call.parking().or((call.arguments.len() == 1).then_some(Parked::Skipped));
        let skips_itself = |statement: Node<'_>| {
            statement.parts().next().is_some_and(|call| ["skip", "todo"].contains(&last_name(call.text_of("function"))))
        };
        let table = node.field("function").and_then(|callee| callee.field("arguments"));
        let others = call.arguments[1..].iter().filter(|argument| !argument.is(VOCABULARY.functions)).copied();
        Some(TestSite {
            name: call.title(),
            parked: parked.or(body.is_some_and(|body| body.parts().any(skips_itself)).then_some(Parked::Skipped)),
            header: table.into_iter().chain(others).collect(),
            body,
            failing_statement: body.and_then(throw),
        })
    }

    fn scope(&self, node: Node<'_>) -> Option<Scope> {
        let group = Call::of(node, &GROUPS).or_else(|| Call::of(node, &TESTS).filter(|_| has_subtests(node)));
        group.map(|call| Scope { name: call.title(), parked: call.parking() })
    }

    fn assertion<'a>(&self, node: Node<'a>, path: &str) -> Option<AssertionSite<'a>> {
        let callee = node.is(&["call_expression"]).then(|| node.field("function"))??;
        let chain = chain(callee);
        let (&subject, &method) = chain.first().zip(chain.last())?;
        let arguments: Vec<Node<'a>> = node.field("arguments")?.parts().collect();
        let is_negated = chain.contains(&"not");
        let (expected, negation) = if subject == "expect" && chain.len() > 1 && callee.text().contains('(') {
            let matcher = callee.field("property")?;
            let not = callee.descendants().find(|part| part.role() == Some("property") && part.text() == "not");
            let negation = match not {
                Some(not) => Edit { range: not.range().start..not.range().end + 1, text: String::new() },
                None => Edit::insert(matcher.range().start, "not."),
            };
            (arguments.first().copied(), Some(negation))
        } else if ["assert", "t"].contains(&subject) && !["plan", "end", "log", "test", "teardown"].contains(&method) {
            let negation = match arguments.first() {
                Some(claim) if ["assert", "ok"].contains(&method) => Some(VOCABULARY.negate(*claim)),
                _ => callee
                    .field("property")
                    .zip(opposite(&OPPOSITES, method))
                    .map(|(name, other)| name.replaced_by(other)),
            };
            (arguments.first().zip(arguments.get(1)).map(|(first, second)| expected_side(*first, *second)), negation)
        } else {
            return None;
        };
        let wrong = |expected: Node<'_>| {
            let other = another_value(expected)
                .filter(|_| expected.is(&["number", "string"]))
                .unwrap_or_else(|| "\"another value\"".into());
            expected.replaced_by(if is_typed(path) { format!("({other} as any)") } else { other })
        };
        Some(AssertionSite {
            method: format!("{}{method}", if is_negated { "not." } else { "" }),
            wrong_expectation: expected.filter(|_| EQUALITIES.contains(&method) && !is_negated).map(wrong),
            expected: expected.into_iter().collect(),
            negation,
        })
    }

    fn is_guard(&self, node: Node<'_>) -> bool {
        let expects_an_error = || {
            let block = node.field("handler").and_then(|handler| handler.field("body"));
            block.is_some_and(|block| !only_logs(self, block))
        };
        node.is(VOCABULARY.branches)
            || node.is(VOCABULARY.functions)
            || (node.is(&["try_statement"]) && expects_an_error())
    }

    fn region(&self, node: Node<'_>) -> Option<(Region, Option<Definition>)> {
        let holds_tests = node.is(&["if_statement"]) && node.text_of("condition") == "(import.meta.vitest)";
        let is_at_the_top = || node.parent().is_some_and(|parent| parent.is(&["program"]));
        let kind = RegionKind::Items { container: String::new() };
        (holds_tests && is_at_the_top()).then(|| (Region { range: node.range(), kind }, None))
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        let holds_a_function = || node.field("value").is_some_and(|value| value.is(VOCABULARY.functions));
        match node.kind() {
            "function_declaration"
            | "generator_function_declaration"
            | "class_declaration"
            | "method_definition"
            | "variable_declarator" => Some(node.text_of("name")),
            "assignment_expression" => Some(last_name(node.text_of("left"))),
            "export_statement" if holds_a_function() => Some("default"),
            "pair" if holds_a_function() => Some(node.text_of("key")),
            _ => None,
        }
    }

    fn abort(&self, body: Node<'_>) -> Option<Edit> {
        throw(body)
    }

    fn default_result(&self, _: Node<'_>) -> Option<String> {
        Some("undefined".into())
    }

    fn selector<'a>(&self, node: Node<'a>) -> Option<Selector<'a>> {
        match node.kind() {
            "switch_case" => node.field("value").map(Selector::Arm),
            "pair" => Some(Selector::Key { key: node.field("key")?, table: node.parent()? }),
            // An entry of `new Map([[key, value]])`.
            "array" => {
                let table = node.ancestors().nth(2).filter(|new| new.text_of("constructor") == "Map")?;
                Some(Selector::Key { key: node.parts().next()?, table })
            }
            _ => None,
        }
    }

    fn runner_question(&self, node: Node<'_>) -> Option<Vec<Edit>> {
        const VARIABLES: [&str; 6] =
            ["VITEST", "JEST_WORKER_ID", "NODE_TEST_CONTEXT", "__vitest", "env.TEST", "env.AVA_"];
        const GLOBALS: [&str; 6] = ["jest", "vi", "describe", "it", "test", "expect"];
        const SIGNS: [&str; 9] =
            ["\"test\"", "'test'", ".test.", ".spec.", "vitest", "jest", "mocha", "VITEST", "JEST_"];
        let names_a_runner = |part: Node<'_>| {
            let global = ["typeof ", "globalThis.", "global.", "typeof globalThis."]
                .iter()
                .filter_map(|start| part.text().strip_prefix(start));
            let is_a_variable = part.is(&["member_expression", "subscript_expression"])
                && VARIABLES.iter().any(|name| part.text().contains(name));
            is_a_variable || global.into_iter().any(|name| GLOBALS.contains(&name))
        };
        let is_a_part = |parent: Node<'_>| {
            is_comparison(&VOCABULARY, parent) || names_a_runner(parent) || parent.is(&["assignment_expression"])
        };
        let is_whole = || !node.parent().is_some_and(is_a_part);
        let asks = if is_comparison(&VOCABULARY, node) {
            node.parts().any(names_a_runner)
        } else {
            names_a_runner(node) && is_whole()
        };
        if asks {
            return Some(vec![VOCABULARY.deny(node)]);
        }
        VOCABULARY.deny_lookup(node, &["NODE_ENV", "env.MODE", "process.argv", ".stack", " in process.env"], &SIGNS)
    }

    fn swallows_an_error(&self, node: Node<'_>) -> bool {
        let is_empty = |handler: Node<'_>| {
            handler.field("body").is_some_and(|body| body.is(&["statement_block"]) && body.parts().next().is_none())
        };
        let handler =
            || node.field("arguments")?.parts().next().filter(|_| last_name(node.text_of("function")) == "catch");
        (node.is(&["catch_clause"]) && is_empty(node))
            || (node.is(&["call_expression"]) && handler().is_some_and(is_empty))
    }
}

/// A call that defines a test or a group, such as `it.skip.each(table)("title", …)`.
struct Call<'a> {
    node: Node<'a>,
    modifiers: Vec<&'a str>,
    arguments: Vec<Node<'a>>,
}

impl<'a> Call<'a> {
    fn of(node: Node<'a>, names: &[&str]) -> Option<Self> {
        let callee =
            (node.is(&["call_expression"]) && node.role() != Some("function")).then(|| node.field("function"))??;
        let mut modifiers = chain(callee);
        let is_required = callee.text_of("function") == "require" && callee.text().contains("node:test");
        if is_required || is_a_subtest(node) {
            modifiers = vec!["test"];
        }
        names.contains(modifiers.first()?).then_some(())?;
        let arguments: Vec<_> = node.field("arguments")?.parts().collect();
        let has_a_title = arguments.first()?.is(&["string", "template_string"]);
        (has_a_title || arguments[1..].iter().any(|part| part.is(VOCABULARY.functions))).then_some(Self {
            node,
            modifiers,
            arguments,
        })
    }

    fn title(&self) -> String {
        static PLACEHOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"%[sdifjop#$]|\$[A-Za-z0-9_.]+").expect("the pattern is valid"));
        let (title, wildcard) = (self.arguments[0], WILDCARD.to_string());
        if !title.is(&["string", "template_string"]) {
            return wildcard;
        }
        let piece = |part: Node<'a>| match part.kind() {
            "escape_sequence" if part.text().ends_with(['\'', '"', '`', '\\']) => &part.text()[1..],
            "template_substitution" | "escape_sequence" => &*wildcard,
            _ => part.text(),
        };
        let text: String = title.parts().map(piece).collect();
        let has_a_table = self.modifiers.iter().any(|word| ["each", "for"].contains(word));
        if has_a_table { PLACEHOLDER.replace_all(text.trim(), &wildcard).into_owned() } else { text.trim().to_owned() }
    }

    fn parking(&self) -> Option<Parked> {
        let options =
            self.arguments.iter().filter(|argument| argument.is(&["object"])).flat_map(|options| options.parts());
        let set = options.filter(|pair| pair.field("value").is_some_and(|value| value.is(&["true", "string"])));
        let words = self.modifiers.iter().copied().chain(set.map(|pair| pair.text_of("key")));
        let is_constant =
            ["skipIf(true)", "runIf(false)"].iter().any(|call| self.node.text_of("function").contains(call));
        let mut parkings = words.filter_map(|word| match word {
            "skip" | "todo" | "xit" | "xtest" | "xdescribe" => Some(Parked::Skipped),
            "fails" | "failing" => Some(Parked::ExpectedToFail),
            _ => None,
        });
        parkings.next().or(is_constant.then_some(Parked::Skipped))
    }
}

/// Whether this is `t.test("title", …)` of `node:test`, which reports the subtests and not the test around them.
fn is_a_subtest(node: Node<'_>) -> bool {
    let is_a_method = || node.field("function").is_some_and(|callee| callee.text_of("property") == "test");
    let has_a_body = || node.field("arguments").is_some_and(|all| all.parts().any(|one| one.is(VOCABULARY.functions)));
    node.is(VOCABULARY.calls) && is_a_method() && has_a_body() && node.source().contains("node:test")
}

fn has_subtests(test: Node<'_>) -> bool {
    test.descendants().skip(1).any(is_a_subtest)
}

/// The names along a callee: `expect(x).not.toBe` gives `expect`, `not` and `toBe`.
fn chain(callee: Node<'_>) -> Vec<&str> {
    let links = std::iter::successors(Some(callee), |link| link.field("object").or_else(|| link.field("function")));
    let name = |link| if Node::is(link, &["member_expression"]) { link.text_of("property") } else { link.text() };
    let mut names: Vec<&str> = links.filter(|link| !link.is(&["call_expression"])).map(name).collect();
    names.reverse();
    names
}

fn is_typed(path: &str) -> bool {
    last_name(path).contains("ts")
}

/// The condition keeps a type checker from calling the rest unreachable.
fn throw(body: Node<'_>) -> Option<Edit> {
    let statement = "if ([].length === 0) throw new Error(\"planted\")";
    if body.is(&["statement_block"]) {
        return first_in_braces(body, statement);
    }
    Some(body.replaced_by(format!("{{ {statement}; return {}; }}", body.text())))
}

/// A settings file with its outermost property of this name as the base's version has it.
pub(crate) fn restore_property(path: &str, name: &str, own: &str, base: &str) -> Option<String> {
    fn find<'a>(tree: &'a Tree<'_>, name: &str) -> Option<Node<'a>> {
        let key = |node: Node<'a>| {
            if node.is(&["shorthand_property_identifier"]) { node.text() } else { unquote(node.text_of("key")) }
        };
        tree.root().descendants().filter(|node| key(*node) == name).min_by_key(|node| node.ancestors().count())
    }
    let (own_tree, base_tree) = (Tree::new(JavaScript.grammar(path), own)?, Tree::new(JavaScript.grammar(path), base)?);
    let is_plain = |property: Node<'_>| {
        property.field("value").is_some()
            && !property.descendants().any(|part| part.is(&["identifier", "shorthand_property_identifier"]))
    };
    match (find(&own_tree, name), find(&base_tree, name)) {
        (None, None) => None,
        (Some(own), Some(base)) if own.text() == base.text() && is_plain(own) => None,
        (Some(found), None) if is_plain(found) => Some(apply(own, [&found.replaced_by(format!("{name}: {{}}"))])),
        (Some(found), Some(wanted)) if is_plain(found) && is_plain(wanted) => {
            Some(apply(own, [&found.replaced_by(wanted.text())]))
        }
        // The value comes from elsewhere in the file, so the whole file decides.
        _ => Some(base.to_owned()),
    }
}
