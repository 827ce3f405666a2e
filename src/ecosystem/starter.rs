//! The text of a first plan, from the recipes of the ecosystems in a folder.

use std::fmt::Write;
use std::path::Path;

use toml::Value;

use super::interface::{Ecosystem, Project, Recipe};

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

/// The plan's text, and the ecosystems that it covers.
pub(super) fn for_project(folder: &Path, ecosystems: &[&dyn Ecosystem]) -> (String, Vec<&'static str>) {
    let project = Project(folder);
    let recipes: Vec<Recipe> = ecosystems.iter().filter_map(|ecosystem| ecosystem.recipe(&project)).collect();
    let text = if recipes.is_empty() { BLANK.into() } else { render(&recipes) };
    (HEADING.to_owned() + &text, recipes.iter().map(|recipe| recipe.ecosystem).collect())
}

fn render(recipes: &[Recipe]) -> String {
    let list = |part: fn(&Recipe) -> &[String]| Value::from(recipes.iter().flat_map(part).cloned().collect::<Vec<_>>());
    let setup = Value::from(recipes.iter().map(|recipe| &*recipe.setup).collect::<Vec<_>>().join(" && "));
    let mut text = String::new();
    if recipes.iter().any(|recipe| !recipe.protect.is_empty()) {
        let _ = writeln!(
            text,
            "\n# These decide what the commands below run.\nprotect = {}",
            list(|recipe| &recipe.protect)
        );
    }
    let _ = writeln!(text, "\n[sandbox]\nsetup = {setup}");
    if recipes.iter().all(|recipe| !recipe.setup_inputs.is_empty()) {
        let _ = writeln!(text, "setup_inputs = {}", list(|recipe| &recipe.setup_inputs));
    }
    for recipe in recipes {
        let id = if recipes.len() == 1 { "tests".into() } else { format!("{}-tests", recipe.ecosystem.to_lowercase()) };
        let _ = writeln!(text, "\n[[criterion]]\nid = \"{id}\"\ndescription = \"The tests pass\"");
        let _ = writeln!(text, "test = {}", Value::from(&*recipe.test));
    }
    text
}
