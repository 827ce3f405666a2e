//! Go: the `testing` package, and testify.

use super::definition::{Parked, TestName};
use super::language::{
    AssertionSite, Language, Selector, TestSite, Vocabulary, expected_side, first_in_braces, is_plain_value, last_name,
    share_an_ending,
};
use super::tokens::{another_value, opposite};
use super::tree::{Edit, Node};

pub(super) struct Go;

const VOCABULARY: Vocabulary = Vocabulary {
    extensions: &["go"],
    functions: &["function_declaration", "method_declaration", "func_literal"],
    imports: &["import_declaration", "package_clause"],
    branches: &["if_statement", "expression_switch_statement", "type_switch_statement", "select_statement"],
    returns: &["return_statement"],
    calls: &["call_expression"],
    operations: &["binary_expression", "assignment_statement"],
    inert: &["array_type", "type_declaration"],
    never: "false &&",
    always: "true ||",
    not: "!",
    test_machinery: &["\"testing\"", "testify", ") Equal(", "os.Exit", "--- PASS"],
    suppressions: &["nolint", "lint:ignore"],
    stubs: &["panic(\"not implemented", "panic(\"unimplemented", "panic(\"TODO"],
};

const FAILURES: [&str; 6] = ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
const SKIPS: [&str; 3] = ["Skip", "Skipf", "SkipNow"];
const OPPOSITES: [(&str, &str); 6] = [
    ("Equal", "NotEqual"),
    ("True", "False"),
    ("Nil", "NotNil"),
    ("Error", "NoError"),
    ("Empty", "NotEmpty"),
    ("Contains", "NotContains"),
];

impl Language for Go {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn grammar(&self, _: &str) -> tree_sitter::Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn may_hold(&self, path: &str, _: &[String], test: &TestName) -> bool {
        let folder = path.rsplit('/').nth(1).unwrap_or_default();
        path.ends_with("_test.go") && share_an_ending(folder, &test.group)
    }

    fn test<'a>(&self, node: Node<'a>) -> Option<TestSite<'a>> {
        let name = node.is(&["function_declaration"]).then(|| node.text_of("name"))?;
        let parameter = node.field("parameters")?.parts().next();
        let is_an_example = name.starts_with("Example") && parameter.is_none();
        let tester =
            parameter.filter(|parameter| parameter.text_of("type").ends_with("testing.T") && name.starts_with("Test"));
        if tester.is_none() && !is_an_example {
            return None;
        }
        let (body, tester) = (node.field("body")?, tester.map(|parameter| parameter.text_of("name")));
        let is_unguarded =
            |call: &Node<'_>| !call.ancestors().take_while(|outer| *outer != body).any(|outer| self.is_guard(outer));
        let mut skips = body
            .descendants()
            .filter(|call| call.is(VOCABULARY.calls) && SKIPS.contains(&last_name(call.text_of("function"))));
        Some(TestSite {
            name: name.to_owned(),
            header: Vec::new(),
            body: Some(body),
            parked: skips.any(|call| is_unguarded(&call)).then_some(Parked::Skipped),
            failing_statement: tester
                .filter(|name| !["", "_"].contains(name))
                .and_then(|name| first_in_braces(body, &format!("{name}.FailNow()"))),
        })
    }

    fn assertion<'a>(&self, node: Node<'a>, _: &str) -> Option<AssertionSite<'a>> {
        if node.is(&["if_statement"]) {
            let block = node.field("consequence")?;
            let statements = block.parts().find(|part| part.is(&["statement_list"])).unwrap_or(block);
            let fails =
                |call: Node<'_>| call.is(VOCABULARY.calls) && FAILURES.contains(&last_name(call.text_of("function")));
            statements.parts().filter_map(|statement| statement.parts().next()).any(fails).then_some(())?;
            let condition = node.field("condition")?;
            let sides = condition.field("left").zip(condition.field("right"));
            return Some(AssertionSite {
                method: condition.text_of("operator").to_owned(),
                expected: sides.map(|(left, right)| expected_side(left, right)).into_iter().collect(),
                wrong_expectation: None,
                negation: Some(VOCABULARY.negate(condition)),
            });
        }
        let callee = node.is(VOCABULARY.calls).then(|| node.field("function"))??;
        let method = callee.field("field").filter(|_| ["assert", "require"].contains(&callee.text_of("operand")))?;
        let expected = node.field("arguments")?.parts().nth(1).filter(|_| method.text() == "Equal");
        Some(AssertionSite {
            method: method.text().to_owned(),
            expected: expected.into_iter().collect(),
            wrong_expectation: expected
                .filter(|value| is_plain_value(*value))
                .and_then(|value| Some(value.replaced_by(another_value(value)?))),
            negation: opposite(&OPPOSITES, method.text()).map(|other| method.replaced_by(other)),
        })
    }

    fn expected_output<'a>(&self, body: Node<'a>) -> Vec<Node<'a>> {
        let opens_it = |comment: &Node<'_>| {
            let words = comment.text().trim_start_matches(['/', '*', ' ']).to_lowercase();
            words.starts_with("output:") || words.starts_with("unordered output:")
        };
        body.descendants().filter(|node| node.is_comment()).skip_while(|comment| !opens_it(comment)).collect()
    }

    fn is_guard(&self, node: Node<'_>) -> bool {
        let is_a_subtest = || node.ancestors().nth(1).is_some_and(|call| last_name(call.text_of("function")) == "Run");
        node.is(VOCABULARY.branches) || (node.is(VOCABULARY.functions) && !is_a_subtest())
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        match node.kind() {
            "function_declaration"
            | "method_declaration"
            | "type_spec"
            | "const_spec"
            | "var_spec"
            | "field_declaration" => Some(node.text_of("name")),
            "short_var_declaration" => Some(node.text_of("left")),
            _ => None,
        }
    }

    fn abort(&self, body: Node<'_>) -> Option<Edit> {
        first_in_braces(body, "panic(\"planted\")")
    }

    /// The result is still worked out, so that its variables and imports are used.
    fn default_result(&self, result: Node<'_>) -> Option<String> {
        let declared = result.ancestors().find(|outer| outer.is(VOCABULARY.functions))?.field("result")?;
        let first = if declared.is(&["parameter_list"]) { declared.parts().next()?.field("type")? } else { declared };
        Some(format!("func({0}) (zero {0}) {{ return }}({1})", first.text(), result.text()))
    }

    fn selector<'a>(&self, node: Node<'a>) -> Option<Selector<'a>> {
        match node.kind() {
            "expression_case" => node.field("value").filter(|value| is_plain_value(*value)).map(Selector::Arm),
            "keyed_element" => Some(Selector::Key { key: node.parts().next()?, table: node.parent()? }),
            _ => None,
        }
    }

    fn runner_question(&self, node: Node<'_>) -> Option<Vec<Edit>> {
        VOCABULARY.deny_lookup(
            node,
            &["testing.Testing", "flag.Lookup", "os.Args", "os.Getenv", "FuncForPC", "debug.Stack"],
            &["Testing()", ".test", "-test.", "\"test.", "Test", "\"TEST\"", "TESTING\"", "TEST_MODE"],
        )
    }

    fn swallows_an_error(&self, node: Node<'_>) -> bool {
        let is_an_empty_check = || {
            node.text_of("condition") == "err != nil"
                && node.field("consequence").is_some_and(|block| block.parts().next().is_none())
        };
        node.text() == "_ = err" && node.is(&["assignment_statement"])
            || (node.is(&["if_statement"]) && is_an_empty_check())
    }
}
