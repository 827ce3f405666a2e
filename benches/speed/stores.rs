//! Other kinds of claim and of store. The servers need `.ci/with-servers`.

use std::{env, fs};

use serde_json::{Value, json};

use crate::race::{Race, Track};
use crate::state::{CHECK, ORDERS, shop, write_calls};

const ITEMS: &str = "CREATE TABLE items AS SELECT id AS order_id, 'l1' AS line, total FROM bench_orders;";
const FIND_EACH: &str = "import json, os, pymongo
orders = pymongo.MongoClient(os.environ['MONGODB_URI']).get_default_database('test').bench
for line in open('events.ndjson'): orders.find_one(json.loads(line)['params']['key'])";

pub(crate) fn run() {
    let (track, sqlite) = (shop(), ["sqlite3", "shop.db", ".read selects.sql"]);
    if let Ok(port) = env::var("CROSSCHECK_TEST_MYSQL_PORT") {
        let client = format!("mariadb --no-defaults -h 127.0.0.1 -P {port} -u root");
        let orders = ORDERS.split(';').next().unwrap();
        let rows = "INSERT INTO bench_orders SELECT seq, 'paid', seq % 1000 FROM seq_1_to_200000";
        track.sh(&format!("{client} -e \"CREATE DATABASE bench; USE bench; {orders}; {rows}\""));
        write_calls(&track, 100_000);
        let (url, baseline) = (format!("mysql://root@127.0.0.1:{port}/bench"), format!("{client} bench < selects.sql"));
        race(&track, "100,000 calls, MariaDB", &format!(" --db {url}"), "mariadb", &["sh", "-c", &baseline]);
    }

    let name = |text: &str| json!({ "const": text });
    let order = json!({ "column": name("order_id"), "value": { "pointer": "/id" } });
    let key = json!([order, { "column": name("line"), "value": name("l1") }]);
    let row = json!({ "kind": "sql_row", "table": name("items"), "identityEq": key, "requiredFields": { "columns": { "total": { "pointer": "/fields/total" } } } });
    let expect = json!({ "op": "eq", "value": { "pointer": "/fields/total" } });
    let total = json!({ "id": "sum", "checkKind": "aggregate", "table": name("items"), "fn": "SUM", "sumColumn": name("total"), "whereEq": [order], "expect": expect });
    let sums = json!({ "kind": "sql_relational", "checks": [total] });
    let prepare = |verification: &Value, calls, select: &str| {
        describe(&track, verification);
        write_calls(&track, calls);
        let selects = fs::read_to_string(track.path("selects.sql")).unwrap();
        track.write("selects.sql", selects.replace("status, total FROM bench_orders WHERE id", select));
    };
    let sum = "SUM(total) FROM items WHERE order_id";

    track.sh(&format!("sqlite3 shop.db \"{ITEMS}\""));
    prepare(&sums, 500, sum);
    race(&track, "500 sums with no index, SQLite", " --db shop.db", "sqlite3", &sqlite);
    if let Ok(url) = env::var("CROSSCHECK_TEST_POSTGRES") {
        track.sh(&format!("psql -Xq {url} -c \"DROP TABLE IF EXISTS bench_orders; {ORDERS} {ITEMS} ANALYZE\""));
        race(
            &track,
            "The same, PostgreSQL",
            &format!(" --db {url}"),
            "psql",
            &["psql", "-Xq", &url, "-f", "selects.sql"],
        );
    }
    track.sh("sqlite3 shop.db 'CREATE UNIQUE INDEX lines ON items (order_id, line)'");
    prepare(&sums, 100_000, sum);
    race(&track, "100,000 sums, SQLite", " --db shop.db", "sqlite3", &sqlite);
    prepare(&row, 100_000, "total FROM items WHERE line = 'l1' AND order_id");
    race(&track, "100,000 composite keys, SQLite", " --db shop.db", "sqlite3", &sqlite);
    if env::var_os("CROSSCHECK_TEST_MONGODB").is_some() {
        documents(&track);
    }
}

fn documents(track: &Track) {
    let (connect, _) = FIND_EACH.rsplit_once('\n').unwrap();
    track.write(
        "seed.py",
        format!(
            "{connect}\norders.insert_many({{'_id': n, 'status': 'paid', 'total': n % 1000}} for n in range(200001))"
        ),
    );
    write_calls(track, 20_000);
    track.sh(r#"python3 seed.py; sed -i -E 's/"id":([0-9]+)/"key":{"_id":\1}/' events.ndjson"#);
    let (filter, fields) = (json!({ "pointer": "/key" }), json!({ "pointer": "/fields" }));
    describe(
        track,
        &json!({ "kind": "mongo_document", "collection": { "const": "bench" }, "filterPointer": filter, "requiredFields": fields }),
    );
    race(track, "20,000 calls, MongoDB", "", "pymongo", &["python3", "-c", FIND_EACH]);
}

fn describe(track: &Track, verification: &Value) {
    let entry = json!({ "toolId": "shop.save", "effectDescriptionTemplate": "Saves", "verification": verification });
    track.write("tools.json", json!([entry]).to_string());
}

fn race(track: &Track, work: &str, flags: &str, client: &str, baseline: &[&str]) {
    let (crosscheck, baseline_name) = (&format!("{CHECK}{flags}"), &format!("`{client}`, a query a call"));
    track.sh(&format!("'{}' {crosscheck}", crate::race::CROSSCHECK));
    track.race(&Race { work, crosscheck, baseline_name, baseline, reset: "", rounds: 1, goal: "≤ 0.5×" });
}
