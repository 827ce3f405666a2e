//! The starter plan for Cargo.

use super::{Project, Recipe, strings};

pub(super) fn recipe(project: &Project<'_>) -> Option<Recipe> {
    project.has("Cargo.toml").then(|| Recipe {
        ecosystem: "Cargo",
        // Stopping at the first failure would hide which of the base's tests pass.
        test: "cargo test --workspace --no-fail-fast".into(),
        // Cargo reads no manifest whose sources are missing, so this needs the whole tree.
        setup: "cargo fetch".into(),
        // Its settings can put any program in the place of a test.
        protect: strings(&[".cargo"]),
        ..Recipe::default()
    })
}
