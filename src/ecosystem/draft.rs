//! A first plan, from the recipes for the projects of a repository.

use std::collections::BTreeSet;
use std::fmt::Write;

use toml::Value;

use super::folder::{Files, Index, relative_path};
use super::interface::Ecosystem;
use super::recipe::{Install, Recipe, RecipeKind};
use crate::support::text::shell_word;

const HEADING: &str =
    "# What must hold for every change. Crosscheck reads this file from the base branch, never from the change.\n";

const BLANK: &str = r#"
# A change to these paths is blocked until it is waived. List whatever the commands below obey.
# protect = ["Makefile", "scripts"]

# [sandbox]
# setup = "./scripts/install"         # runs first, with the network
# setup_inputs = ["scripts/install"]  # if setup needs only these files, its result is kept

# [[criterion]]
# id = "tests"
# test = "make -f Makefile test"      # its results are read, and set against the base's
# junit = "out/junit.xml"             # for a runner whose output Crosscheck does not read

# [[criterion]]
# id = "lint"
# run = "make -f Makefile lint"       # the exit status decides
"#;

const WIDTH: usize = 116;
/// It leaves room in an id for the recipe's name.
const LONGEST_PREFIX: usize = 40;

/// The criteria of a first plan, each with its id.
#[derive(Clone)]
pub(crate) struct DraftPlan {
    pub(crate) criteria: Vec<(String, Recipe)>,
}

impl DraftPlan {
    pub(super) fn find(files: &dyn Files, ecosystems: &[&dyn Ecosystem]) -> Self {
        let index = Index::of(files);
        let top = index.top();
        let mut recipes: Vec<Recipe> = Vec::new();
        for ecosystem in ecosystems {
            let mut found = ecosystem.recipes(&top);
            if ecosystem.wraps_others() {
                let overlap = |one: &str, other: &str| top.child(one).contains(other) || top.child(other).contains(one);
                found.retain(|own| !recipes.iter().any(|other| other.has_tests && overlap(&own.dir, &other.dir)));
            }
            recipes.extend(found);
        }
        // A suite with no test would block every change. It is kept only where there is nothing else to check.
        let has_tests = recipes.iter().any(|recipe| recipe.has_tests && !recipe.is_advisory());
        recipes.retain(|recipe| if has_tests { recipe.has_tests } else { recipe.dir.is_empty() });
        if recipes.iter().all(Recipe::is_advisory) {
            recipes.clear();
        }
        Self { criteria: ids(&recipes).into_iter().zip(recipes).collect() }
    }

    pub(crate) fn ecosystems(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.recipes().map(|recipe| recipe.ecosystem).collect();
        names.dedup();
        names
    }

    /// The text of `crosscheck.toml`. With no criteria, it is all comments.
    pub(crate) fn render(&self) -> String {
        if self.criteria.is_empty() {
            return [HEADING, BLANK].concat();
        }
        let mut text = HEADING.to_owned();
        let protect: BTreeSet<&String> = self.recipes().flat_map(|recipe| &recipe.protect).collect();
        if !protect.is_empty() {
            text += "\n# Adding or editing one of these could change what the commands below run.\n";
            write_list(&mut text, "protect", protect);
        }
        let shared = self.shared_setup();
        if let Some(setup) = shared {
            text += "\n[sandbox]\n";
            write_setup(&mut text, setup, "");
        }
        for (id, recipe) in &self.criteria {
            text += "\n[[criterion]]\n";
            write_criterion(&mut text, id, recipe, shared);
        }
        text
    }

    fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        self.criteria.iter().map(|(_, recipe)| recipe)
    }

    /// The setup for `[sandbox]`: that of the only project, or one that serves several folders.
    fn shared_setup(&self) -> Option<&Install> {
        let folders_served = |setup: &Install| {
            let served = self.recipes().filter(|recipe| recipe.setup.as_ref() == Some(setup));
            served.map(|recipe| &recipe.dir).collect::<BTreeSet<_>>().len()
        };
        let required = || self.recipes().filter(|recipe| !recipe.is_advisory());
        let best = required().filter_map(|recipe| recipe.setup.as_ref()).max_by_key(|setup| folders_served(setup))?;
        let serves_all = best.dir.is_empty() && required().all(|recipe| recipe.setup.as_ref() == Some(best));
        (serves_all || folders_served(best) > 1).then_some(best)
    }
}

/// Each id says only as much as tells its project from the others.
fn ids(recipes: &[Recipe]) -> Vec<String> {
    let mut ids: Vec<String> = Vec::new();
    for recipe in recipes {
        let shares_its_folder =
            recipes.iter().any(|other| other.dir == recipe.dir && other.ecosystem != recipe.ecosystem);
        let ecosystem = if shares_its_folder { recipe.ecosystem.to_lowercase() } else { String::new() };
        let prefix = format!("{}-{ecosystem}", recipe.dir);
        let words = format!("{prefix:.LONGEST_PREFIX$}-{}", recipe.name);
        let words: Vec<&str> =
            words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let (plain, mut number) = (words.join("-"), 1);
        let mut id = plain.clone();
        while ids.contains(&id) {
            number += 1;
            id = format!("{plain}-{number}");
        }
        ids.push(id);
    }
    ids
}

fn write_criterion(text: &mut String, id: &str, recipe: &Recipe, shared: Option<&Install>) {
    write_value(text, "id", id);
    if recipe.kind == RecipeKind::Suite {
        write_value(text, "description", "The tests pass");
    }
    if !recipe.dir.is_empty() {
        write_value(text, "dir", &recipe.dir);
    }
    match &recipe.setup {
        own if own.as_ref() == shared => {}
        Some(own) => write_setup(text, own, &recipe.dir),
        None => write_value(text, "setup", "true"),
    }
    write_value(text, if recipe.kind == RecipeKind::Suite { "test" } else { "run" }, &recipe.command);
    if let Some(reports) = recipe.junit {
        write_value(text, "junit", reports);
    }
    if recipe.is_advisory() {
        *text += "required = false\n";
    }
    write_list(text, "inputs", &recipe.inputs);
    if !recipe.known_failures.is_empty() {
        *text += "# These failed on the base, and may fail for as long as they fail there. Read the list.\n";
        write_list(text, "known_failures", &recipe.known_failures);
    }
}

/// `start` is the folder in which the plan starts it.
fn write_setup(text: &mut String, setup: &Install, start: &str) {
    if setup.dir == start {
        write_value(text, "setup", &setup.command);
    } else {
        let way = relative_path(start, &setup.dir);
        write_value(text, "setup", &format!("cd {} && {}", shell_word(&way), setup.command));
    }
    write_list(text, "setup_inputs", &setup.inputs);
}

fn write_value(text: &mut String, key: &str, value: &str) {
    let _ = writeln!(text, "{key} = {}", Value::from(value));
}

fn write_list<'a>(text: &mut String, key: &str, items: impl IntoIterator<Item = &'a String>) {
    let items: Vec<String> = items.into_iter().map(|item| Value::from(&**item).to_string()).collect();
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut().filter(|line| line.len() + item.len() < WIDTH - key.len()) {
            Some(line) => *line = format!("{line}, {item}"),
            None => lines.push(item),
        }
    }
    let _ = match &lines[..] {
        [] => Ok(()),
        [line] => writeln!(text, "{key} = [{line}]"),
        _ => writeln!(text, "{key} = [\n    {},\n]", lines.join(",\n    ")),
    };
}
