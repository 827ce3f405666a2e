//! Java and Kotlin, through the JUnit reports of Maven and Gradle.

use super::folder::Folder;
use super::interface::Ecosystem;
use super::recipe::{Install, Recipe, globs_in};

const GRADLE_FILES: [&str; 4] = ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
/// Java takes the home folder from the list of users, and not from `HOME`.
const MAVEN_FLAGS: &str = r#"-B -Dmaven.repo.local="$HOME/.m2/repository""#;
const GRADLE_FLAGS: &str = r#"--no-daemon --console=plain --continue -g "$HOME/.gradle""#;

pub(super) struct Java;

impl Ecosystem for Java {
    fn recipes(&self, top: &Folder<'_>) -> Vec<Recipe> {
        let builds = top.projects(&[&GRADLE_FILES[..], &["pom.xml"]].concat());
        let is_a_module =
            |folder: &Folder<'_>| builds.iter().any(|outer| outer.path != folder.path && outer.contains(&folder.path));
        let recipe = |folder: &Folder<'_>| Recipe {
            has_tests: folder.files().any(|file| file.contains("src/") && file.to_lowercase().contains("test/")),
            ..if folder.has("pom.xml") { maven(folder) } else { gradle(folder) }
        };
        builds.iter().filter(|folder| !is_a_module(folder)).map(recipe).collect()
    }
}

/// Both tools fetch a test framework only when they are about to use it, so setup asks for a test that does not exist.
fn maven(folder: &Folder<'_>) -> Recipe {
    let program = if folder.has("mvnw") { "./mvnw" } else { "mvn" };
    let no_test = "'-Dtest=*#noSuchTest' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false";
    Recipe {
        setup: Some(Install::new(folder, format!("{program} {MAVEN_FLAGS} -q --fail-never test {no_test}"))),
        junit: Some("*target/surefire-reports/TEST-*.xml"),
        protect: globs_in(folder, &[".mvn", "mvnw"]),
        ..Recipe::suite("Maven", folder, format!("{program} {MAVEN_FLAGS} --offline -Dmaven.test.failure.ignore test"))
    }
}

fn gradle(folder: &Folder<'_>) -> Recipe {
    let program = if folder.has("gradlew") { "./gradlew" } else { "gradle" };
    let setup =
        format!("{program} {GRADLE_FLAGS} --version && ({program} {GRADLE_FLAGS} test --tests noSuchTest || true)");
    Recipe {
        setup: Some(Install::new(folder, setup)),
        junit: Some("*build/test-results/*.xml"),
        protect: globs_in(folder, &["gradle/wrapper", "gradlew"]),
        ..Recipe::suite("Gradle", folder, format!("{program} {GRADLE_FLAGS} --offline --no-build-cache cleanTest test"))
    }
}
