//! Flags, files, statuses and the certificate.

use std::{fs, thread, time::Duration};

use serde_json::{Value, json};

use super::{NOT_PAID, ORDERS, PAID, Shop, absent, certificate, event, row};
use crate::support::{Ran, World};

fn shop() -> Shop {
    let shop = Shop::new(ORDERS, &[row("orders", "id"), absent("orders", "id")]);
    shop.record(&[(0, PAID)]);
    shop
}

#[track_caller]
fn assert_refused(ran: &Ran, code: &str) {
    let envelope: Value = serde_json::from_str(&ran.stderr).unwrap();
    assert_eq!((ran.status, ran.stdout.as_str(), envelope["code"].as_str()), (Some(3), "", Some(code)));
}

#[test]
fn the_example_passes_one_workflow_and_explains_the_other() {
    let (world, example) = (World::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders"));
    let check =
        |workflow| world.run(&format!("check --workflow-id {workflow} --project {example} --db {example}/shop.db"));
    assert!(check("checkout").succeeds().stderr.starts_with("truth_check_verdict: trusted\n"));
    let lost = check("lost-write");
    assert_eq!(lost.status, Some(1));
    assert!(include_str!("../../../docs/reference/state-checks.md").contains(&lost.stderr), "{}", lost.stderr);
    assert_eq!(certificate(&lost)["failureSpine"]["primaryCodes"], json!(["VALUE_MISMATCH"]));
}

#[test]
fn what_cannot_run_gives_an_envelope_and_a_receipt() {
    let shop = shop();
    for (flags, code) in [
        ("--db app.db --enforce-coverage-budge", "CLI_USAGE"),
        ("", "CLI_USAGE"),
        ("--db app.db --poll-interval-ms 5", "CLI_USAGE"),
        ("--consistency eventual --verification-window-ms 1 --poll-interval-ms 5", "VERIFICATION_POLICY_INVALID"),
        ("--db missing.db", "SQLITE_DATABASE_OPEN_FAILED"),
        ("--db bigquery://project", "VERIFICATION_CONNECTOR_NOT_SHIPPED"),
    ] {
        assert_refused(&shop.check(flags), code);
    }
    assert_eq!(shop.0.sh("cd artifacts/*; cat .gitignore; grep -l operational_abort * | wc -l"), "*\n6");
    assert_refused(&shop.check("--db app.db --receipt-dir app.db/receipts"), "RECEIPT_PERSIST_FAILED");
}

#[test]
fn files_as_windows_saves_them_give_the_same_certificate() {
    let shop = shop();
    let clean = certificate(&shop.check("--db app.db"));
    for file in ["repo/events.ndjson", "repo/tools.json"] {
        shop.0.write(file, &format!("\u{feff}\r\n{}\r\n\r\n", shop.0.read(file)));
    }
    assert_eq!(certificate(&shop.check("--db app.db")), clean);
}

#[test]
fn an_unreadable_line_might_have_been_critical() {
    let shop = shop();
    shop.0
        .write("repo/tools.json", &shop.0.read("repo/tools.json").replace(r#""t1""#, r#""t1","releaseCritical":true"#));
    shop.0.write("repo/events.ndjson", &format!("{}\n{{\"schemaVersion\":1,\"workfl", event(0, 0, PAID)));
    let ran = shop.check("--db app.db");
    ran.says("release_critical_truth_check_verdict: unknown").says("Line 2 of the events");
    assert_eq!(ran.status, Some(2));
}

#[test]
fn retries_are_one_step_only_if_they_agree() {
    let shop = shop();
    for (retry, status) in [(r#"{"set":{"status":"paid"},"id":1.0}"#, 0), (NOT_PAID, 2)] {
        shop.0.write("repo/events.ndjson", &[event(0, 0, retry), event(0, 0, PAID)].join("\n"));
        assert_eq!(shop.check("--db app.db").status, Some(status));
    }
}

#[test]
fn a_failure_before_the_call_takes_the_blame() {
    let shop = shop();
    let retrieval =
        r#"{"schemaVersion":2,"workflowId":"w","runEventId":"a","type":"retrieval","source":"s","status":"error"}"#;
    shop.0.write("repo/events.ndjson", &[retrieval, &event(0, 0, NOT_PAID)].join("\n"));
    assert_eq!(certificate(&shop.check("--db app.db"))["failureSpine"]["primaryCodes"], json!(["RETRIEVAL_ERROR"]));
}

#[test]
fn a_late_write_is_waited_for_and_one_that_never_comes_is_unknown() {
    let shop = shop();
    let eventual =
        |window| format!("--db app.db --consistency eventual --verification-window-ms {window} --poll-interval-ms 10");
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(200));
            shop.execute("UPDATE orders SET status = 'paid'");
        });
        shop.assert_codes(&eventual(60_000), &[(0, NOT_PAID, "")]);
    });
    let never = [
        (0, r#"{"id":9,"set":{}}"#, "ROW_NOT_OBSERVED_WITHIN_WINDOW"),
        (1, PAID, "FORBIDDEN_ROWS_STILL_PRESENT_WITHIN_WINDOW"),
    ];
    shop.assert_codes(&eventual(30), &never);
}

#[test]
fn a_budget_changes_the_status_only_when_enforced() {
    let shop = shop();
    let budget = json!({ "schemaVersion": 1, "workflows": [{ "workflowId": "w", "minimumFullySatisfiedKinds": ["sql", "http_witness"] }] });
    shop.0.write("repo/budget.json", &budget.to_string());
    shop.check("--db app.db --coverage-budget budget.json").succeeds().says("satisfied=sql missing=http_witness");
    assert_eq!(shop.check("--db app.db --coverage-budget budget.json --enforce-coverage-budget").status, Some(1));
}

#[test]
fn checkpoints_are_judged_one_by_one_and_only_when_asked_for() {
    let (shop, flags) = (shop(), "--db app.db --langgraph-checkpoint-trust");
    assert_eq!(certificate(&shop.check(flags))["failureSpine"]["source"], "ineligible_langgraph");
    let in_checkpoint = |seq, params| {
        let checkpoint = json!({ "threadId": "t", "checkpointNs": "", "checkpointId": format!("c{seq}") });
        event(seq, 0, params).replacen(":1,", &format!(r#":3,"runEventId":"e","langgraphCheckpoint":{checkpoint},"#), 1)
    };
    shop.0.write("repo/events.ndjson", &[in_checkpoint(0, PAID), in_checkpoint(1, NOT_PAID)].join("\n"));
    assert_refused(&shop.check("--db app.db"), "LANGGRAPH_CHECKPOINT_TRUST_GENERIC_MODE_CONFLICT");
    let verdicts = &certificate(&shop.check(flags))["checkpointVerdicts"];
    assert_eq!([&verdicts[0]["verdict"], &verdicts[1]["verdict"]], ["verified", "inconsistent"]);
}

#[test]
fn secrets_and_escapes_do_not_reach_the_output() {
    let shop = shop();
    shop.record(&[(0, r#"{"id":1,"password":"hunter2","set":{"status":"sk_live_0123456789\u009b2J"}}"#)]);
    let Ran { stdout, stderr, .. } = shop.check("--db app.db");
    assert!(!format!("{stdout}{stderr}").contains("hunter2") && !format!("{stdout}{stderr}").contains("sk_live"));
    assert!(stderr.contains("[redacted]") && !stderr.contains('\u{9b}'), "{stderr}");
    shop.record(&[(0, &format!(r#"{{"id":1,"set":{{"status":"ghp_{}"}}}}"#, "a1B2".repeat(9)))]);
    assert!(!shop.check("--db app.db").says("[redacted]").stdout.contains("ghp_"));
}

#[test]
fn a_registry_is_validated_with_its_calls_and_without_a_store() {
    let shop = shop();
    fs::remove_file(shop.0.path("repo/app.db")).unwrap();
    let validate = || shop.0.run("validate-registry --registry tools.json --events events.ndjson --workflow-id w");
    validate().succeeds();
    shop.record(&[(0, "{}")]);
    assert_eq!(validate().says("KEY_VALUE_POINTER_MISSING").status, Some(1));
    shop.0.write("repo/tools.json", &shop.0.read("repo/tools.json").replace("identityEq", "identity"));
    validate().says("/0/verification has the unknown key `identity`");
    assert_refused(&shop.check("--db app.db"), "REGISTRY_SCHEMA_INVALID");
    assert_refused(&shop.0.run("validate-registry --registry tools.json --events e"), "VALIDATE_REGISTRY_USAGE");
}

#[test]
fn claims_that_never_held_together_are_not_trusted() {
    let shop = shop();
    shop.record(&[(0, PAID), (0, NOT_PAID)]);
    let swap = || {
        thread::sleep(Duration::from_millis(200));
        shop.execute("UPDATE orders SET status = iif(id = 2, 'paid', 'open')");
    };
    let flags = "--db app.db --consistency eventual --verification-window-ms 600 --poll-interval-ms 10";
    assert_eq!(
        thread::scope(|scope| {
            scope.spawn(swap);
            shop.check(flags).status
        }),
        Some(1)
    );
}

#[test]
fn a_password_is_not_printed_however_the_database_is_misnamed() {
    for flags in ["--db Server=h;Password=hunter2", "--db jdbc:postgresql://u:hunter2@h/d", "postgres://u:hunter2@h/d"]
    {
        assert!(!shop().check(flags).says("[redacted]").stderr.contains("hunter2"), "{flags}");
    }
}
