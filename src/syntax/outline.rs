//! All that the rules need to know of one source file.

use std::collections::HashSet;
use std::ops::Range;

use super::conditions::{self, Condition, Constants};
use super::definition::{Assertion, Definition, Statement};
use super::faults::{self, Fault};
use super::language::{Language, Region, RegionKind, TestSite};
use super::skips;
use super::tokens::{self, Token, TokenKind};
use super::tree::{Edit, Node, Tree};

#[derive(Default)]
pub(crate) struct Outline {
    pub(crate) tests: Vec<Definition>,
    pub(crate) declarations: Vec<Declaration>,
    pub(crate) regions: Vec<Region>,
    /// Where an item can be added to each module or type, by its path.
    pub(crate) containers: Vec<(String, usize)>,
    /// The tokens outside tests and imports, each with whether a region holds it.
    pub(crate) support: Vec<(Token, bool)>,
    /// The words of its imports, among which are the names of the files that it uses.
    pub(crate) imported: HashSet<String>,
    pub(crate) constants: Constants,
    pub(crate) conditions: Vec<Condition>,
    /// The literals that the code compares with or chooses by.
    pub(crate) tested_values: HashSet<Token>,
    pub(crate) faults: Vec<Fault>,
    /// The lines on which an error is dropped.
    pub(crate) swallowed_errors: Vec<usize>,
}

/// A function, type or value with a name, outside any test.
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) range: Range<usize>,
    pub(crate) lines: Range<usize>,
    pub(crate) tokens: Vec<Token>,
    /// How many arguments a function cannot do without.
    pub(crate) required_parameters: Option<usize>,
    /// Makes a function fail as soon as it is called.
    pub(crate) abort: Option<Edit>,
    pub(crate) is_test_code: bool,
}

impl Outline {
    pub(super) fn parse(language: &dyn Language, path: &str, text: &str) -> Option<Self> {
        let tree = Tree::new(language.grammar(path), text)?;
        let root = tree.root();
        // Grammars lag behind their languages, so a small error does not discard the file.
        let errors = root.descendants().filter(|node| tree.has_errors && node.kind() == "ERROR");
        if errors.map(|node| node.range().len()).sum::<usize>() * 20 > text.len() {
            return None;
        }

        let mut outline = Self::default();
        let (mut last_test, mut region_end) = (None::<Node<'_>>, 0);
        let (mut test_ranges, mut code) = (HashSet::new(), Vec::new());
        for node in root.descendants() {
            if node.range().start >= region_end
                && let Some((region, doctest)) = language.region(node)
            {
                if matches!(region.kind, RegionKind::Items { .. }) {
                    region_end = region.range.end;
                }
                outline.regions.push(region);
                outline.tests.extend(doctest);
            }
            let is_test_code = node.range().start < region_end;
            if last_test.is_some_and(|test| test.contains(node)) {
                continue;
            }
            if let Some(site) = language.test(node) {
                last_test = Some(node);
                test_ranges.extend(site.header.iter().chain([&node]).map(|part| part.range()));
                outline.tests.push(define(language, node, site, path));
                continue;
            }
            outline.declarations.extend(declare(language, node, is_test_code));
            if !is_test_code {
                code.push(node);
            }
        }
        outline.regions.sort_by_key(|region| region.range.start);
        outline.containers = containers(language, root);
        outline.support = outline.support_of(language, root, &test_ranges);
        let imports = code.iter().filter(|node| is_an_import(language, **node));
        let words = imports.flat_map(|node| node.text().split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)));
        outline.imported = words.map(str::to_owned).collect();
        outline.constants = conditions::constants(language, &code);
        outline.conditions = conditions::find(language, &code, &outline.constants);
        outline.tested_values = conditions::tested_values(language, &code, &outline.constants);
        outline.faults = code.iter().flat_map(|node| faults::at(language, *node)).collect();
        outline.swallowed_errors =
            code.iter().filter(|node| language.swallows_an_error(**node)).map(|node| node.line()).collect();
        Some(outline)
    }

    fn support_of(&self, language: &dyn Language, root: Node<'_>, tests: &HashSet<Range<usize>>) -> Vec<(Token, bool)> {
        let is_left_out = |node: Node<'_>| {
            let is_a_title = || node.parent().and_then(Node::parent).is_some_and(|call| language.scope(call).is_some());
            let is_text = tokens::literal_kind(node).is_some();
            let is_documentation = || node.parent().is_some_and(|parent| parent.is(&["expression_statement"]));
            is_an_import(language, node)
                || tests.contains(&node.range())
                || (is_text && (is_a_title() || is_documentation()))
        };
        let is_test_code = |node: Node<'_>| {
            let later = self.regions.partition_point(|region| region.range.start <= node.range().start);
            self.regions[..later].last().is_some_and(|region| node.range().end <= region.range.end)
        };
        let of_part =
            |part| tokens::except(part, is_left_out).into_iter().map(move |token| (token, is_test_code(part)));
        root.parts().flat_map(of_part).collect()
    }
}

fn is_an_import(language: &dyn Language, node: Node<'_>) -> bool {
    let vocabulary = language.vocabulary();
    node.is(vocabulary.imports) || (node.is(vocabulary.calls) && node.text_of("function") == "require")
}

fn define(language: &dyn Language, node: Node<'_>, site: TestSite<'_>, path: &str) -> Definition {
    let mut scopes: Vec<_> = node.ancestors().filter_map(|outer| language.scope(outer)).collect();
    scopes.reverse();
    let start = site.header.iter().chain([&node]).map(|part| part.range().start).min().unwrap_or_default();
    let mut definition = Definition {
        parked: site.parked.or_else(|| scopes.iter().find_map(|scope| scope.parked)),
        scope: scopes.into_iter().map(|scope| scope.name).collect(),
        name: site.name,
        line: node.line(),
        text: node.source()[start..node.range().end].to_owned(),
        parked_cases: site
            .header
            .iter()
            .flat_map(|part| part.descendants())
            .filter(|part| language.parks_a_case(*part))
            .count(),
        header: site.header.into_iter().flat_map(tokens::of).collect(),
        table: node.ancestors().filter_map(looped_over).flat_map(tokens::of).collect(),
        failing_statement: site.failing_statement,
        ..Definition::default()
    };
    let Some(body) = site.body else { return definition };

    let mut may_have_returned = false;
    for statement in statements(body) {
        let mut is_assertion = false;
        for inner in statement.descendants() {
            let is_guarded = || {
                inner
                    .ancestors()
                    .take_while(|outer| *outer != body && body.contains(*outer))
                    .any(|outer| language.is_guard(outer))
            };
            let is_own = || {
                !inner
                    .ancestors()
                    .take_while(|outer| *outer != body)
                    .any(|outer| outer.is(language.vocabulary().functions))
            };
            may_have_returned |= (inner.is(language.vocabulary().returns) && is_guarded() && is_own())
                || inner.is(&["continue_statement"]);
            let Some(assertion) = language.assertion(inner, path) else { continue };
            is_assertion |= inner.range().start == statement.range().start;
            let expected = assertion.expected.into_iter().flat_map(tokens::of);
            definition.assertions.push(Assertion {
                line: inner.line(),
                method: assertion.method,
                expected: expected.filter(Token::is_literal).collect(),
                is_guarded: may_have_returned || is_guarded(),
                wrong_expectation: assertion.wrong_expectation,
                negation: assertion.negation,
            });
        }
        definition.statements.push(Statement { tokens: tokens::of(statement), is_assertion });
    }
    definition.skips_when_wrong = skips::when_wrong(language, body, path);
    for comment in language.expected_output(body) {
        let expected =
            vec![Token { kind: TokenKind::Text, text: comment.text().trim_start_matches('/').trim().into() }];
        definition.statements.push(Statement { tokens: expected.clone(), is_assertion: true });
        definition.assertions.push(Assertion { line: comment.line(), expected, ..Assertion::default() });
    }
    definition
}

/// The list of a `for` loop, or of a call of `forEach`.
fn looped_over(node: Node<'_>) -> Option<Node<'_>> {
    if node.kind().starts_with("for_") {
        return node.field("right");
    }
    node.field("function").filter(|callee| callee.text_of("property") == "forEach")?.field("object")
}

/// The statements of a block, less its documentation. A body that is one expression is one statement.
fn statements(body: Node<'_>) -> Vec<Node<'_>> {
    let block = body.parts().find(|part| part.is(&["statement_list"])).unwrap_or(body);
    let is_documentation = |statement: &Node<'_>| {
        statement.is(&["expression_statement"]) && statement.parts().all(|part| tokens::literal_kind(part).is_some())
    };
    if body.kind().ends_with("block") {
        block.parts().filter(|statement| !is_documentation(statement)).collect()
    } else {
        vec![body]
    }
}

fn declare(language: &dyn Language, node: Node<'_>, is_test_code: bool) -> Option<Declaration> {
    let (name, functions) = (language.declared_name(node)?, language.vocabulary().functions);
    let function =
        [Some(node), node.field("value"), node.field("right")].into_iter().flatten().find(|part| part.is(functions));
    let has_a_name = |outer: Node<'_>| {
        [Some(outer), outer.parent()].into_iter().flatten().any(|named| language.declared_name(named).is_some())
    };
    if function.is_none() && node.ancestors().any(|outer| outer.is(functions) && has_a_name(outer)) {
        return None;
    }
    let is_required = |parameter: &Node<'_>| {
        let is_optional = ["default", "optional", "splat", "rest", "variadic", "assignment", "separator"];
        !is_optional.iter().any(|word| parameter.kind().contains(word)) && parameter.field("value").is_none()
    };
    // Go declares several parameters of one type at once.
    let names = |parameter: Node<'_>| parameter.children().filter(|part| part.role() == Some("name")).count().max(1);
    let required = |function: Node<'_>| {
        function.field("parameters").map_or(1, |list| list.parts().filter(is_required).map(names).sum())
    };
    let whole = node.parent().filter(|parent| parent.is(&["decorated_definition"])).unwrap_or(node);
    Some(Declaration {
        name: name.to_owned(),
        range: whole.range(),
        lines: whole.line()..whole.line() + whole.text().lines().count(),
        tokens: tokens::except(whole, |inner| inner != node && language.test(inner).is_some()),
        required_parameters: function.map(required),
        abort: function.and_then(|function| language.abort(function.field("body")?)),
        is_test_code,
    })
}

fn containers(language: &dyn Language, root: Node<'_>) -> Vec<(String, usize)> {
    let bodies = root.descendants().filter(|node| node.is(&["declaration_list"]));
    let ends = bodies.map(|body| (language.path_of(body), body.range().end - 1));
    ends.chain([(String::new(), root.source().len())]).collect()
}
