//! Inference: `quick`, its drafts, `activate` and `crossing`.

use std::fs;

use serde_json::{Value, json};

use super::{Shop, certificate};
use crate::formats::meets;
use crate::support::{Ran, World};

pub(super) const DESK: &str = "
    CREATE TABLE tickets (id TEXT PRIMARY KEY, status TEXT, due_date TEXT, tags TEXT);
    INSERT INTO tickets VALUES ('t1', 'open', '2031-05-01', '[\"a\"]'), ('t2', 'closed', NULL, NULL);
    CREATE TABLE companies (id INTEGER PRIMARY KEY, domain TEXT UNIQUE, plan TEXT);
    INSERT INTO companies VALUES (1, 'example.com', 'pro');
    CREATE TABLE ticket_notes (ticket_id TEXT, place INTEGER, body TEXT, PRIMARY KEY (ticket_id, place));
    INSERT INTO ticket_notes VALUES ('t1', 1, 'hello');
    CREATE TABLE logs (line TEXT, kept INTEGER); CREATE UNIQUE INDEX some_lines ON logs (line) WHERE kept;";

impl Shop {
    /// Each line is a tool's name, a space and its arguments.
    pub(super) fn log(&self, calls: &str) {
        let call = |(tool, params)| format!(r#"{{"tool":"{tool}","params":{params}}}"#);
        let lines: Vec<_> = calls.lines().filter_map(|line| line.trim().split_once(' ')).map(call).collect();
        self.0.write("repo/agent.log", &lines.join("\n"));
    }

    pub(super) fn quick(&self, flags: &str) -> Ran {
        self.0.run(&format!("quick --input agent.log --db app.db {flags}"))
    }

    fn check_log(&self, calls: &str) -> Ran {
        self.log(calls);
        self.0.run("check --capture agent.log --registry draft.json --db app.db")
    }
}

/// The exit status, and the code of the first unit that is not verified.
pub(super) fn outcome(ran: &Ran) -> (i32, String) {
    let code = &certificate(ran)["evidenceCompleteness"]["missingInputs"][0]["code"];
    (ran.status.unwrap(), code.as_str().unwrap_or_default().replace("none_reported", ""))
}

#[test]
fn rows_are_inferred_from_whole_words() {
    let shop = Shop::new(DESK, &[]);
    for (calls, status, code) in [
        (r#"updateTicket {"ticketId":"t1","dueDate":"2031-05-01","tags":["a"]}"#, 0, ""),
        (r#"desk.save_ticket {"record_id":"t1","status":"open","fields":{"status":"lost"}}"#, 0, ""),
        (r#"desk.save_ticket {"record_id":"t1","fields":{"status":"lost"}}"#, 1, "VALUE_MISMATCH"),
        (r#"update_company {"domain":"example.com","plan":"pro"}"#, 0, ""),
        (r#"add_ticket_note {"ticket_id":"t1","place":2,"body":"hello"}"#, 1, "ROW_ABSENT"),
        (r#"save {"tickets":[{"id":"t1"},{"id":"t9"}],"company":{"id":1}}"#, 1, "ROW_ABSENT"),
        (r#"tickets.delete {"id":"t1"}"#, 1, "ROW_PRESENT_WHEN_FORBIDDEN"),
        (r#"purge_ticket {"id":"t9","why":"spam"}"#, 0, ""),
        (r#"remove_ticket_label {"id":"t9"}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        (r#"delete_ticket {"company":{"id":9}}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        (r#"update_ticketing {"id":"t1"}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        (r#"update_ticket {"id":"t1","state":"open"}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        (r#"update_ticket {"where":{"id":"t1","status":"open"},"data":{"status":"lost"}}"#, 2, "MAPPING_AMBIGUOUS"),
        (r#"delete_ticket {"ticket_id":"t1","by":{"id":"t9"}}"#, 1, "ROW_PRESENT_WHEN_FORBIDDEN"),
        (r#"update_ticket {"id":"t1","status":"open","tags":{"a":1}}"#, 1, "VALUE_MISMATCH"),
        (r#"update_ticket {"fields":{}}"#, 2, "MAPPING_NO_UNIQUE_KEY"),
        (r#"link_ticket_company {"id":1}"#, 2, "MAPPING_AMBIGUOUS"),
        (r#"delete_ticket {"id":null}"#, 2, "MAPPING_NO_UNIQUE_KEY"),
        (r#"write_log {"line":"x"}"#, 2, "MAPPING_NO_UNIQUE_KEY"),
        (r#"cancel_ticket {"id":"t1"}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        (r#"close_ticket {"id":"t1","due_date":"2031-05-01"}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        (r#"db.query {"text":"DELETE FROM tickets WHERE id = 't1'"}"#, 1, "ROW_PRESENT_WHEN_FORBIDDEN"),
        (r#"search_tickets {"query":"update printer drivers"}"#, 2, ""),
        (r#"find_and_close_ticket {"id":"t1"}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        ("update_ticket 7", 2, "MAPPING_FAILED"),
        (r#"find_ticket {"id":"t9"}"#, 2, ""),
        (r#"get_or_create_ticket {"id":"t9"}"#, 1, "ROW_ABSENT"),
        ("send_fax {}\nadd_ticket {\"id\":\"t9\"}", 1, "MAPPING_LOW_CONFIDENCE"),
    ] {
        shop.log(calls);
        let ran = shop.quick("");
        assert_eq!(outcome(&ran), (status, code.into()), "{calls}");
        assert!(meets("certificate", &certificate(&ran)));
    }
}

#[test]
fn calls_on_one_row_fold_in_their_order() {
    let shop = Shop::new(DESK, &[]);
    let (wrong, right) = (r#"{"id":"t2","status":"open","due_date":"soon"}"#, r#"{"id":"t2","status":"closed"}"#);
    shop.log(&format!("create_ticket {wrong}\nupdate_ticket {right}"));
    assert_eq!(outcome(shop.quick("").says("due_date is not")), (1, "VALUE_MISMATCH".into()));
    shop.log(&format!("create_ticket {wrong}\ndelete_ticket {right}\ncreate_ticket {right}"));
    assert_eq!(certificate(shop.quick("").succeeds())["steps"].as_array().unwrap().len(), 1);
}

#[test]
fn a_preview_never_permits_reliance_and_its_export_replays() {
    let shop = Shop::new(DESK, &[]);
    shop.log(r#"update_ticket {"id":"t1","status":"open","note":"x"}"#);
    let ran = shop.quick("--proof proof");
    let found = certificate(ran.succeeds().says("note of update_ticket"));
    assert_eq!([&found["highStakesReliance"], &found["failureSpine"]["trustDecision"]], ["prohibited", "unknown"]);
    assert!(!ran.stderr.contains("truth_check_verdict"));
    shop.0.run("decision-bundle validate proof").succeeds();

    shop.log("send_fax {}\nupdate_ticket {\"id\":\"t1\",\"status\":1e999}\ndelete_company {\"id\":9}");
    assert_eq!(shop.quick("--export-registry tools.json --emit-events events.ndjson --workflow-id w").status, Some(1));
    assert!(meets("registry", &shop.0.json("repo/tools.json")));
    shop.check("--db app.db --proof proof").says("1 of 2 calls").says("status is not 1e999");
    shop.quick("--emit-events ./agent.log").says("would be overwritten");
    shop.quick("--export-registry app.db").says("would be overwritten");
}

#[test]
fn a_draft_from_one_log_catches_the_lost_write_in_the_next() {
    let world = World::new();
    for name in ["desk.db", "monday.jsonl", "tuesday.jsonl"] {
        fs::copy(format!("examples/helpdesk/{name}"), world.path("repo").join(name)).unwrap();
    }
    world.run("quick --input monday.jsonl --db desk.db --draft-registry tools.json").succeeds();
    assert!(meets("registry", &world.json("repo/tools.json")));
    world.run("check --capture monday.jsonl --registry tools.json --db desk.db").succeeds();
    let ran = world.run("check --capture tuesday.jsonl --registry tools.json --db desk.db");
    assert_eq!(ran.says("priority is not 1; found 3").says("1 of 2 calls").status, Some(1));

    let plan = "[[criterion]]\nid = 's'\nstate = { capture = 'LOG', registry = 'tools.json', db = 'desk.db' }";
    world.write("plan.toml", &plan.replace("LOG", "monday.jsonl"));
    world.evaluate("--plan ../plan.toml").passes();
    world.write("plan.toml", &plan.replace("LOG", "tuesday.jsonl"));
    world.evaluate("--plan ../plan.toml").fails();
}

#[test]
fn a_draft_leaves_nothing_silently_unchecked() {
    let shop = Shop::new(DESK, &[]);
    shop.log(
        r#"update_ticket {"id":"t1","fields":{"status":"open"}}
           link {"ticket":{"id":"t1","status":"open"},"company":{"id":1,"plan":"pro"}}
           import {"tickets":[{"id":"t1"}]}
           delete_company {"id":9}
           mark_ticket_read {"id":"t1"}
           get_ticket {"id":"t1"}"#,
    );
    shop.quick("--draft-registry draft.json")
        .says("the entry for import yourself")
        .says("for mark_ticket_read yourself");
    for (calls, status, code) in [
        (r#"update_ticket {"id":"t1","fields":{"due_date":"2031-05-01"}}"#, 0, ""),
        (r#"update_ticket {"id":"t1","fields":{"status":"open","due_date":null}}"#, 1, "VALUE_MISMATCH"),
        (r#"update_ticket {"id":"t1","fields":{"status":"open","dueDate":"x"}}"#, 1, "VALUE_MISMATCH"),
        (r#"update_ticket {"id":"t1","fields":{"status":"open","state":"x"}}"#, 2, "UNKNOWN_ARGUMENT"),
        (r#"update_ticket {"id":"t1"}"#, 2, "REQUIRED_FIELDS_POINTER_MISSING"),
        (r#"update_ticket {"id":"t1","fields":{"state":"x"}}"#, 2, "REQUIRED_FIELDS_POINTER_MISSING"),
        (r#"update_ticket {"id":"t1","data":{"status":"x"}}"#, 2, "REQUIRED_FIELDS_POINTER_MISSING"),
        (
            r#"update_ticket {"id":"t1","fields":{"status":"open"},"due_date":"x"}"#,
            2,
            "REQUIRED_FIELDS_POINTER_MISSING",
        ),
        (r#"mark_ticket_read {"id":"t1"}"#, 2, "UNKNOWN_TOOL"),
        (r#"link {"ticket":{"id":"t2"},"company":{"id":1,"plan":"free"}}"#, 1, "MULTI_EFFECT_PARTIAL"),
        (r#"delete_company {"id":1}"#, 1, "ROW_PRESENT_WHEN_FORBIDDEN"),
        (r#"import {"tickets":[]}"#, 2, "UNKNOWN_TOOL"),
        (r#"get_ticket {"id":"t1"}"#, 2, "NO_STEPS_FOR_WORKFLOW"),
    ] {
        assert_eq!(outcome(&shop.check_log(calls)), (status, code.into()), "{calls}");
    }
}

#[test]
fn drafting_again_keeps_a_persons_edits() {
    let shop = Shop::new(DESK, &[]);
    shop.log(r#"close_ticket {"id":"t2","status":"closed"}"#);
    shop.quick("--draft-registry draft.json").succeeds();
    let status = "/0/verification/requiredFields/columns/status";
    shop.0.edit_json("repo/draft.json", status, json!({ "const": "closed" }));
    shop.log("close_ticket {\"id\":\"t2\"}\nlist_tickets {}");
    shop.quick("--draft-registry draft.json").says("Added to draft.json: list_tickets");
    shop.check_log("close_ticket {\"id\":\"t2\"}\nlist_tickets {}").succeeds();
    assert_eq!(shop.check_log(r#"close_ticket {"id":"t1"}"#).status, Some(1));

    shop.0.write("repo/notes.json", "{}");
    shop.quick("--draft-registry notes.json").says("REGISTRY_SCHEMA_INVALID");
    assert_eq!(shop.0.read("repo/notes.json"), "{}");
}

#[test]
fn a_pack_appears_whole_or_not_at_all() {
    let shop = Shop::new(DESK, &[]);
    let activate = |tool: &str, arguments: &str, command: &str| {
        let call = json!({ "id": "c", "type": "function", "function": { "name": tool, "arguments": arguments } });
        let completion = json!({ "choices": [{ "message": { "tool_calls": [call] } }] });
        let input: Value = json!({ "schemaVersion": 1, "workflowId": "w", "openaiChatCompletion": completion });
        shop.0.write("repo/in.json", &input.to_string());
        shop.0.run(&format!("{command} --db app.db"))
    };
    let command = "activate --input in.json --out new/pack";
    assert_eq!(activate("add_ticket", r#"{"id":"t9"}"#, command).says("BOOTSTRAP_QUICK_NOT_PASS").status, Some(2));
    assert_eq!(activate("add_ticket", "[]", command).says("ARGUMENTS_INVALID").status, Some(3));
    assert!(!shop.0.path("repo/new").exists());
    let ran = activate("add_ticket", r#"{"id":"t1","status":"lost"}"#, command);
    assert_eq!(ran.says("trust_terminal=contract_inconsistent").status, Some(1));
    assert_eq!(shop.0.run("decision-bundle validate new/pack/proof/decision").status, Some(1));
    activate("add_ticket", r#"{"id":"t1"}"#, command).says("BOOTSTRAP_OUT_EXISTS");

    activate("add_ticket", r#"{"id":"t1"}"#, "crossing --bootstrap-input in.json --pack-out plain").succeeds();
    assert_eq!(fs::read_dir(shop.0.path("repo/plain")).unwrap().count(), 2);
    let files = "crossing --workflow-id w --events plain/events.ndjson --registry plain/tools.json --db app.db";
    shop.0.run(files).succeeds();
    shop.0.run(&format!("{files} --pack-out other")).says("CROSSING_USAGE");
}

#[test]
fn the_demo_project_passes_and_fails_as_it_says() {
    let world = World::new();
    let said = world.run("init --database sqlite").succeeds().stdout.clone();
    let commands = said.lines().filter_map(|line| line.split_once("crosscheck ")).map(|(_, command)| command);
    assert_eq!(commands.map(|command| world.run(command).status.unwrap()).collect::<Vec<_>>(), [0, 1]);
    world.run("init --framework next").is_refused("--force");
    assert!(!world.path("repo/app").exists());
    world.run("init --framework next --force").succeeds();
    assert!(world.read("repo/app/api/verify/route.ts").contains("POST"));
}
