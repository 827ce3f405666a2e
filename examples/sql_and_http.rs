//! One workflow, checked against a SQLite file and against a courier's API, which is played here.

#![allow(clippy::print_stdout)]

use std::{fs, thread};

use crosscheck::Unattended;
use crosscheck::state::{StateCheck, Truth};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let courier = tiny_http::Server::http("127.0.0.1:0")?;
    let url = format!("http://{}/parcels/1", courier.server_addr());
    thread::spawn(move || {
        courier.recv()?.respond(tiny_http::Response::from_string(r#"{"order": 1, "state": "booked"}"#))
    });

    let mut registry: Vec<Value> = serde_json::from_str(include_str!("orders/agentskeptic/tools.json"))?;
    registry.push(json!({
        "toolId": "courier.book",
        "effectDescriptionTemplate": "Books a parcel for order {/order}",
        "verification": {
            "kind": "http_witness",
            "url": { "const": url },
            "assertions": [
                { "jsonPointer": "/order", "value": { "pointer": "/order" } },
                { "jsonPointer": "/state", "value": { "const": "booked" } },
            ],
        },
    }));
    let booking = json!({
        "schemaVersion": 1, "workflowId": "checkout", "seq": 1, "type": "tool_observed",
        "toolId": "courier.book", "params": { "order": 1 },
    });

    let folder = tempfile::tempdir()?;
    let mut check = StateCheck::new("checkout", folder.path().join("events.ndjson"), folder.path().join("tools.json"));
    check.database = Some(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders/shop.db").into());
    fs::write(&check.events, format!("{}{booking}\n", include_str!("orders/agentskeptic/events.ndjson")))?;
    fs::write(&check.registry, serde_json::to_string(&registry)?)?;

    let certificate = check.run(&Unattended)?;
    println!("{}", certificate.report());
    assert_eq!(certificate.truth(), Truth::Trusted);
    Ok(())
}
