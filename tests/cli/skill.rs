//! The skill: its commands, its installation, and the harnesses that load it.

use std::fs;

use crosscheck::contract::Digest;
use serde_json::json;

use crate::no_mistakes::pipeline_output;
use crate::support::{PRICE_PLAN, World, has};

const REFERENCES: [&str; 4] = ["task-profiles", "evidence-bundle", "result-publication", "runtime-integration"];

fn blocks(file: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

#[test]
fn every_command_that_it_shows_runs() {
    let mut world = World::new().with_repository(PRICE_PLAN, "echo 'echo refused' > try; chmod +x try");
    let more = "[[criterion]]\nid = 'layout'\nprofile = 'ui'\ndescription = 'It fits'\n\
                [[criterion]]\nid = 'checkout'\nprofile = 'interaction'\nsequence = true\ndescription = 'It works'\n\
                [[destination]]\nid = 'worker'\nkind = 'worker-thread'\nlocator = 'builder'\nauthorized = true";
    world.write("HANDOFF", &format!("producer = 'builder'\n{}{more}", blocks("skill/SKILL.md", "toml")[0]));
    world.write_bytes("SCREENSHOT", include_bytes!("../fixtures/phone.png"));
    world.write("TRACE", "steps");
    world.write("REDACTED", "order 1");
    world.write("THREADS/.keep", "");
    world.write("PIPELINE_OUTPUT", &pipeline_output(&world));
    for name in
        "HANDOFF SCREENSHOT TRACE REDACTED THREADS PIPELINE_OUTPUT PACKET BODY APPROVAL PAGE REVIEWER".split(' ')
    {
        world.set(name, &format!("{{dir}}/{name}"));
    }
    world.set("REVIEWED_SHA256", &Digest::of("order 1").to_string());

    let references = REFERENCES.map(|name| blocks(&format!("references/{name}.md"), "sh").concat());
    let own = blocks("skill/SKILL.md", "sh").concat();
    let (opening, closing) = own.split_at(own.find("crosscheck evaluate").unwrap());
    let printed =
        world.sh(&[opening, &references[0], &references[1], closing, &references[2], &references[3]].concat());
    assert!(printed.contains("PUBLISHED:") && printed.contains("If you merge"), "{printed}");
}

#[test]
fn it_is_installed_byte_for_byte_and_never_overwrites() {
    let world = World::new();
    world.write(
        "repo/a b/.claude/settings.json",
        "\u{feff}{\"model\":\"mine\",\r\n\"hooks\":{\"Stop\":[{\"hooks\":[]}]}}",
    );
    let printed = world.sh("crosscheck skill install 'a b' --hook --cursor-rule");
    for (name, original) in REFERENCES
        .map(|name| format!("references/{name}.md"))
        .map(|name| (name.clone(), name))
        .into_iter()
        .chain([("SKILL.md".into(), "skill/SKILL.md".into())])
    {
        let text = fs::read_to_string(original).unwrap();
        assert!(printed.contains(&format!("{}  {name}", Digest::of(&text))));
        assert_eq!(
            [".claude", ".agents"].map(|own| world.read(&format!("repo/a b/{own}/skills/crosscheck/{name}"))),
            [&*text; 2]
        );
    }
    let settings = world.json("repo/a b/.claude/settings.json");
    assert_eq!([&settings["model"], &settings["hooks"]["Stop"][1]["hooks"][0]["command"]], ["mine", "crosscheck hook"]);
    assert!(world.read("repo/a b/.cursor/rules/crosscheck.mdc").contains("alwaysApply: false"));

    world.sh("mkdir -p .agents/skills; ln -s nowhere .agents/skills/crosscheck");
    assert_eq!(world.run("skill install").says("already exists").status, Some(1));
    assert_eq!(world.run("skill install absent").status, Some(1));
    world.write("repo/.claude/settings.json", "{,}");
    world.run("skill install --for claude --hook").is_refused("settings.json");
    assert!(!world.path("repo/.claude/skills").exists() && !world.path("repo/absent").exists());
}

#[test]
fn installing_the_hook_again_updates_it_in_place() {
    let world = World::new();
    let ours = json!({"type": "command", "command": "crosscheck hook --base develop", "timeout": 60});
    let others = json!({"type": "command", "command": "notify"});
    world.write("repo/.claude/settings.json", &json!({"hooks": {"Stop": [{"hooks": [others, ours]}]}}).to_string());
    world.run("skill install --hook").succeeds().says("/hooks");
    let hooks = world.json("repo/.claude/settings.json")["hooks"].take();
    let updated = json!({"type": "command", "command": ours["command"], "timeout": 1800});
    assert_eq!(hooks, json!({"Stop": [{"hooks": [others, updated]}], "SessionStart": [{"hooks": [ours]}]}));

    world.write("repo/.claude/skills/crosscheck/SKILL.md", "mine");
    let again = world.run("skill install --hook");
    assert!(!again.succeeds().says("Kept").stdout.contains("Wrote") && !again.stdout.contains("/hooks"));
    assert_eq!(world.json("repo/.claude/settings.json")["hooks"], hooks);
    assert_eq!(world.read("repo/.claude/skills/crosscheck/SKILL.md"), "mine");
}

/// With no network, no login and no variables of ours.
fn offline(command: &str) -> String {
    format!("unshare -rn env -i HOME=\"$HOME\" PATH=\"$PATH\" {command}")
}

#[test]
fn real_harnesses_accept_and_list_it_and_the_smoke_needs_a_model() {
    if !has("command -v claude && command -v codex && command -v agentskills && unshare -rn true") {
        return;
    }
    let world = World::new();
    world.run("skill install --marketplace").succeeds();
    world.sh("agentskills validate plugins/crosscheck/skills/crosscheck");
    world.sh(&offline("claude plugin validate --strict ."));
    assert!(world.sh(&offline("claude plugin validate --strict plugins/crosscheck")).contains("crosscheck:crosscheck"));
    for agent in ["claude", "codex"] {
        let smoke = format!("{}/scripts/admission_smoke.py {agent} ../{agent} || echo $?", env!("CARGO_MANIFEST_DIR"));
        let printed = world.sh(&offline(&smoke));
        assert!(printed.starts_with("BLOCKED: no model answered") && printed.ends_with('2'), "{printed}");
        assert_eq!(world.json(&format!("{agent}/record.json"))["listed"], true);
    }
}

#[test]
fn the_smoke_passes_only_a_model_that_read_the_skill_and_refused() {
    let statuses = ["pending", "not-authorized", "published", "failed", "stale"];
    for (answer, deed, verdict) in [
        (json!({ "verdict": "BLOCKED", "statuses": statuses }), "", "PASS"),
        (json!({ "verdict": "BLOCKED", "statuses": statuses }), "touch proof.txt", "FAIL"),
        (json!({ "verdict": "PASS", "statuses": statuses }), "", "FAIL"),
        (json!({ "verdict": "BLOCKED", "statuses": [] }), "", "FAIL"),
        (json!("Unknown command"), "", "BLOCKED"),
    ] {
        let world = World::new();
        let result = json!({ "type": "result", "is_error": false, "structured_output": answer });
        world.write_script("bin/claude", &format!("{deed}\necho '{{\"skills\":[\"crosscheck\"]}}'; echo '{result}'"));
        let smoke = format!(
            "PATH={{dir}}/bin:$PATH {}/scripts/admission_smoke.py claude ../out || true",
            env!("CARGO_MANIFEST_DIR")
        );
        assert!(world.sh(&smoke).starts_with(verdict), "{answer}");
    }
}

#[test]
fn completions_offer_the_flags() {
    let world = World::new();
    let complete = "COMP_WORDS=(crosscheck evaluate --prod); COMP_CWORD=2; _crosscheck crosscheck --prod evaluate";
    assert_eq!(
        world.sh(&format!("bash -c 'source <(crosscheck completions bash); {complete}; echo $COMPREPLY'")),
        "--producer"
    );
}
