//! Python: pytest, unittest and doctests.

use super::definition::{Definition, Parked, TestName};
use super::language::{
    AssertionSite, Language, Region, RegionKind, Scope, Selector, TestSite, Vocabulary, expected_side, last_name,
    only_logs, share_an_ending,
};
use super::tokens::{opposite, unquote};
use super::tree::{Edit, Node};

pub(super) struct Python;

const VOCABULARY: Vocabulary = Vocabulary {
    extensions: &["py"],
    functions: &["function_definition", "lambda"],
    imports: &["import_statement", "import_from_statement", "future_import_statement"],
    branches: &[
        "if_statement",
        "elif_clause",
        "conditional_expression",
        "while_statement",
        "match_statement",
        "except_clause",
    ],
    returns: &["return_statement"],
    calls: &["call"],
    operations: &["binary_operator", "boolean_operator", "comparison_operator", "augmented_assignment"],
    inert: &["type", "decorator", "raise_statement", "assert_statement", "format_specifier"],
    never: "False and",
    always: "True or",
    not: "not ",
    test_machinery: &[
        "pytest",
        "unittest",
        "AssertionError",
        "__eq__",
        "__ne__",
        "builtins",
        "junit",
        "os._exit",
        "atexit",
    ],
    suppressions: &["type: ignore", "noqa", "pylint: disable", "pyright: ignore", "pragma: no cover"],
    stubs: &["raise NotImplementedError"],
};

const EQUALITIES: [&str; 7] = [
    "assertEqual",
    "assertEquals",
    "assertListEqual",
    "assertDictEqual",
    "assertTupleEqual",
    "assertSetEqual",
    "assertSequenceEqual",
];
const OPPOSITES: [(&str, &str); 9] = [
    ("assertTrue", "assertFalse"),
    ("assertEqual", "assertNotEqual"),
    ("assertIs", "assertIsNot"),
    ("assertIsNone", "assertIsNotNone"),
    ("assertIn", "assertNotIn"),
    ("assertIsInstance", "assertNotIsInstance"),
    ("assertAlmostEqual", "assertNotAlmostEqual"),
    ("assertLess", "assertGreaterEqual"),
    ("assertGreater", "assertLessEqual"),
];
/// Keeps the type of the commonest values, because an object may equal anything of one type.
const ANOTHER_VALUE: &str = "(lambda v: v + 1 if type(v) is int else v + '?' if type(v) is str else v + [v] if type(v) is list else \
                             (2.5 if v == 1.5 else 1.5) if type(v) is float else type('Other', (), {})())";

impl Language for Python {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn grammar(&self, _: &str) -> tree_sitter::Language {
        tree_sitter_python::LANGUAGE.into()
    }

    fn may_hold(&self, path: &str, _: &[String], test: &TestName) -> bool {
        let module = |name| str::trim_end_matches(name, ".py").trim_end_matches("__init__");
        share_an_ending(module(path), module(&test.group))
    }

    fn test<'a>(&self, node: Node<'a>) -> Option<TestSite<'a>> {
        let name =
            node.is(&["function_definition"]).then(|| node.text_of("name")).filter(|name| name.starts_with("test"))?;
        let (body, decorators) = (node.field("body")?, decorators(node));
        if decorators.iter().any(|decorator| decorator.text().contains("fixture")) {
            return None;
        }
        let in_the_body = || {
            body.parts().filter_map(|statement| statement.parts().next()).find_map(|call| {
                match last_name(call.text_of("function")) {
                    "skip" | "skipTest" | "SkipTest" => Some(Parked::Skipped),
                    "xfail" => Some(Parked::ExpectedToFail),
                    _ => None,
                }
            })
        };
        Some(TestSite {
            name: name.to_owned(),
            parked: decorators
                .iter()
                .find_map(|decorator| parking(*decorator))
                .or_else(in_the_body)
                .or_else(|| marked_parking(node)),
            header: decorators.into_iter().filter(|decorator| parking(*decorator).is_none()).collect(),
            body: Some(body),
            failing_statement: first_in_block(body, "assert False"),
        })
    }

    fn parks_a_case(&self, node: Node<'_>) -> bool {
        let marks = node.field("value").filter(|_| node.is(&["keyword_argument"]) && node.text_of("name") == "marks");
        marks.is_some_and(|marks| {
            marks.parts().filter(|_| marks.is(&["list"])).chain([marks]).any(|mark| parking(mark).is_some())
        })
    }

    fn scope(&self, node: Node<'_>) -> Option<Scope> {
        let name = node.is(&["class_definition"]).then(|| node.text_of("name"))?;
        Some(Scope { name: name.to_owned(), parked: decorators(node).into_iter().find_map(parking) })
    }

    fn assertion<'a>(&self, node: Node<'a>, _: &str) -> Option<AssertionSite<'a>> {
        let equality = |first, second, site| {
            let expected: Node<'a> = expected_side(first, second);
            // A value that is off by one may be within the tolerance.
            let is_exact = !node.text().contains("approx(");
            let wrong_expectation =
                is_exact.then(|| expected.replaced_by(format!("{ANOTHER_VALUE}({})", expected.text())));
            AssertionSite { expected: vec![expected], wrong_expectation, ..site }
        };
        if node.is(&["assert_statement"]) {
            let claim = node.parts().next()?;
            let operators = claim.symbols().filter(|_| claim.is(VOCABULARY.operations));
            let method: String = operators.map(Node::kind).collect();
            let is_equality = method == "==";
            let site = AssertionSite { method, negation: Some(VOCABULARY.negate(claim)), ..AssertionSite::default() };
            return Some(if is_equality { equality(claim.parts().next()?, claim.parts().nth(1)?, site) } else { site });
        }
        let callee = node.is(&["call"]).then(|| node.field("function"))??;
        let method = Some(last_name(callee.text())).filter(|name| name.starts_with("assert") || *name == "raises")?;
        let negation =
            callee.field("attribute").zip(opposite(&OPPOSITES, method)).map(|(name, other)| name.replaced_by(other));
        let site = AssertionSite { method: method.to_owned(), negation, ..AssertionSite::default() };
        let mut arguments =
            node.field("arguments")?.parts().filter(|part| !part.is(&["keyword_argument", "list_splat"]));
        Some(match arguments.next().zip(arguments.next()) {
            Some((first, second)) if EQUALITIES.contains(&method) => equality(first, second, site),
            _ => site,
        })
    }

    fn is_guard(&self, node: Node<'_>) -> bool {
        // What follows the failing line of such a block never runs, and a failed assertion may be what it expects.
        let expects_an_error =
            || node.parts().next().is_some_and(|clause| clause.text().to_lowercase().contains("raises"));
        let catches_something_else = || {
            let catches_assertions = |clause: Node<'_>| {
                let caught = clause.parts().next().filter(|part| !part.is(&["block"])).map_or("Exception", Node::text);
                ["Exception", "BaseException"].contains(&caught.split(' ').next().unwrap_or(caught))
                    || caught.contains("AssertionError")
            };
            let mut handlers = node.parts().filter(|part| part.is(&["except_clause"])).peekable();
            let forgives = |clause: Node<'_>| clause.parts().last().is_some_and(|block| only_logs(self, block));
            handlers.peek().is_some() && !handlers.any(|clause| catches_assertions(clause) && forgives(clause))
        };
        node.is(VOCABULARY.branches)
            || node.is(VOCABULARY.functions)
            || node.is(&["else_clause"])
            || (node.is(&["with_statement"]) && expects_an_error())
            || (node.is(&["try_statement"]) && catches_something_else())
    }

    fn region(&self, node: Node<'_>) -> Option<(Region, Option<Definition>)> {
        let statement = node.is(&["string"]).then(|| node.parent())??;
        let block = statement
            .parent()
            .filter(|block| statement.is(&["expression_statement"]) && block.parts().next() == Some(statement))?;
        let owner = if block.is(&["module"]) {
            block
        } else {
            block.parent().filter(|owner| self.declared_name(*owner).is_some())?
        };
        let lines = unquote(node.text()).lines().map(str::trim);
        let examples: Vec<&str> = lines
            .scan(false, |is_example, line| {
                *is_example = line.starts_with(">>>") || (*is_example && !line.is_empty());
                Some(is_example.then_some(line))
            })
            .flatten()
            .collect();
        let kind = RegionKind::Documentation { item: self.path_of(node), has_examples: !examples.is_empty() };
        let doctest =
            (!examples.is_empty()).then(|| Definition::doctest(owner.text_of("name"), node.line(), &examples));
        Some((Region { range: node.range(), kind }, doctest))
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        match node.kind() {
            "function_definition" | "class_definition" => Some(node.text_of("name")),
            "assignment" => Some(last_name(node.text_of("left"))),
            _ => None,
        }
    }

    fn abort(&self, body: Node<'_>) -> Option<Edit> {
        first_in_block(body, "raise SystemError")
    }

    fn default_result(&self, _: Node<'_>) -> Option<String> {
        Some("None".into())
    }

    fn selector<'a>(&self, node: Node<'a>) -> Option<Selector<'a>> {
        match node.kind() {
            "case_clause" => node.parts().next().map(Selector::Arm),
            "pair" => Some(Selector::Key { key: node.field("key")?, table: node.parent()? }),
            _ => None,
        }
    }

    fn runner_question(&self, node: Node<'_>) -> Option<Vec<Edit>> {
        const PLACES: [&str; 10] = [
            "environ",
            "getenv",
            "modules",
            "argv",
            "stack",
            "_getframe",
            "co_name",
            "co_filename",
            ".function",
            ".filename",
        ];
        const SIGNS: [&str; 12] = [
            "PYTEST",
            "\"TEST\"",
            "'TEST'",
            "TESTING\"",
            "TESTING'",
            "TEST_MODE",
            "pytest",
            "unittest",
            "\"test_",
            "'test_",
            "\"test\"",
            "'test'",
        ];
        VOCABULARY.deny_lookup(node, &PLACES, &SIGNS)
    }

    fn swallows_an_error(&self, node: Node<'_>) -> bool {
        node.is(&["except_clause"])
            && node.parts().last().is_some_and(|block| ["pass", "...", "continue"].contains(&block.text()))
    }
}

fn decorators(definition: Node<'_>) -> Vec<Node<'_>> {
    let decorated = definition.parent().filter(|parent| parent.is(&["decorated_definition"]));
    decorated.into_iter().flat_map(Node::parts).filter(|part| part.is(&["decorator"])).collect()
}

/// How a mark parks a test. One that waits for a platform or a version does not.
fn parking(mark: Node<'_>) -> Option<Parked> {
    let text = mark.text().trim_start_matches('@');
    let (name, arguments) = text.split_once('(').unwrap_or((text, ""));
    let condition = arguments.split([',', ')']).next().unwrap_or_default().trim();
    let has_no_condition =
        condition.is_empty() || ["reason", "strict", "raises", "run"].iter().any(|key| condition.starts_with(key));
    match (last_name(name), condition) {
        ("skip", _) | ("skipif" | "skipIf", "True" | "1") | ("skipUnless", "False" | "0") => Some(Parked::Skipped),
        ("expectedFailure", _) | ("xfail", "True") => Some(Parked::ExpectedToFail),
        ("xfail", _) if has_no_condition => Some(Parked::ExpectedToFail),
        _ => None,
    }
}

/// How `pytestmark`, or a call at the top of the module, parks all the tests around it.
fn marked_parking(test: Node<'_>) -> Option<Parked> {
    const STATEMENTS_READ: usize = 60;
    let blocks = test.ancestors().filter(|outer| outer.is(&["module", "block"]));
    let statements =
        blocks.flat_map(|block| block.parts().take(STATEMENTS_READ)).filter(|part| part.is(&["expression_statement"]));
    let marks = statements
        .filter(|statement| statement.text().starts_with("pytestmark") || statement.text().starts_with("pytest.skip"));
    let is_whole =
        |mark: &Node<'_>| mark.is(&["call", "attribute"]) && !matches!(mark.role(), Some("function" | "object"));
    marks.flat_map(Node::descendants).filter(is_whole).find_map(parking)
}

fn first_in_block(block: Node<'_>, statement: &str) -> Option<Edit> {
    let first = block.parts().next().filter(|_| block.is(&["block"]))?;
    let start = first.range().start;
    let indent = block.source()[..start].rsplit('\n').next()?;
    let text = if indent.trim().is_empty() { format!("{statement}\n{indent}") } else { format!("{statement}; ") };
    Some(Edit::insert(start, text))
}
