//! Finding calls in raw logs.

use serde_json::json;

use super::quick::{DESK, outcome};
use super::{Shop, certificate};

const LOST: &str = r#"{"id":"t9"}"#;
const KEPT: &str = r#"{"tool":"add_ticket","params":{"id":"t1"}}"#;

fn span(tool: &str, start: u64, arguments: &serde_json::Value) -> serde_json::Value {
    json!({ "name": "execute_tool", "startTimeUnixNano": start.to_string(), "attributes": [
        { "key": "gen_ai.operation.name", "value": { "stringValue": "execute_tool" } },
        { "key": "gen_ai.tool.name", "value": { "stringValue": tool } },
        { "key": "gen_ai.tool.call.arguments", "value": arguments },
    ] })
}

#[test]
fn each_shape_of_call_is_found() {
    let shop = Shop::new(DESK, &[]);
    let text = json!(LOST);
    let structured = json!({ "kvlistValue": { "values": [{ "key": "id", "value": { "intValue": "9" } }] } });
    for log in [
        format!(r#"{{"choices":[{{"message":{{"tool_calls":[{{"id":"c","function":{{"name":"add_ticket","arguments":{text}}}}}]}}}}]}}"#),
        format!(r#"data: {{"output":[{{"type":"function_call","name":"add_ticket","arguments":{text}}}]}}"#),
        format!(r#"{{"content":[{{"type":"tool_use","id":"t1","name":"add_ticket","input":{LOST}}}]}}"#),
        format!(r#"[{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"add_ticket","arguments":{LOST}}}}}]"#),
        format!("\u{feff}\x1b[32m[w]\x1b[0m {{oops {{\"name\":\"add_ticket\",\r\n\"args\":{LOST}}}\r\n"),
        r#"[{"action":"add_ticket","id":"t9"}]"#.into(),
        r#"{"tool_calls":[{"tool":"add_ticket","id":"t1","ticket_id":"t9"}]}"#.into(),
        json!({ "spans": [span("add_ticket", 1, &json!({ "stringValue": LOST }))] }).to_string(),
        span("add_ticket", 1, &structured).to_string(),
        json!({ "start_time": "2031-01-02T03:04:05Z", "attributes": {
            "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "add_ticket", "gen_ai.tool.call.arguments": LOST,
        } })
        .to_string(),
    ] {
        shop.0.write("repo/agent.log", &log);
        assert_eq!(outcome(&shop.quick("")), (1, "ROW_ABSENT".into()), "{log}");
    }
}

#[test]
fn what_is_not_a_call_is_passed_over() {
    let shop = Shop::new(DESK, &[]);
    let inner = format!(r#"{{"name":"add_ticket","arguments":{LOST}}}"#);
    let noise = [
        format!(r#"{KEPT}{{"role":"tool","content":{inner}}}"#),
        format!(r#"{KEPT}{{"type":"tool_result","content":[{inner}]}}"#),
        format!(r#"{{"jsonrpc":"2.0","method":"prompts/get","params":{inner}}}"#),
        r#"{"tools":[{"name":"add_ticket","parameters":{}}],"deep":{"tool":"add_ticket","id":"t9"},"cut":"\ud83d"}"#
            .into(),
    ];
    shop.0.write("repo/agent.log", &(noise.join("\n") + KEPT));
    assert_eq!(certificate(shop.quick("").succeeds())["steps"].as_array().unwrap().len(), 1);
}

#[test]
fn spans_are_taken_in_the_order_of_their_starts() {
    let shop = Shop::new(DESK, &[]);
    let row = json!({ "stringValue": LOST });
    shop.0.write("repo/agent.log", &json!([span("delete_ticket", 10, &row), span("add_ticket", 9, &row)]).to_string());
    shop.quick("").succeeds();
}

#[test]
fn a_call_that_cannot_be_read_is_never_dropped() {
    let shop = Shop::new(DESK, &[]);
    shop.0.write("repo/agent.log", KEPT);
    shop.quick("--draft-registry draft.json").succeeds();
    let unrecorded = r#"{"attributes":{"gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"add_ticket"}}"#;
    for (damage, why) in [
        (&b"{\"tool\":\"add_ticket\",\"params\":{\"id\":\"t\n"[..], "not whole JSON"),
        (b"{\"tool\":\"add_ticket\",\"params\":{\"id\":\"caf\xe9\"}}", "not UTF-8"),
        (b"{\"function\":{\"arguments\":\"{\n", "not whole JSON"),
        (b"{\"tool\":\"add_ticket\",\"id\":\"t\n", "not whole JSON"),
        (br#"{"input":{"id":NaN},"name":"add_ticket"}"#, "not whole JSON"),
        (unrecorded.as_bytes(), "content capture"),
        (&b"[".repeat(200_000), "(unnamed)"),
        (&[b"[".repeat(500), b"]".repeat(500)].concat(), "(unnamed)"),
    ] {
        shop.0.write_bytes("repo/agent.log", &[KEPT.as_bytes(), damage, KEPT.as_bytes()].concat());
        assert_eq!(shop.quick("").says(why).status, Some(2));
        assert_eq!(shop.0.run("check --capture agent.log --registry draft.json --db app.db").says(why).status, Some(2));
    }
    shop.0.write("repo/agent.log", &format!(r#"{{"messages":[{KEPT},"#).replace("},", "},\n"));
    shop.0.run("check --capture agent.log --registry draft.json --db app.db").says("ends inside a JSON object");
}
