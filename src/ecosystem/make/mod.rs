//! Any project whose Makefile has a `test` or `check` target.

mod edits;
mod lines;

use lines::{Kind, MAKEFILES, Reach};

use super::folder::Folder;
use super::interface::{BuildEdit, Ecosystem};
use super::programs::{counted_as_one, likely_tests};
use super::recipe::Recipe;
use crate::syntax::shell::SimpleCommand;

const TARGETS: [&str; 3] = ["test", "check", "tests"];

pub(super) struct Make;

impl Ecosystem for Make {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        let mut recipes: Vec<Recipe> = Vec::new();
        for folder in top.projects(&MAKEFILES) {
            if !recipes.iter().any(|outer| top.child(&outer.dir).contains(&folder.path)) {
                recipes.extend(recipe(&folder));
            }
        }
        recipes
    }

    fn wraps_others(&self) -> bool {
        true
    }

    fn is_test_file(&self, name: &str) -> bool {
        let Some((stem, ending)) = name.rsplit_once('.') else { return false };
        let names_tests =
            |word: &str| ["test", "tests", "unittest", "unittests", "runtests", "testsuite"].contains(&word);
        ["c", "cc", "cpp", "cxx", "h", "hpp", "sh"].contains(&ending) && stem.split(['_', '-']).any(names_tests)
    }

    fn build_files(&self, call: &SimpleCommand, folder: &Folder<'_>) -> Vec<String> {
        let lines = call.arguments_of("make").map(|arguments| Reach::of(folder, arguments).lines);
        let mut files: Vec<String> = lines.into_iter().flatten().map(|line| line.file).collect();
        files.dedup();
        files
    }

    fn suspect_build_edit(&self, call: &SimpleCommand, before: &Folder<'_>, after: &Folder<'_>) -> Option<BuildEdit> {
        edits::first_suspect(before, after, call.arguments_of("make")?)
    }
}

fn recipe(folder: &Folder<'_>) -> Option<Recipe> {
    let makefile = MAKEFILES.into_iter().find(|name| folder.has(name))?;
    let lines = lines::parse(makefile, &folder.text(makefile));
    let targets: Vec<&String> =
        lines.iter().filter(|line| line.kind == Kind::Rule).flat_map(|rule| &rule.names).collect();
    let target = TARGETS.into_iter().find(|wanted| targets.iter().any(|target| target == wanted))?;
    let reach = Reach::of(folder, &[target.to_owned()]);
    // `-B` keeps a file that is named like the target, or a committed program, from standing in for a build.
    let command = counted_as_one(&format!("make -B -f {makefile} {target}"), &format!("make {target}"));
    let named_tests = likely_tests(folder, |name| reach.names.contains(name));
    Some(Recipe { named_tests, ..Recipe::suite("Make", folder, command) })
}
