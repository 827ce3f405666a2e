//! Results: failed calls, generated ids, repeated conversations, and the registry's values for them.

use serde_json::{Value, json};

use super::{Shop, certificate, key};
use crate::formats::meets;
use crate::support::Ran;

pub(super) const TICKETS: &str = "CREATE TABLE tickets (id TEXT PRIMARY KEY, status TEXT, owner TEXT, data TEXT);
    INSERT INTO tickets VALUES ('T-1', 'closed', 'kim', '{\"a\":1,\"b\":[1,2],\"c\":3}'), ('T-2', 'open', 'kim', '[{\"n\":2,\"m\":0}]');";

pub(super) fn columns(table: &str, columns: &Value) -> Value {
    json!({ "kind": "sql_row", "table": { "const": table }, "identityEq": key("id"), "requiredFields": { "columns": columns } })
}

fn status() -> Value {
    columns("tickets", &json!({ "status": { "pointer": "/status" } }))
}

pub(super) fn call(id: &str, tool: &str, arguments: &Value) -> Value {
    let function = json!({ "name": tool, "arguments": arguments.to_string() });
    json!({ "role": "assistant", "tool_calls": [{ "id": id, "type": "function", "function": function }] })
}

pub(super) fn reply(id: &str, content: &str) -> Value {
    json!({ "role": "tool", "tool_call_id": id, "content": content })
}

impl Shop {
    fn write_lines(&self, lines: &[Value]) {
        self.0.write("repo/agent.log", &lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    }

    /// Each line is a tool's name, a space, its arguments and, after ` -> `, its result.
    pub(super) fn converse(&self, calls: &str) {
        let mut messages = Vec::new();
        for (number, (tool, rest)) in calls.lines().filter_map(|line| line.trim().split_once(' ')).enumerate() {
            let (arguments, result) = rest.split_once(" -> ").unwrap_or((rest, "ok"));
            let id = format!("c{number}");
            messages.extend([call(&id, tool, &serde_json::from_str(arguments).unwrap()), reply(&id, result)]);
        }
        self.write_lines(&messages);
    }

    pub(super) fn check_capture(&self, flags: &str) -> Ran {
        self.0.run(&format!("check --capture agent.log --registry tools.json --db app.db {flags}"))
    }

    fn set_option(&self, entry: usize, name: &str, value: Value) {
        let mut registry = self.0.json("repo/tools.json");
        registry[entry][name] = value;
        assert!(meets("registry", &registry));
        self.0.write("repo/tools.json", &registry.to_string());
    }

    #[track_caller]
    fn assert_statuses(&self, runs: &[(&str, i32, &str)]) {
        for (calls, status, words) in runs {
            self.converse(calls);
            assert_eq!(self.check_capture("").says(words).status, Some(*status), "{calls}");
        }
    }
}

#[test]
fn a_failed_call_claims_nothing_and_overwrites_nothing() {
    let shop = Shop::new(TICKETS, &[status(), json!({ "kind": "read_only" })]);
    shop.set_option(0, "failsWhen", "^Error".into());
    shop.assert_statuses(&[
        (
            "t0 {\"id\":\"T1\",\"status\":\"closed\"} -> Error: no\nt0 {\"id\":\"T-1\",\"status\":\"closed\"}",
            0,
            "t0 (seq 0)",
        ),
        (
            "t0 {\"id\":\"T-2\",\"status\":\"closed\"}\nt0 {\"id\":\"T-2\",\"status\":\"open\"} -> Error: no",
            1,
            "VALUE_MISMATCH",
        ),
        ("t1 {}\nt0 {\"id\":\"T-1\",\"status\":\"closed\"} -> Error: no", 2, "ALL_WRITES_FAILED"),
    ]);
    shop.set_option(0, "failsWhen", "x*".into());
    shop.check_capture("").says("/0/failsWhen must not match every result");
}

#[test]
fn each_formats_error_flag_is_read() {
    let shop = Shop::new(TICKETS, &[status()]);
    let lost = json!({ "id": "T-2", "status": "closed" });
    let formats = |failed: bool| {
        let word = |error: &'static str, fine: &'static str| if failed { error } else { fine };
        [
            json!([{ "type": "tool_use", "id": "a", "name": "t0", "input": lost }, { "type": "tool_result", "tool_use_id": "a", "is_error": failed }]),
            json!([
                { "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "t0", "arguments": lost } },
                { "jsonrpc": "2.0", "id": 2, "method": "ping" }, { "jsonrpc": "2.0", "id": 2, "error": { "code": 1 } },
                { "jsonrpc": "2.0", "id": 1, "result": { "content": [], "isError": failed } },
            ]),
            json!([{ "toolUse": { "toolUseId": "a", "name": "t0", "input": lost } }, { "toolResult": { "toolUseId": "a", "content": [], "status": word("error", "success") } }]),
            json!([{ "functionCall": { "name": "t0", "args": lost } }, { "functionResponse": { "name": "t0", "response": { word("error", "output"): "x" } } }]),
            json!({ "type": "tool-t0", "toolCallId": "a", "state": word("output-error", "output-available"), "input": lost }),
            json!({ "type": "mcp_call", "id": "a", "name": "t0", "arguments": lost.to_string(), "error": failed.then_some("no") }),
            json!({ "type": "TOOL", "name": "t0", "input": lost, "startTime": "2031-01-02T03:04:05Z", "level": word("ERROR", "DEFAULT") }),
            json!({ "schemaVersion": 1, "type": "tool_observed", "toolId": "t0", "params": lost, "failed": failed }),
        ]
    };
    for (failed, code) in [(false, "VALUE_MISMATCH"), (true, "ALL_WRITES_FAILED")] {
        for log in formats(failed) {
            shop.0.write("repo/agent.log", &log.to_string());
            assert_eq!(certificate(&shop.check_capture(""))["failureSpine"]["primaryCodes"], json!([code]), "{log}");
        }
    }
}

#[test]
fn a_result_with_no_call_means_that_a_call_was_lost() {
    let shop = Shop::new(TICKETS, &[status()]);
    let kept = call("a", "t0", &json!({ "id": "T-1", "status": "closed" }));
    let response = |result| json!({ "jsonrpc": "2.0", "id": 7, "result": result });
    for (orphan, status) in [
        (reply("b", "ok"), 2),
        (reply("a", "ok"), 2),
        (json!({ "role": "tool", "content": "ok" }), 2),
        (response(json!({ "content": [] })), 2),
        (response(json!({ "tools": [] })), 0),
    ] {
        shop.write_lines(&[kept.clone(), reply("a", "ok"), orphan.clone()]);
        assert_eq!(shop.check_capture("").status, Some(status), "{orphan}");
    }
}

#[test]
fn a_repeated_conversation_counts_once_and_a_reused_id_twice() {
    let shop = Shop::new(TICKETS, &[status()]);
    let arguments = json!({ "id": "T-1", "status": "closed" });
    let steps = |lines: &[Value]| {
        shop.write_lines(lines);
        certificate(shop.check_capture("").succeeds())["steps"].as_array().unwrap().len()
    };
    let with_ids = [call("a", "t0", &arguments), reply("a", "ok")];
    let without_ids = [
        json!({ "role": "model", "parts": [{ "functionCall": { "name": "t0", "args": arguments } }] }),
        json!({ "role": "user", "parts": [{ "functionResponse": { "name": "t0", "response": {} } }] }),
    ];
    for turn in [with_ids, without_ids] {
        let (response, twice) = (json!({ "choices": [{ "message": turn[0] }] }), [turn.clone(), turn.clone()].concat());
        assert_eq!(steps(&[response.clone(), json!({ "messages": turn }), json!({ "messages": turn })]), 1);
        assert_eq!(steps(&[response.clone(), json!({ "messages": turn }), response, json!({ "messages": twice })]), 2);
        assert_eq!(steps(&twice), 2);
    }
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "t0", "arguments": arguments } });
    let response = json!({ "jsonrpc": "2.0", "id": 1, "result": { "content": [] } });
    let wrapped = [request, response].map(|message| json!({ "time": 1, "message": message }));
    let items = [
        json!({ "type": "function_call", "call_id": "a", "name": "t0", "arguments": arguments }),
        json!({ "type": "function_call_output", "call_id": "a", "output": "ok" }),
    ];
    for turn in [wrapped, items] {
        assert_eq!(steps(&[turn.clone(), turn].concat()), 2);
    }
}

#[test]
fn an_earlier_calls_failure_is_not_given_to_a_later_one() {
    let shop = Shop::new(TICKETS, &[status()]);
    shop.set_option(0, "failsWhen", "^Error".into());
    let [kept, refused, lost] =
        ["T-1", "T2", "T-2"].map(|id| call("a", "t0", &json!({ "id": id, "status": "closed" })));
    let history = [refused, reply("a", "Error: no"), kept, reply("a", "ok"), lost.clone(), reply("a", "ok")];
    let response = json!({ "choices": [{ "message": lost }] });
    shop.write_lines(&[json!({ "messages": history[..4] }), response, json!({ "messages": history })]);
    assert_eq!(shop.check_capture("").says("1 of 2 calls").status, Some(1));
}

/// Each SDK wrote its log while a scripted model made three calls: one refused, one kept and one lost.
#[test]
fn logs_of_real_sdks_give_the_same_steps() {
    let shop = Shop::new(TICKETS, &[status()]);
    shop.set_option(0, "toolId", "update_ticket".into());
    let logs: Vec<_> = std::fs::read_dir("tests/fixtures/logs").unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(logs.len() > 5);
    for log in logs {
        shop.0.write_bytes("repo/agent.log", &std::fs::read(&log).unwrap());
        for ran in [shop.check_capture(""), shop.quick("")] {
            let report = &ran.stderr;
            let is_right =
                report.contains(" 1 of 2 ") && report.contains("T-2") && report.contains("Calls that failed");
            assert!(is_right && ran.status == Some(1), "{}: {report}", log.display());
        }
    }
}

#[test]
fn a_value_is_taken_from_the_result_wherever_its_json_stands() {
    let mut row = status();
    row["identityEq"][0]["value"] = json!({ "result": "/id" });
    let shop = Shop::new(TICKETS, &[row]);
    shop.assert_statuses(&[
        (r#"t0 {"status":"closed","why":"x"} -> {"id":"T-1"}"#, 0, "no claim uses: /why of t0"),
        (r#"t0 {"status":"closed"} -> Created {"id":"T-1"}."#, 0, ""),
        (r#"t0 {"status":"closed"} -> [{"type":"text","text":"{\"id\":\"T-9\"}"}]"#, 1, "ROW_ABSENT"),
        (r#"t0 {"status":"closed"} -> done"#, 2, "RESULT_MISSING"),
    ]);
    shop.converse(r#"t0 {"status":"closed"} -> {"id":"T-1"}"#);
    shop.check_capture("--workflow-id w --write-run-bundle run").succeeds();
    shop.0.run("check --workflow-id w --events run/events.ndjson --registry tools.json --db app.db").succeeds();
}

#[test]
fn a_later_part_of_a_document_excuses_only_that_part() {
    let claim = |relation: &str| columns("tickets", &json!({ "data": { relation: { "pointer": "/data" } } }));
    let shop = Shop::new(TICKETS, &[claim("contains"), claim("matches")]);
    shop.assert_statuses(&[
        (r#"t0 {"id":"T-1","data":{"b":[2]}}"#, 0, ""),
        (r#"t0 {"id":"T-1","data":{"b":[2,2]}}"#, 1, "does not contain"),
        (r#"t1 {"id":"T-1","data":{"b":[2]}}"#, 1, "does not match"),
        ("t0 {\"id\":\"T-1\",\"data\":{\"a\":0,\"c\":3}}\nt0 {\"id\":\"T-1\",\"data\":{\"a\":1}}", 0, ""),
        ("t0 {\"id\":\"T-1\",\"data\":{\"lost\":1}}\nt0 {\"id\":\"T-1\",\"data\":{\"a\":1}}", 1, "lost"),
        ("t1 {\"id\":\"T-2\",\"data\":[{\"n\":1}]}\nt1 {\"id\":\"T-2\",\"data\":[{\"n\":2}]}", 0, ""),
    ]);
}

#[test]
fn a_later_contains_never_excuses_a_lost_append() {
    let claim = |relation: &str| columns("tickets", &json!({ "data": { relation: { "pointer": "/data" } } }));
    let shop = Shop::new(TICKETS, &[claim("contains"), claim("matches")]);
    for (stored, lost, last_tool, last, status) in [
        (r#"[{"n":2}]"#, r#"[{"n":1}]"#, "t0", r#"[{"n":2}]"#, 1),
        (r#"{"tags":["b"]}"#, r#"{"tags":["a"]}"#, "t0", r#"{"tags":["b"]}"#, 1),
        (r#"{"tags":["b"]}"#, r#"{"tags":"a"}"#, "t0", r#"{"tags":"b"}"#, 1),
        (r#"{"in":{"tags":["b"]}}"#, r#"{"in":{"tags":["a"]}}"#, "t0", r#"{"in":{"tags":["b"]}}"#, 1),
        // A call that claims the whole list did replace it, and a list does not keep a value beside it from changing.
        (r#"[{"n":2}]"#, r#"[{"n":1}]"#, "t1", r#"[{"n":2}]"#, 0),
        (r#"{"tags":["b"]}"#, r#"{"tags":["a"]}"#, "t1", r#"{"tags":["b"]}"#, 0),
        (r#"{"in":{"n":2,"tags":["b"]}}"#, r#"{"in":{"n":1}}"#, "t0", r#"{"in":{"n":2}}"#, 0),
    ] {
        shop.execute(&format!("UPDATE tickets SET data = '{stored}' WHERE id = 'T-1'"));
        let calls = format!("t0 {{\"id\":\"T-1\",\"data\":{lost}}}\n{last_tool} {{\"id\":\"T-1\",\"data\":{last}}}");
        shop.assert_statuses(&[(&calls, status, "")]);
    }
}

#[test]
fn the_entry_with_the_most_conditions_is_chosen() {
    let shop = Shop::new(TICKETS, &[json!({ "kind": "read_only" }), status()]);
    shop.set_option(1, "toolId", "t0".into());
    shop.converse("t0 {}");
    shop.check_capture("").says("REGISTRY_DUPLICATE_TOOL_ID");
    shop.set_option(1, "when", json!({ "/action": "update" }));
    shop.assert_statuses(&[(r#"t0 {"action":"update","id":"T-2","status":"closed"}"#, 1, "VALUE_MISMATCH")]);
    shop.set_option(0, "when", json!({ "/action": "get" }));
    shop.assert_statuses(&[
        (r#"t0 {"action":"get"}"#, 2, "only reads"),
        (r#"t0 {"action":"drop"}"#, 2, "UNKNOWN_TOOL"),
    ]);
}

#[test]
fn a_statement_claims_its_rows_and_is_never_run() {
    let seed = format!("{TICKETS} CREATE TABLE notes (body TEXT); INSERT INTO notes VALUES ('a');");
    let shop = Shop::new(&seed, &[json!({ "kind": "sql_statement", "sql": { "pointer": "/sql" } })]);
    for (sql, status) in [
        ("UPDATE Tickets SET Status = 'closed' WHERE id = 'T-1'", 0),
        ("UPDATE tickets SET status = 'closed' WHERE id IN ('T-1', 'T-2')", 1),
        ("UPDATE tickets SET status = 'closed' WHERE owner = 'kim'", 1),
        ("UPDATE tickets SET owner = 'kim' WHERE owner = 'lee'", 0),
        ("UPDATE tickets SET id = 'T-1' WHERE id = 'T-2'", 1),
        (
            "BEGIN; UPDATE tickets SET status = 'x' WHERE id = 'T-2'; UPDATE tickets SET status = 'open' WHERE id = 'T-2'; COMMIT",
            0,
        ),
        ("INSERT INTO tickets (id, status) VALUES ('T-1', 'closed'), ('T-3', 'open')", 1),
        ("INSERT INTO notes VALUES ('a')", 0),
        ("INSERT INTO notes VALUES ('a'), ('a')", 1),
        ("INSERT INTO notes VALUES ('b'); DELETE FROM notes WHERE body = 'c'", 2),
        ("DELETE FROM tickets WHERE id = 'T-9'", 0),
        ("DELETE FROM tickets WHERE status = 'open'", 1),
        ("DELETE FROM tickets", 2),
        ("UPDATE tickets SET status = upper(status) WHERE id = 'T-1'", 2),
        ("WITH gone AS (DELETE FROM tickets RETURNING id) SELECT * FROM gone", 2),
        ("DROP TABLE tickets", 2),
        (&format!("SELECT 1{}", " + 1".repeat(200_000)), 2),
    ] {
        let statements = [sql, "SELECT * FROM tickets", "DELETE FROM tickets WHERE id = 'T-8'"];
        shop.converse(&statements.map(|sql| format!("t0 {}", json!({ "sql": sql }))).join("\n"));
        let ran = shop.check_capture("");
        assert_eq!(ran.status, Some(status), "{sql:.200}: {:.2000}", ran.stderr);
        assert!(meets("certificate", &certificate(&ran)));
    }
    assert_eq!(shop.0.sh("sqlite3 app.db 'SELECT count(*) FROM tickets'"), "2");
}

#[test]
fn the_value_of_a_secret_column_is_never_shown() {
    let seed = "CREATE TABLE users (id INTEGER PRIMARY KEY, password TEXT, profile TEXT);
        INSERT INTO users VALUES (1, 'stored-one', '{\"apiKey\":\"stored-two\"}');";
    let row = columns("users", &json!({ "password": { "pointer": "/new" }, "profile": { "pointer": "/profile" } }));
    let shop = Shop::new(seed, &[row, json!({ "kind": "sql_statement", "sql": { "pointer": "/new" } })]);
    (0..2).for_each(|entry| shop.set_option(entry, "effectDescriptionTemplate", "Sets {/new}".into()));
    for call in [
        r#"t0 {"id":1,"new":"given-one"}"#,
        r#"t0 {"id":1,"profile":{"apiKey":"given-two"}}"#,
        r#"t1 {"new":"UPDATE users SET password = 'given-one' WHERE id = 1"}"#,
    ] {
        shop.converse(call);
        let Ran { stdout, stderr, status } = shop.check_capture("");
        let shown = stdout + &stderr;
        assert!(status == Some(1) && !shown.contains("given-") && !shown.contains("stored-"), "{shown}");
    }
}
