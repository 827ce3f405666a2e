//! In a workspace, a change runs the packages that it can affect, and no others.
//!
//! Each workspace has `core`, and `app`, which depends on it.

use crate::projects::with_registries;
use crate::support::World;

/// The ids of the suites that were run, and not taken from an earlier packet.
fn suites_run(world: &World) -> Vec<String> {
    let ran = world.run("evaluate --producer builder --faults 0s");
    let packet = ran.passes().stdout.lines().find_map(|line| line.strip_prefix("Packet")).unwrap().trim().to_owned();
    let manifest = world.json(&format!("{packet}/evidence-manifest.json"));
    let checks = manifest["checks"].as_array().unwrap().iter();
    let fresh = checks.filter(|check| !check["observation"].as_str().unwrap().contains("Reused"));
    let ids = fresh.map(|check| check["id"].as_str().unwrap().to_owned());
    ids.filter(|id| id.ends_with("-tests")).collect()
}

fn follows_the_graph(world: &World, core: &str, app: &str) {
    let both = ["libs-app-tests", "libs-core-tests"];
    world.sh("git init -q -b main; commit; git checkout -qb change; echo one > libs/app/notes.txt; commit");
    assert_eq!(suites_run(world), both);
    world.sh(&format!("echo >> {app}; commit"));
    assert_eq!(suites_run(world), ["libs-app-tests"]);
    world.sh(&format!("echo >> {core}; commit"));
    assert_eq!(suites_run(world), both);

    world.sh(&format!("mkdir libs/new; cp {app} libs/new"));
    world.evaluate("--faults 0s").is_blocked("libs/new/");
    world.sh(&format!("rm -r libs/new; sed -i s/5/4/ {core}"));
    world.evaluate("--faults 0s").fails().says("libs-app-tests");
}

fn node_workspace(world: &World, version: &str) {
    let test = |body: &str| format!("require('node:test')('works', () => require('node:assert').ok({body}));");
    let scripts = r#""version": "1.0.0", "scripts": {"test": "node --test"}"#;
    world.write("repo/libs/core/package.json", &format!(r#"{{"name": "core", {scripts}}}"#));
    world.write("repo/libs/core/index.js", "exports.fee = 5;\n");
    world.write("repo/libs/core/a.test.js", &test("require('./index').fee"));
    world.write(
        "repo/libs/app/package.json",
        &format!(r#"{{"name": "app", {scripts}, "dependencies": {{"core": "{version}"}}}}"#),
    );
    world.write("repo/libs/app/index.js", "exports.total = require('core').fee;\n");
    world.write("repo/libs/app/a.test.js", &test("require('./index').total == 5"));
    follows_the_graph(world, "libs/core/index.js", "libs/app/index.js");
}

#[test]
fn npm() {
    let Some(world) = with_registries("npm --version") else { return };
    world.write("repo/package.json", r#"{"workspaces": ["libs/*"], "scripts": {"test": "npm test --workspaces"}}"#);
    node_workspace(&world, "1.0.0");
}

#[test]
fn pnpm() {
    let Some(world) = with_registries("npm --version") else { return };
    world.write("repo/package.json", r#"{"scripts": {"test": "pnpm -r test"}}"#);
    world.write("repo/pnpm-workspace.yaml", "packages:\n  # All of them\n  - 'libs/*'\n");
    node_workspace(&world, "workspace:*");
}

#[test]
fn uv() {
    let Some(world) = with_registries("uv --version") else { return };
    let root = "[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.uv.sources]\ncore = { workspace = true }\n\
                [dependency-groups]\ndev = ['pytest']";
    world.write("repo/pyproject.toml", root);
    for (name, needs, source, holds) in
        [("core", "", "fee = 5\n", "> 0"), ("app", "'core'", "from core import fee\n", "== 5")]
    {
        let build = "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'";
        let manifest = format!("[project]\nname = '{name}'\nversion = '1'\ndependencies = [{needs}]\n{build}");
        world.write(&format!("repo/libs/{name}/pyproject.toml"), &manifest);
        world.write(&format!("repo/libs/{name}/src/{name}/__init__.py"), source);
        let test = format!("from {name} import fee\n\n\ndef test_fee():\n    assert fee {holds}\n");
        world.write(&format!("repo/libs/{name}/tests/test_fee.py"), &test);
    }
    world.sh("uv lock -q");
    follows_the_graph(&world, "libs/core/src/core/__init__.py", "libs/app/src/app/__init__.py");
}

#[test]
fn go_work() {
    let Some(world) = with_registries("go version") else { return };
    world.write("repo/go.work", "go 1.21\nuse (\n./libs/core\n./libs/app\n)\n");
    let app = "import \"example.test/core\"\n\nconst Fee = core.Fee\n";
    for (name, source, wrong) in [("core", "const Fee = 5\n", "== 0"), ("app", app, "!= 5")] {
        world.write(&format!("repo/libs/{name}/go.mod"), &format!("module example.test/{name}\n\ngo 1.21\n"));
        world.write(&format!("repo/libs/{name}/fee.go"), &format!("package {name}\n\n{source}"));
        let test = format!(
            "package {name}\n\nimport \"testing\"\n\nfunc TestFee(t *testing.T) {{ if Fee {wrong} {{ t.Fail() }} }}\n"
        );
        world.write(&format!("repo/libs/{name}/fee_test.go"), &test);
    }
    follows_the_graph(&world, "libs/core/fee.go", "libs/app/fee.go");
}
