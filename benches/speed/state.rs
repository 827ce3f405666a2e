//! `check`, against each store's own client. PostgreSQL needs `.ci/with-servers`.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write as _};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::json;

use crate::race::{CROSSCHECK, Race, Track};

pub(crate) const CHECK: &str = "check --workflow-id w --events events.ndjson --registry tools.json";
pub(crate) const ORDERS: &str = "CREATE TABLE bench_orders (id INTEGER PRIMARY KEY, status TEXT, total INTEGER);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
    INSERT INTO bench_orders SELECT i, 'paid', i % 1000 FROM n;";

pub(crate) fn run() {
    let track = shop();
    let race = |work, calls, database: &str, baseline: &[&str], rounds, goal| {
        write_calls(&track, calls);
        let (crosscheck, baseline_name) =
            (&format!("{CHECK} --db {database}"), &format!("`{}`, a SELECT a call", baseline[0]));
        track.race(&Race { work, crosscheck, baseline_name, baseline, reset: "", rounds, goal });
    };
    let shell = ["sqlite3", "shop.db", ".read selects.sql"];
    race("`check`, 1 call, SQLite", 1, "shop.db", &shell, 51, "≤ 2×");
    race("100,000 calls, SQLite", 100_000, "shop.db", &shell, 3, "≤ 0.5×, ≤ 200 MiB");
    track.write("events.ndjson", fs::read_to_string(track.path("events.ndjson")).unwrap().replace("paid", "lost"));
    let (crosscheck, baseline_name) = (&format!("{CHECK} --db shop.db"), "`sqlite3`, a SELECT a call");
    track.race(&Race {
        work: "The same, all failing",
        crosscheck,
        baseline_name,
        baseline: &shell,
        reset: "",
        rounds: 3,
        goal: "",
    });
    race("1,000,000 calls, SQLite", 1_000_000, "shop.db", &shell, 1, "≤ 12 times the row above");
    if let Ok(url) = env::var("CROSSCHECK_TEST_POSTGRES") {
        track.sh(&format!("psql -Xq {url} -c \"{ORDERS} ANALYZE\""));
        race("100,000 calls, PostgreSQL", 100_000, &url, &["psql", "-Xq", &url, "-f", "selects.sql"], 1, "≤ 0.15×");
    }
    write_calls(&track, 10_000);
    track.sh("sed -i s/shop.save/save_bench_order/ events.ndjson tools.json");
    let check = format!("{CHECK} --db shop.db");
    let baseline: Vec<_> = [CROSSCHECK].into_iter().chain(check.split(' ')).collect();
    for (work, crosscheck, goal) in [
        ("`quick`, 10,000 calls", "quick --input events.ndjson --db shop.db", "≤ 3×"),
        ("`check --capture`, the same", &check.replace("--events", "--capture"), ""),
        ("`check` with both bundles, the same", &format!("{check} --proof proof --write-run-bundle run"), ""),
    ] {
        track.race(&Race {
            work,
            crosscheck,
            baseline_name: "`check`",
            baseline: &baseline,
            reset: "",
            rounds: 11,
            goal,
        });
    }
    witnesses(&track);
}

/// A table of orders, and the registry for it.
pub(crate) fn shop() -> Track {
    let track = Track::new();
    track.write(
        "tools.json",
        include_str!("../../examples/orders/agentskeptic/tools.json").replace("orders", "bench_orders"),
    );
    track.sh(&format!("sqlite3 shop.db \"{ORDERS}\""));
    track
}

pub(crate) fn write_calls(track: &Track, calls: u64) {
    let (mut events, mut selects) = (String::new(), String::new());
    for seq in 0..calls {
        let id = seq * 7919 % 200_000 + 1;
        let params = format!(r#"{{"id":{id},"fields":{{"status":"paid","total":{}}}}}"#, id % 1000);
        let call = r#""schemaVersion":1,"workflowId":"w","type":"tool_observed","toolId":"shop.save""#;
        writeln!(events, r#"{{{call},"seq":{seq},"params":{params}}}"#).unwrap();
        writeln!(selects, "SELECT status, total FROM bench_orders WHERE id = {id};").unwrap();
    }
    track.write("events.ndjson", events);
    track.write("selects.sql", selects);
}

fn witnesses(track: &Track) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/orders", listener.local_addr().unwrap());
    thread::spawn(move || {
        for peer in listener.incoming().flatten() {
            thread::spawn(move || answer_slowly(&peer));
        }
    });
    let verification = json!({ "kind": "http_witness", "url": { "const": url } });
    let registry =
        json!([{ "toolId": "shop.save", "effectDescriptionTemplate": "Saves", "verification": verification }]);
    track.write("tools.json", registry.to_string());
    write_calls(track, 200);
    track.race(&Race {
        work: "200 HTTP witnesses of 50 ms each",
        crosscheck: CHECK,
        baseline_name: "`curl`, one after another",
        baseline: &["curl", "-s", &format!("{url}?[1-200]")],
        reset: "",
        rounds: 1,
        goal: "≤ 0.1×",
    });
}

fn answer_slowly(mut peer: &TcpStream) {
    for _ in BufReader::new(peer).lines().map_while(Result::ok).filter(String::is_empty) {
        thread::sleep(Duration::from_millis(50));
        let _ = peer.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    }
}
