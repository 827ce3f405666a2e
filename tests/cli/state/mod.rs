//! `check`, `validate-registry` and the `state` criterion.

mod before;
mod bundles;
mod captures;
mod command;
mod criterion;
mod drafts;
mod drift;
mod libpq;
mod outputs;
mod quick;
mod results;
mod servers;
mod sql;
mod witnesses;

use serde_json::{Value, json};

use crate::support::{Ran, World};

/// A world with a registry, events and `app.db` in its working folder.
struct Shop(World);

impl Shop {
    /// The tools are named by their place in the list, from `t0`.
    fn new(seed: &str, verifications: &[Value]) -> Self {
        let world = World::new();
        let tool = |(verification, at)| json!({ "toolId": format!("t{at}"), "effectDescriptionTemplate": "Saves {/id}", "verification": verification });
        world.write("repo/tools.json", &verifications.iter().zip(0..).map(tool).collect::<Value>().to_string());
        let shop = Self(world);
        shop.execute(seed);
        shop
    }

    fn execute(&self, sql: &str) {
        rusqlite::Connection::open(self.0.path("repo/app.db")).unwrap().execute_batch(sql).unwrap();
    }

    /// Each call is a tool and its parameters, which stay text so that no digit is lost.
    fn record(&self, calls: &[(u8, &str)]) {
        let lines: Vec<_> = calls.iter().zip(0..).map(|((tool, params), seq)| event(seq, *tool, params)).collect();
        self.0.write("repo/events.ndjson", &lines.join("\n"));
    }

    fn check(&self, flags: &str) -> Ran {
        self.0.run(&format!("check --workflow-id w --events events.ndjson --registry tools.json {flags}"))
    }

    /// Checks the calls together, and asserts each one's code, or "" for one that is verified.
    #[track_caller]
    fn assert_codes(&self, flags: &str, calls: &[(u8, &str, &str)]) {
        self.record(&calls.iter().map(|&(tool, params, _)| (tool, params)).collect::<Vec<_>>());
        let certificate = certificate(&self.check(flags));
        let details = certificate["explanation"]["details"].as_array().unwrap();
        for (seq, (_, params, code)) in calls.iter().enumerate() {
            let own =
                details.iter().find(|detail| detail["message"].as_str().unwrap().starts_with(&format!("Step {seq}:")));
            assert_eq!(own.map_or("", |detail| detail["code"].as_str().unwrap()), *code, "{params} gave {own:?}");
        }
    }
}

fn event(seq: usize, tool: u8, params: &str) -> String {
    format!(
        r#"{{"schemaVersion":1,"workflowId":"w","type":"tool_observed","seq":{seq},"toolId":"t{tool}","params":{params}}}"#
    )
}

#[track_caller]
fn certificate(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("no certificate: {}", ran.stderr))
}

fn key(column: &str) -> Value {
    json!([{ "column": { "const": column }, "value": { "pointer": "/id" } }])
}

/// The row whose `column` is the call's `/id` has the fields of its `/set`.
fn row(table: &str, column: &str) -> Value {
    json!({ "kind": "sql_row", "table": { "const": table }, "identityEq": key(column), "requiredFields": { "pointer": "/set" } })
}

fn absent(table: &str, column: &str) -> Value {
    json!({ "kind": "sql_row_absent", "table": { "const": table }, "identityEq": key(column) })
}

/// The column adds up to the call's `/sum`.
fn sum(table: &str, column: &str) -> Value {
    json!({ "kind": "sql_relational", "checks": [{
        "id": "sum", "checkKind": "aggregate", "table": { "const": table }, "fn": "SUM", "sumColumn": { "const": column },
        "expect": { "op": "eq", "value": { "pointer": "/sum" } },
    }] })
}

const ORDERS: &str =
    "CREATE TABLE orders (id INTEGER, status TEXT); INSERT INTO orders VALUES (1, 'paid'), (2, 'open');";
const PAID: &str = r#"{"id":1,"set":{"status":"paid"}}"#;
const NOT_PAID: &str = r#"{"id":2,"set":{"status":"paid"}}"#;
