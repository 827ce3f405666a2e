//! `snapshot` and `--before`: every change has a call, and every call has its change.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use super::results::columns;
use super::{Shop, absent, certificate};
use crate::formats::meets;
use crate::support::Ran;

const SEED: &str = "
    CREATE TABLE tickets (id TEXT PRIMARY KEY, status TEXT, owner TEXT, tags TEXT, updated_at TEXT, due_at TEXT, version INTEGER);
    INSERT INTO tickets VALUES ('T-1', 'open', 'kim', '[]', NULL, NULL, 1), ('T-2', 'open', 'kim', '[]', NULL, NULL, 1);
    CREATE TABLE stock (id TEXT PRIMARY KEY, quantity INTEGER, twice AS (2 * quantity)); INSERT INTO stock VALUES ('A', 10);
    CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance REAL); INSERT INTO accounts VALUES (1, 0.3), (2, 0.1);
    CREATE TABLE refunds (id INTEGER PRIMARY KEY, ticket_id TEXT, amount INTEGER); INSERT INTO refunds VALUES (1, 'T-1', 20);
    CREATE TABLE visits (id INTEGER PRIMARY KEY, seen INTEGER DEFAULT 0, tries INTEGER DEFAULT 1);
    CREATE TABLE logs (line TEXT, level TEXT); INSERT INTO logs VALUES ('same', 'info');";
const CLOSE: &str = "UPDATE tickets SET status = 'closed' WHERE id = 'T-1';";
const CLOSES: &str = r#"t0 {"id":"T-1","status":"closed"}"#;
const REFUND: &str = "INSERT INTO refunds (ticket_id, amount) VALUES ('T-1', 20);";

/// A shop whose snapshot was taken before `changes`, with `calls` in its log.
fn after(changes: &str, calls: &str, snapshot_flags: &str) -> Shop {
    let mut line = columns("logs", &json!({ "level": { "pointer": "/level" } }));
    line["identityEq"][0]["column"]["const"] = "line".into();
    let tools = [
        columns("tickets", &json!({ "status": { "pointer": "/status" } })),
        columns("stock", &json!({ "quantity": { "adds": { "pointer": "/by" } } })),
        absent("tickets", "id"),
        json!({ "kind": "read_only" }),
        line,
        json!({ "kind": "sql_statement", "sql": { "pointer": "/sql" } }),
        columns("visits", &json!({ "tries": { "adds": { "pointer": "/by" } } })),
    ];
    let shop = Shop::new(SEED, &tools);
    shop.0.run(&format!("snapshot --db app.db --output before {snapshot_flags}")).succeeds();
    shop.execute(changes);
    shop.converse(calls);
    shop
}

#[track_caller]
fn assert_outcome(ran: &Ran, status: i32, words: &str, changes: &str) {
    assert!(
        ran.status == Some(status) && ran.stderr.contains(words),
        "after {changes}: {:?} {}",
        ran.status,
        ran.stderr
    );
    assert!(meets("certificate", &certificate(ran)));
}

#[test]
fn every_change_needs_a_claim() {
    let and = |more: &str| format!("{CLOSE} {more}");
    let twice = "t1 {\"id\":\"A\",\"by\":5}\nt1 {\"id\":\"A\",\"by\":5}";
    for (changes, calls, status, words) in [
        (CLOSE, CLOSES, 0, ""),
        ("UPDATE tickets SET status = 'closed'", CLOSES, 1, r#"id = "T-2""#),
        (&and("UPDATE tickets SET owner = 'lee' WHERE id = 'T-1'"), CLOSES, 1, "change to owner"),
        (&and("UPDATE tickets SET updated_at = '2031-01-02 03:04:05', version = 2 WHERE id = 'T-1'"), CLOSES, 0, ""),
        (&and("UPDATE tickets SET due_at = '2031-01-02 03:04:05' WHERE id = 'T-1'"), CLOSES, 1, "change to due_at"),
        (&and("UPDATE tickets SET version = 2"), CLOSES, 1, r#"id = "T-2""#),
        (&and("UPDATE tickets SET tags = '[ ]'; VACUUM"), CLOSES, 0, ""),
        (&and("INSERT INTO logs VALUES ('same', 'info')"), CLOSES, 1, "added to logs"),
        (&and("DELETE FROM refunds"), CLOSES, 1, "removed from refunds"),
        (&and("DROP TABLE logs"), CLOSES, 1, "logs was dropped"),
        (&and("ALTER TABLE logs ADD more"), CLOSES, 1, "other columns"),
        (&and("CREATE TABLE \"a \"\"new\"\".one\" AS SELECT 1 n"), CLOSES, 1, "n = 1"),
        ("", r#"t0 {"id":"T-1","status":"open"}"#, 0, "already so before the run: step 0"),
        ("", "t3 {}", 0, "TRUSTED"),
        (CLOSE, "t3 {}", 1, "UNEXPLAINED_CHANGE"),
        (CLOSE, "other {}", 2, "UNKNOWN_TOOL"),
        ("DELETE FROM tickets WHERE id = 'T-1'", r#"t2 {"id":"T-1"}"#, 0, ""),
        ("DELETE FROM tickets WHERE id = 'T-1'", r#"t2 {"id":"t-1"}"#, 1, "removed from tickets"),
        ("UPDATE stock SET quantity = 20", twice, 0, ""),
        ("UPDATE stock SET quantity = 15", twice, 1, "has not grown by 5"),
        ("", r#"t1 {"id":"A","by":10}"#, 1, "has not grown by 10"),
        ("", "t1 {\"id\":\"A\",\"by\":5}\nt1 {\"id\":\"A\",\"by\":-5}", 0, ""),
        ("UPDATE logs SET level = 'warn'", r#"t4 {"id":"same","level":"warn"}"#, 0, ""),
        (
            "UPDATE stock SET quantity = 7",
            r#"t5 {"sql":"UPDATE stock SET quantity = quantity - 3 WHERE id = 'A'"}"#,
            0,
            "",
        ),
        (
            "UPDATE tickets SET owner = 'lee'",
            r#"t5 {"sql":"UPDATE tickets SET owner = 'lee' WHERE owner = 'kim'"}"#,
            0,
            "",
        ),
        (REFUND, &format!("t5 {}", json!({ "sql": REFUND })), 0, ""),
        ("", &format!("t5 {}", json!({ "sql": REFUND })), 1, "CHANGE_MISSING"),
        (&REFUND.repeat(2), &format!("t5 {}", json!({ "sql": REFUND })), 1, "added to refunds"),
    ] {
        assert_outcome(&after(changes, calls, "").check_capture("--before before"), status, words, changes);
    }
    let increment = after("UPDATE stock SET quantity = 15", r#"t1 {"id":"A","by":5}"#, "");
    assert_outcome(&increment.check_capture(""), 2, "BEFORE_STATE_REQUIRED", "");
}

#[test]
fn a_lost_clock_shows_in_a_table_that_a_tool_also_writes() {
    const STAMP: &str = "UPDATE tickets SET status = 'closed', due_at = CURRENT_TIMESTAMP WHERE id = 'T-1';";
    let other = "UPDATE tickets SET status = 'closed' WHERE id = 'T-2';";
    let stamps = format!("t5 {}", json!({ "sql": STAMP }));
    let both = format!("{CLOSES}\n{stamps}");
    for (changes, calls, status, words) in [
        (STAMP, &both, 0, ""),
        (CLOSE, &both, 1, "due_at was not set"),
        (&format!("{CLOSE} {other}"), &format!("{}\n{stamps}", CLOSES.replace("T-1", "T-2")), 1, "due_at was not set"),
    ] {
        assert_outcome(&after(changes, calls, "").check_capture("--before before"), status, words, changes);
    }
}

#[test]
fn a_default_is_not_taken_for_an_increment() {
    let changes = "INSERT INTO visits (id) VALUES (7)";
    let ran = after(changes, r#"t6 {"id":7,"by":1}"#, "").check_capture("--before before");
    assert_outcome(&ran, 2, "not known", changes);
}

#[test]
fn statements_are_judged_in_their_order() {
    const ADD: &str = "INSERT INTO refunds (ticket_id, amount) VALUES ('T-2', 5)";
    const AMEND: &str = "UPDATE refunds SET amount = 6 WHERE id = 2";
    const SOLVE: &str = "UPDATE tickets SET status = 'solved' WHERE status = 'open' AND owner = 'kim'";
    const STAMP: &str = "UPDATE tickets SET owner = 'kim', due_at = CURRENT_TIMESTAMP WHERE id = 'T-1'";
    const OPEN: &str = "INSERT INTO tickets (id, due_at) VALUES ('T-3', CURRENT_TIMESTAMP)";
    // A statement marked `-` is logged and lost. One marked `+` is made and not logged.
    for (statements, status, words) in [
        (&[ADD, AMEND][..], 0, ""),
        (&[ADD, ADD, AMEND, "UPDATE refunds SET amount = amount + 2 WHERE id = 3"], 0, ""),
        (&[ADD, &format!("-{AMEND}")], 1, "amount is not 6"),
        (&[&format!("+{ADD}"), AMEND], 1, "added to refunds"),
        (&[&format!("+{ADD}"), ADD, "UPDATE refunds SET amount = 6 WHERE id = 3"], 1, "added to refunds"),
        (&["DELETE FROM refunds WHERE id = 1", ADD], 0, ""),
        (&[OPEN], 0, ""),
        (&[&format!("-{OPEN}"), "+INSERT INTO tickets (id) VALUES ('T-3')"], 1, "due_at was not set"),
        (&["UPDATE tickets SET status = 'new', due_at = CURRENT_TIMESTAMP WHERE status = 'old'"], 0, "already so"),
        (&[SOLVE, "DELETE FROM tickets WHERE status = 'solved'"], 0, ""),
        (&[&format!("-{SOLVE}"), "UPDATE tickets SET status = 'old' WHERE status = 'open'"], 1, r#"not "solved""#),
        (&[SOLVE, "INSERT INTO tickets (id, status, owner) VALUES ('T-3', 'open', 'kim')"], 2, "cannot be checked"),
        (&["INSERT INTO visits (id) VALUES (7)", "UPDATE visits SET seen = seen + 1 WHERE id = 7"], 0, ""),
        (&["INSERT INTO visits (id) VALUES (7)", "-UPDATE visits SET tries = tries + 1 WHERE id = 7"], 2, "not known"),
        (
            &[
                "-DELETE FROM refunds WHERE id = 1",
                "+UPDATE refunds SET ticket_id = 'T-2'",
                "-INSERT INTO refunds (ticket_id) VALUES ('T-2')",
            ],
            1,
            "",
        ),
        (&["-UPDATE tickets SET status = 'open', due_at = CURRENT_TIMESTAMP WHERE status = 'open'"], 1, "not set"),
        (&[STAMP], 0, ""),
        (&[&format!("-{STAMP}")], 1, "due_at was not set"),
        (&["PRAGMA table_info(tickets)", SOLVE], 0, ""),
        (&["PRAGMA table_info(tickets); DELETE FROM tickets"], 2, ""),
    ] {
        let made: Vec<_> =
            statements.iter().filter(|sql| !sql.starts_with('-')).map(|sql| sql.trim_start_matches('+')).collect();
        let logged = statements.iter().filter(|sql| !sql.starts_with('+'));
        let calls: Vec<_> = logged.map(|sql| format!("t5 {}", json!({ "sql": sql.trim_start_matches('-') }))).collect();
        let ran = after(&made.join(";"), &calls.join("\n"), "").check_capture("--before before");
        assert_outcome(&ran, status, words, &statements.join("; "));
    }
}

#[test]
fn a_statement_may_write_an_ignored_column_or_many_rows_with_no_key() {
    let call = |sql: &str| format!("t5 {}", json!({ "sql": sql }));
    let ignoring = after(REFUND, &call(REFUND), "--ignore refunds.amount");
    assert_outcome(&ignoring.check_capture("--before before"), 0, "", REFUND);

    let update = "UPDATE logs SET level = 'warn' WHERE level = 'info'";
    let shop = after("INSERT INTO logs VALUES ('other', 'info')", &call(update), "");
    shop.0.run("snapshot --db app.db --output later").succeeds();
    shop.execute(update);
    assert_outcome(&shop.check_capture("--before later"), 0, "", update);
}

#[test]
fn a_small_number_is_no_timestamp_whatever_its_column_is_called() {
    let shop = after(&format!("{CLOSE} UPDATE tickets SET updated_at = 7.5 WHERE id = 'T-1'"), CLOSES, "");
    assert_outcome(&shop.check_capture("--before before"), 1, "change to updated_at", "");
}

#[test]
fn quick_maps_a_call_by_the_values_that_it_shares_with_a_change() {
    let (cancel, cancels) =
        ("UPDATE tickets SET status = 'cancelled' WHERE id = 'T-1';", r#"cancel_ticket {"id":"T-1"}"#);
    let (debit, transfers) =
        ("UPDATE accounts SET balance = balance - 0.2 WHERE id = 1;", r#"transfer {"from":1,"to":2,"amount":0.2}"#);
    let transfer = format!("{debit} UPDATE accounts SET balance = balance + 0.2 WHERE id = 2");
    let refunds = r#"create_refund {"ticket_id":"T-1","amount":20}"#;
    let assign = |more| format!("update_ticket {{\"id\":\"T-1\",\"owner\":\"lee\"}}\n{cancels}{more}");
    let tag = |name| format!("tag_ticket {{\"id\":\"T-1\",\"tag\":\"{name}\"}}\n");
    for (changes, calls, status, words) in [
        (cancel, cancels, 0, ""),
        ("", cancels, 1, "CHANGE_MISSING"),
        ("UPDATE tickets SET status = 'cancelled'", cancels, 1, r#"id = "T-2""#),
        (&format!("{cancel} UPDATE tickets SET owner = 'lee' WHERE id = 'T-1'"), cancels, 1, "change to owner"),
        (&format!("{cancel} UPDATE tickets SET owner = 'lee' WHERE id = 'T-1'"), &assign(""), 0, ""),
        ("UPDATE tickets SET owner = 'lee' WHERE id = 'T-1'", &assign(""), 1, "CHANGE_MISSING"),
        (cancel, &assign(r#" -> {"id":"T-1","status":"cancelled","owner":"kim"}"#), 1, "owner is not"),
        (CLOSE, r#"finish {"ref":"T-1","outcome":"closed"}"#, 0, ""),
        (cancel, r#"set_ticket_state {"id":"T-1","state":"closed"}"#, 1, ""),
        ("UPDATE tickets SET status = 'done'", r#"finish_tickets {"ids":["T-1","T-2"]}"#, 0, ""),
        (CLOSE, r#"close_tickets {"ids":["T-1","T-2"]}"#, 2, "value of ids"),
        ("UPDATE tickets SET tags = '[\"a\",\"b\"]' WHERE id = 'T-1'", &(tag("a") + &tag("b")), 0, ""),
        ("UPDATE tickets SET tags = '[\"a\"]' WHERE id = 'T-1'", &(tag("a") + &tag("b")), 2, ""),
        (&transfer, transfers, 0, ""),
        (debit, transfers, 2, "value of to"),
        ("UPDATE stock SET quantity = 7", r#"remove_stock {"id":"A","quantity":3}"#, 0, ""),
        ("UPDATE stock SET quantity = 20", r#"restock {"item":"A","units":5}"#, 1, "has not grown by 5"),
        (REFUND, refunds, 0, ""),
        ("", refunds, 1, "CHANGE_MISSING"),
        (&REFUND.repeat(2), refunds, 1, "added to refunds"),
        (REFUND, &format!("{refunds}\n{refunds}"), 1, "CHANGE_MISSING"),
        (REFUND, &format!("{refunds} -> Error: time-out"), 1, "added to refunds"),
        ("", &format!("{refunds} -> Error: time-out"), 2, "ALL_WRITES_FAILED"),
        (&format!("{cancel} {REFUND}"), r#"cancel_ticket {"id":"T-1","amount":20}"#, 0, ""),
        (&format!("{cancel} {REFUND}"), cancels, 1, "added to refunds"),
        ("INSERT INTO logs VALUES ('same', 'info')", r#"write_log {"line":"same","level":"info"}"#, 0, ""),
        ("UPDATE logs SET level = 'warn'", r#"update_log {"line":"same","level":"warn"}"#, 0, ""),
        ("", r#"write_log {"line":"same","level":"info"}"#, 1, "CHANGE_MISSING"),
        (
            "",
            "get_ticket {\"id\":\"T-1\"}\nhand_over {\"summary\":\"All is well\"}",
            0,
            "name nothing in the database: hand_over",
        ),
        ("", r#"record {"summary":"All is well"}"#, 2, "MAPPING_LOW_CONFIDENCE"),
        (CLOSE, r#"tickets {"action":"update","id":"T-1","status":"closed"}"#, 0, ""),
    ] {
        assert_outcome(
            &after(changes, calls, "").quick("--before before"),
            status,
            words,
            &format!("{changes} for {calls}"),
        );
    }
}

#[test]
fn a_draft_takes_constants_and_increments_from_what_it_saw() {
    let changes = "UPDATE tickets SET status = 'cancelled' WHERE id = 'T-1'; UPDATE stock SET quantity = 15;
        INSERT INTO refunds VALUES (7, 'T-2', 5), (8, 'T-2', 9);";
    let calls = r#"cancel_ticket {"id":"T-1"}
        restock {"item":"A","units":5}
        create_refund {"ticket_id":"T-2","amount":5} -> {"id":7}
        add_refund {"ticket_id":"T-2","amount":9}"#;
    let shop = after(changes, calls, "");
    fs::remove_file(shop.0.path("repo/tools.json")).unwrap();
    shop.quick("--before before --draft-registry tools.json")
        .succeeds()
        .says("Write the entry for add_refund yourself");
    assert!(meets("registry", &shop.0.json("repo/tools.json")));
    shop.0.run("snapshot --db app.db --output before").succeeds();
    for (calls, status, words) in [
        (r#"cancel_ticket {"id":"T-2"}"#, 1, r#"status is not "cancelled""#),
        (r#"cancel_ticket {"id":"T-1","refund":true}"#, 2, "UNKNOWN_ARGUMENT"),
        (r#"restock {"item":"A","units":15}"#, 1, "has not grown by 15"),
        (r#"create_refund {"ticket_id":"T-2","amount":5} -> {"id":9}"#, 1, "ROW_ABSENT"),
    ] {
        shop.converse(calls);
        assert_outcome(&shop.check_capture("--before before"), status, words, calls);
    }
}

#[test]
fn a_tool_is_not_drafted_as_read_only_when_a_change_has_no_call() {
    let draft_after = |changes: &str| {
        let shop = after(changes, r#"get_next_ticket {"queue":"billing"}"#, "");
        (shop.quick("--before before --draft-registry draft.json"), shop)
    };
    let (drafting, shop) = draft_after("");
    drafting.says("Drafted as read_only by name alone: get_next_ticket");
    assert_eq!(shop.0.json("repo/draft.json")[0]["verification"]["kind"], "read_only");

    let (drafting, shop) = draft_after("UPDATE tickets SET owner = 'lee' WHERE id = 'T-1'");
    drafting.says("Write the entry for get_next_ticket yourself");
    assert_eq!(shop.0.json("repo/draft.json"), json!([]));
}

#[test]
fn a_scope_says_what_is_the_agents() {
    let changes = format!("{CLOSE} UPDATE tickets SET owner = 'lee'; INSERT INTO logs VALUES ('more', 'info')");
    let shop = after(&changes, CLOSES, "");
    for (flags, status, words) in [
        ("--ignore logs", 1, "owner"),
        ("--ignore logs,tickets.owner", 0, "ignored in: logs, tickets.owner"),
        ("--tables main.tickets --ignore *.owner", 0, "Only these tables"),
        ("--tables ticket", 3, "no table ticket"),
        ("--ignore tickets.onwer", 3, "no table or column"),
    ] {
        assert_eq!(shop.check_capture(&format!("--before before {flags}")).says(words).status, Some(status), "{flags}");
    }
    shop.check_capture("--ignore logs").says("need a snapshot");
    let narrow = after(&changes, CLOSES, "--tables tickets --ignore tickets.owner");
    narrow.check_capture("--before before").succeeds().says("Only these tables");
    assert!(!String::from_utf8_lossy(&fs::read(narrow.0.path("repo/before")).unwrap()).contains("kim"));
}

#[test]
fn a_snapshot_is_private_whole_and_of_one_database() {
    let shop = after(CLOSE, CLOSES, "");
    let bytes = fs::read(shop.0.path("repo/before")).unwrap();
    assert_eq!(shop.0.path("repo/before").metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(String::from_utf8_lossy(&bytes[..200]).contains("A copy of every row"));
    shop.0.sh("cp app.db other.db; mkdir ../moved; cp app.db before ../moved");
    shop.0.run("quick --input agent.log --db other.db --before before").says("SNAPSHOT_OF_ANOTHER_DATABASE");
    shop.0
        .run("check --capture agent.log --registry tools.json --db ../moved/app.db --before ../moved/before")
        .succeeds();

    let flipped = bytes.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == bytes.len() - 14)).collect();
    for damaged in [bytes[..bytes.len() - 20].to_vec(), flipped, b"notes".to_vec(), Vec::new()] {
        shop.0.write_bytes("repo/bad", &damaged);
        assert_eq!(shop.check_capture("--before bad").says("SNAPSHOT_READ_FAILED").status, Some(3));
    }
    shop.0.run("snapshot --db app.db --output app.db").says("would be overwritten");
}

#[test]
fn a_table_that_cannot_be_read_is_named() {
    let shop = after("CREATE VIRTUAL TABLE words USING fts5(body)", "t3 {}", "");
    shop.execute(
        "PRAGMA writable_schema = ON;
        INSERT INTO sqlite_schema VALUES ('table', 'odd', 'odd', 0, 'CREATE VIRTUAL TABLE odd USING absent(a)')",
    );
    shop.0.run("snapshot --db app.db --output before").succeeds().says("odd could not be read");
    assert_outcome(&shop.check_capture("--before before"), 2, "odd was not compared", "");
    shop.check_capture("--before before --ignore odd").succeeds();
    shop.execute("INSERT INTO words VALUES ('new')");
    assert_outcome(&shop.check_capture("--before before --ignore odd"), 1, "added to words", "");
}

#[test]
fn a_snapshot_is_consistent_and_keeps_no_writer_waiting() {
    let seed = "CREATE TABLE a (n); CREATE TABLE z (n); CREATE TABLE m AS
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000) SELECT i FROM n;";
    let (shop, is_done) = (Shop::new(seed, &[]), AtomicBool::new(false));
    let report = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let connection = rusqlite::Connection::open(shop.0.path("repo/app.db")).unwrap();
            let mut writes = 0;
            while !is_done.load(Ordering::Relaxed) {
                connection
                    .execute_batch(
                        "PRAGMA synchronous = OFF; BEGIN; INSERT INTO a VALUES (1); INSERT INTO z VALUES (1); COMMIT",
                    )
                    .unwrap();
                writes += 1;
                thread::sleep(Duration::from_millis(2));
            }
            writes
        });
        let ran = shop.0.run("snapshot --db app.db --output before");
        is_done.store(true, Ordering::Relaxed);
        (certificate(ran.succeeds()), writer.join().unwrap())
    });
    let (tables, writes) = (&report.0["tables"], report.1);
    assert_eq!(tables[0]["rows"], tables[2]["rows"]);
    assert!(writes > tables[0]["rows"].as_u64().unwrap() + 2, "writes went on while the rows were read");
}

#[test]
fn a_plan_binds_its_snapshot_and_says_what_is_left_out() {
    let shop = after(&format!("{CLOSE} DELETE FROM logs"), CLOSES, "");
    let plan = |more: &str| {
        let state = format!("capture = 'agent.log', registry = 'tools.json', db = 'app.db', before = 'before'{more}");
        shop.0.write("plan.toml", &format!("[[criterion]]\nid = 's'\nstate = {{ {state} }}"));
        shop.0.evaluate("--plan ../plan.toml")
    };
    assert!(!plan("").fails().says("removed from logs").stdout.contains("same"));
    plan(", ignore = ['logs']").passes();
    shop.0.validate("--plan ../plan.toml").passes();
    shop.0.run("snapshot --db app.db --output before --ignore logs").succeeds();
    plan("").is_blocked("leaves out more than the plan");
}
