//! Choosing faults in the code that some tests exercise, as far as the names in their source can tell.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fastrand::Rng;

use super::inputs::SharedFixtures;
use super::sources::{SourceFile, Sources, TestSource};
use crate::support::error::Result;
use crate::support::text::file_name;
use crate::syntax::{Declaration, Fault, FaultKind, TokenKind};
use crate::workspace::Tree;

/// How many calls away from a test its code is looked for.
const DEPTH: usize = 3;

#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) file: Arc<SourceFile>,
    pub(super) fault: Fault,
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.file.path == other.file.path && self.fault.edit == other.fault.edit
    }
}

/// The same trees give the same choices.
pub(super) fn seeded(tree: &Tree) -> Rng {
    Rng::with_seed(tree.digest().bytes().iter().fold(0, |seed: u64, byte| seed.rotate_left(8) ^ u64::from(*byte)))
}

/// Up to `most` faults. The tests take turns, and each takes the fault that is nearest to it.
pub(super) fn faults_near(
    tests: &[&TestSource],
    tree: &Tree,
    mut sources: Sources,
    is_a_test_file: &dyn Fn(&str) -> bool,
    most: usize,
) -> Result<Vec<Candidate>> {
    let mut names: Vec<HashMap<String, usize>> = tests.iter().map(|test| with_helpers(test)).collect();
    for depth in 0..DEPTH {
        let frontier: HashSet<&str> =
            names.iter().flatten().filter(|(_, found_at)| **found_at == depth).map(|(name, _)| &**name).collect();
        sources.search(tree, |_| true, frontier)?;
        let declarations = by_name(&sources);
        for names in names.iter_mut().filter(|_| depth + 1 < DEPTH) {
            let reached = names
                .iter()
                .filter(|(_, found_at)| **found_at == depth)
                .filter_map(|(name, _)| declarations.get(&**name))
                .flatten();
            let called: Vec<String> = reached
                .flat_map(|(_, found)| &found.tokens)
                .filter(|token| token.kind == TokenKind::Name)
                .map(|token| token.text.clone())
                .collect();
            for name in called {
                names.entry(name).or_insert(depth + 1);
            }
        }
    }

    for (test, names) in tests.iter().zip(&mut names).take(most) {
        if !names_some_code(names, &sources, is_a_test_file) {
            let imported = declared_in_imported_files(test, tree, &mut sources, is_a_test_file)?;
            names.extend(imported.into_iter().map(|name| (name, 0)));
        }
    }

    let (declarations, mut random) = (by_name(&sources), seeded(tree));
    let ranked = |names: &HashMap<String, usize>| {
        let mut names: Vec<_> = names.iter().collect();
        names.sort();
        let mut faults = Vec::new();
        for (name, depth) in names {
            let namesakes = declarations.get(&**name).map_or(&[][..], Vec::as_slice);
            for (file, found) in
                namesakes.iter().filter(|(file, found)| !found.is_test_code && !is_a_test_file(&file.path))
            {
                // A name that many things have, or a whole class, says less about what a test runs.
                let vagueness = namesakes.len().ilog2()
                    + if found.required_parameters.is_none() && found.lines.len() > 10 { 3 } else { 0 };
                let inside = file
                    .outline
                    .iter()
                    .flat_map(|outline| &outline.faults)
                    .filter(|fault| fault.kind != FaultKind::Coarse)
                    .filter(|fault| found.range.contains(&fault.edit.range.start));
                faults.extend(inside.map(|fault| ((depth * 2, vagueness), random.u32(..), *file, fault)));
            }
        }
        faults.sort_by_key(|((depth, vagueness), lot, ..)| {
            (depth + usize::try_from(*vagueness).unwrap_or_default(), *lot)
        });
        faults.into_iter().map(|(.., file, fault)| Candidate { file: file.clone(), fault: fault.clone() })
    };
    let mut queues: Vec<_> = names.iter().take(most).map(ranked).collect();
    let mut chosen: Vec<Candidate> = Vec::new();
    for turn in (0..queues.len()).cycle().take(most * queues.len()) {
        let next = queues[turn].find(|candidate| !chosen.contains(candidate));
        chosen.extend(next.filter(|_| chosen.len() < most));
    }
    Ok(chosen)
}

fn names_some_code(names: &HashMap<String, usize>, sources: &Sources, is_a_test_file: &dyn Fn(&str) -> bool) -> bool {
    let code = sources.outlines().filter(|(file, _)| !is_a_test_file(&file.path));
    let mut declarations = code.flat_map(|(_, outline)| &outline.declarations);
    declarations.any(|found| !found.is_test_code && names.contains_key(&found.name))
}

/// A test may know its code by another name, as after a default import. Then all that it imports stands in.
fn declared_in_imported_files(
    test: &TestSource,
    tree: &Tree,
    sources: &mut Sources,
    is_a_test_file: &dyn Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let Some(own) = &test.file.outline else { return Ok(Vec::new()) };
    let is_imported = |path: &str| {
        let stem = file_name(path).split('.').next().unwrap_or_default();
        // `require("..")` names no file.
        !is_a_test_file(path) && (own.imported.contains(stem) || path == "index.js")
    };
    sources.search(tree, is_imported, ["("])?;
    let imported = sources.outlines().filter(|(file, _)| is_imported(&file.path));
    Ok(imported.flat_map(|(_, outline)| &outline.declarations).map(|found| found.name.clone()).collect())
}

/// The names in a test, and in the helpers of its own file that it names. An old helper may be gone from the work.
fn with_helpers(test: &TestSource) -> HashMap<String, usize> {
    let tokens = SharedFixtures::default().tokens_used_by(test, &[]);
    let names = tokens.into_iter().filter(|token| token.kind == TokenKind::Name).map(|token| &token.text);
    names.chain(test.is_doctest.then_some(&test.name)).map(|name| (name.clone(), 0)).collect()
}

fn by_name(sources: &Sources) -> HashMap<&str, Vec<(&Arc<SourceFile>, &Declaration)>> {
    let mut declarations: HashMap<&str, Vec<_>> = HashMap::new();
    for (file, outline) in sources.outlines() {
        outline.declarations.iter().for_each(|found| declarations.entry(&found.name).or_default().push((file, found)));
    }
    declarations
}
