//! Any project whose Makefile has a `test` or `check` target.

use super::folder::Folder;
use super::interface::Ecosystem;
use super::recipe::{Recipe, globs_in};

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const TARGETS: [&str; 2] = ["test", "check"];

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
}

fn recipe(folder: &Folder<'_>) -> Option<Recipe> {
    let makefile = MAKEFILES.into_iter().find(|name| folder.has(name))?;
    let text = folder.text(makefile);
    let target = TARGETS.into_iter().find(|target| text.lines().any(|line| defines(line, target)))?;
    // Many such targets name no tests. The target then counts as one, so that the base's tests still run on the work.
    // `-B` keeps a file that is named like the target, or a committed program, from standing in for a build.
    let report = |result: &str| format!(r#"printf "\n{result} 1 - make {target}\n1..1\n""#);
    let command =
        format!("if make -B -f {makefile} {target}; then {}; else {}; false; fi", report("ok"), report("not ok"));

    let included = text.lines().filter_map(|line| line.trim_start_matches(['-', 's']).strip_prefix("include "));
    let mut obeyed: Vec<&str> = included.flat_map(str::split_whitespace).filter(|name| !name.contains('$')).collect();
    obeyed.extend(MAKEFILES);
    let mut protect = globs_in(folder, &obeyed);
    for inner in folder.all_holding(&MAKEFILES).iter().filter(|inner| inner.path != folder.path) {
        protect.extend(globs_in(inner, &MAKEFILES));
    }
    Some(Recipe { protect, ..Recipe::suite("Make", folder, command) })
}

fn defines(line: &str, target: &str) -> bool {
    let Some((targets, rest)) = line.split_once(':').filter(|_| !line.starts_with(['\t', '#'])) else { return false };
    !rest.starts_with('=') && !targets.contains('=') && targets.split_whitespace().any(|name| name == target)
}
