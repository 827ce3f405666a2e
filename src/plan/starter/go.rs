//! The starter plan for Go.

use super::{Project, Recipe, strings};

pub(super) fn recipe(project: &Project<'_>) -> Option<Recipe> {
    project.has("go.mod").then(|| Recipe {
        ecosystem: "Go",
        test: "go test -v ./...".into(),
        setup: "go mod download".into(),
        // The wildcards take in the modules that `replace` and `go.work` point to.
        setup_inputs: strings(&["*go.mod", "*go.sum", "go.work*"]),
        ..Recipe::default()
    })
}
