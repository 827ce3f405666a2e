//! PostgreSQL, MariaDB, MongoDB, SeaweedFS and Chroma, as `.ci/with-servers` starts them.

use std::collections::BTreeSet;

use crosscheck::Unattended;
use crosscheck::contract::Digest;
use crosscheck::state::StateCheck;
use serde_json::{Value, json};

use super::{Shop, absent, key, row, sum};
use crate::support::needs;

fn server(name: &str) -> Option<String> {
    let address = std::env::var(format!("CROSSCHECK_TEST_{name}")).ok();
    needs(address.is_some(), name).then_some(address).flatten()
}

fn psql(shop: &Shop, url: &str, sql: &str) {
    shop.0.write("repo/seed.sql", sql);
    shop.0.sh(&format!("psql -Xq -v ON_ERROR_STOP=1 {url} -f seed.sql"));
}

fn mariadb(shop: &Shop, port: &str, database: &str, sql: &str) {
    shop.0.write("repo/seed.sql", &format!("CREATE DATABASE {database}; USE {database}; {sql}"));
    shop.0.sh(&format!("mariadb --no-defaults -h 127.0.0.1 -P {port} -u root < seed.sql"));
}

fn python(shop: &Shop, script: &str) {
    shop.0.write("repo/seed.py", script);
    shop.0.sh("python3 seed.py");
}

const TYPED_CLAIMS: [(u8, &str, &str); 7] = [
    (0, r#"{"id":9007199254740993,"set":{"total":19.9,"seen":"2026-03-01T11:00:00.123+01:00","part":0.1}}"#, ""),
    (0, r#"{"id":9007199254740992,"set":{}}"#, "ROW_ABSENT"),
    (0, r#"{"id":9007199254740993,"set":{"total":"19.900000000000000001"}}"#, "VALUE_MISMATCH"),
    (0, r#"{"id":9007199254740993,"set":{"doc":{"b":2,"a":1},"paid":true}}"#, ""),
    (1, r#"{"id":"1f3e-77ab"}"#, "CONNECTOR_ERROR"),
    (1, r#"{"id":1}"#, ""),
    (2, r#"{"sum":19.90}"#, ""),
];

fn typed(time: &str) -> (Shop, String) {
    let seed = format!(
        r#"CREATE TABLE typed (id BIGINT, total DECIMAL(30, 20), seen {time}(6), part FLOAT(10), doc JSON, paid BOOLEAN);
        INSERT INTO typed VALUES (9007199254740993, 19.9, '2026-03-01 10:00:00.123456', 0.1, '{{"a":1,"b":2}}', true);"#
    );
    (Shop::new("", &[row("typed", "id"), absent("typed", "id"), sum("typed", "total")]), seed)
}

#[test]
fn postgresql_compares_by_type_over_verified_tls() {
    let Some((url, roots)) = server("POSTGRES").zip(server("CERTIFICATE")) else { return };
    let (shop, seed) = typed("TIMESTAMP");
    psql(&shop, &url, &seed);
    shop.assert_codes(&format!("--db {url}?sslmode=verify-full&sslrootcert={roots}"), &TYPED_CLAIMS);
    let untrusted = shop.check(&format!("--db {url}?sslmode=verify-full&password=hunter2"));
    assert!(!untrusted.says("POSTGRES_CLIENT_SETUP_FAILED").stderr.contains("hunter2"));
}

#[test]
fn rows_that_postgresql_hides_prove_no_absence() {
    let Some(url) = server("POSTGRES") else { return };
    let shop = Shop::new("", &[absent("hidden", "id")]);
    psql(
        &shop,
        &url,
        "CREATE TABLE hidden AS SELECT 1 id; ALTER TABLE hidden ENABLE ROW LEVEL SECURITY;
        CREATE ROLE reader LOGIN; GRANT SELECT ON hidden TO reader;",
    );
    shop.assert_codes(
        &format!("--db {}", url.replace("verifier@", "reader@")),
        &[(0, r#"{"id":1}"#, "CONNECTOR_ERROR")],
    );
}

#[test]
fn mariadb_compares_by_type_over_verified_tls() {
    let Some((port, roots)) = server("MYSQL_PORT").zip(server("CERTIFICATE")) else { return };
    let (shop, seed) = typed("DATETIME");
    mariadb(&shop, &port, "shop", &seed);
    shop.assert_codes(&format!("--db mysql://root@127.0.0.1:{port}/shop?ssl-ca={roots}"), &TYPED_CLAIMS);
    shop.assert_codes(
        &format!("--db mysql://root@127.0.0.1:{port}/shop?require_ssl=true"),
        &[(1, r#"{"id":1}"#, "CONNECTOR_ERROR")],
    );
}

#[test]
fn claims_read_together_agree_with_claims_read_alone() {
    let seed = "CREATE TABLE mixed (id INTEGER, name TEXT, day DATE);
        INSERT INTO mixed VALUES (1, 'a', '2026-01-01'), (2, '2', '2026-01-02'), (3, 'a', NULL), (3, 'true', '2026-01-04');";
    let name = |text: &str| json!({ "const": text });
    let relation = |mut check: Value| {
        check["id"] = "only".into();
        json!({ "kind": "sql_relational", "checks": [check] })
    };
    let one = json!({ "op": "eq", "value": { "const": 1 } });
    let tools = [
        row("mixed", "id"),
        row("mixed", "name"),
        row("mixed", "day"),
        absent("mixed", "id"),
        absent("mixed", "day"),
        relation(
            json!({ "checkKind": "aggregate", "table": name("mixed"), "fn": "COUNT_STAR", "whereEq": key("name"), "expect": one }),
        ),
        relation(json!({
            "checkKind": "aggregate", "table": name("mixed"), "fn": "SUM", "sumColumn": name("id"), "whereEq": key("id"), "expect": one,
        })),
        relation(json!({
            "checkKind": "anti_join", "anchorTable": name("mixed"), "lookupTable": name("mixed"), "anchorColumn": name("id"),
            "lookupColumn": name("id"), "lookupPresenceColumn": name("day"), "filterEqAnchor": key("id"),
        })),
    ];
    let shop = Shop::new(seed, &tools);
    let postgres = server("POSTGRES").inspect(|url| psql(&shop, url, seed));
    let mysql = server("MYSQL_PORT").inspect(|port| mariadb(&shop, port, "mixed", seed));
    let mysql = mysql.map(|port| format!("mysql://root@127.0.0.1:{port}/mixed"));

    // Enough distinct keys that they are sent as a join.
    let mut random = fastrand::Rng::with_seed(1);
    let mut value = || match (random.u8(..8), random.u8(..5)) {
        (0, number) => json!(number),
        (1, number) => json!(format!("{number}.0")),
        (2, day) => json!(format!("2026-01-0{day}")),
        (3, number) => json!(u64::from(number) << 30),
        (4, number) => json!(number % 2 == 0),
        (5, _) => json!("a"),
        _ => json!(random.u8(..)),
    };
    // Claims on one row would excuse each other, which is not what is tested here.
    let mut rows = BTreeSet::new();
    let calls = (0..8).cycle().take(800).map(|tool| (tool, json!({ "id": value(), "set": { "name": value() } })));
    let calls = calls
        .filter(|(tool, params)| rows.insert(([0, 1, 2, 0, 2, 3, 4, 5][usize::from(*tool)], params["id"].to_string())));
    let calls: Vec<_> = calls.map(|(tool, params)| (tool, params.to_string())).collect();
    let calls: Vec<_> = calls.iter().map(|(tool, params)| (*tool, params.as_str())).collect();

    for database in [shop.0.path("repo/app.db").display().to_string()].into_iter().chain(postgres).chain(mysql) {
        let mut check = StateCheck::new("w", shop.0.path("repo/events.ndjson"), shop.0.path("repo/tools.json"));
        check.database = Some(database);
        let outcomes = |calls: &[(u8, &str)]| -> Vec<Value> {
            shop.record(calls);
            let certificate = json!(check.run(&Unattended).unwrap());
            certificate["steps"].as_array().unwrap().iter().map(|step| step["observedOutcome"].clone()).collect()
        };
        let together = outcomes(&calls);
        assert!(together.iter().map(Value::as_str).collect::<BTreeSet<_>>().len() > 4, "{together:?}");
        for (call, outcome) in calls.chunks(1).zip(together).step_by(3) {
            assert_eq!(outcomes(call), [outcome], "{call:?} in {:?}", check.database);
        }
    }
}

#[test]
fn mongodb_finds_one_document_by_equality() {
    let Some(uri) = server("MONGODB") else { return };
    let pointer = |to| json!({ "pointer": to });
    let witness = json!({ "kind": "mongo_document", "collection": { "const": "orders" }, "filterPointer": pointer("/id"), "requiredFields": pointer("/set") });
    let mut shop = Shop::new("", &[witness]);
    shop.0.set("MONGODB_URI", &uri);
    python(
        &shop,
        &format!(
            "import bson, pymongo\npymongo.MongoClient('{uri}').shop.orders.insert_many([
        dict(_id=bson.ObjectId('a' * 24), n=1, total=bson.Decimal128('19.90'), to=dict(city='Oslo')), dict(n=1)])"
        ),
    );
    shop.assert_codes(
        "",
        &[
            (0, r#"{"id":{"_id":"aaaaaaaaaaaaaaaaaaaaaaaa"},"set":{"total":19.9,"to.city":"Oslo"}}"#, ""),
            (0, r#"{"id":{"total":19.9},"set":{"n":2}}"#, "MONGO_VALUE_MISMATCH"),
            (0, r#"{"id":{"n":1},"set":{}}"#, "DUPLICATE_ROWS"),
            (0, r#"{"id":{"n":"1"},"set":{}}"#, "MONGO_DOCUMENT_MISSING"),
            (0, r#"{"id":{"n":{"$ne":0}},"set":{}}"#, "STATE_WITNESS_SETUP_ERROR"),
        ],
    );
}

#[test]
fn an_object_is_found_with_a_signature_and_hashed() {
    let Some(endpoint) = server("S3") else { return };
    let witness = json!({ "kind": "object_storage_object", "bucket": { "const": "reports" }, "key": { "pointer": "/id" }, "expectSha256": { "const": Digest::of("sales") } });
    let mut shop = Shop::new("", &[witness]);
    for (name, value) in [
        ("AWS_ENDPOINT_URL", &*endpoint),
        ("AWS_ACCESS_KEY_ID", "verifier"),
        ("AWS_SECRET_ACCESS_KEY", "only-for-tests"),
    ] {
        shop.0.set(name, value);
    }
    python(
        &shop,
        "import boto3\nbucket = boto3.resource('s3').create_bucket(Bucket='reports')
bucket.put_object(Key='q1/é +(1).csv', Body=b'sales')\nbucket.put_object(Key='other', Body=b'costs')",
    );
    shop.assert_codes(
        "",
        &[
            (0, r#"{"id":"q1/é +(1).csv"}"#, ""),
            (0, r#"{"id":"other"}"#, "OBJECT_DIGEST_MISMATCH"),
            (0, r#"{"id":"none"}"#, "OBJECT_MISSING"),
            (0, r#"{"id":"q1/../other"}"#, "STATE_WITNESS_SETUP_ERROR"),
        ],
    );
    shop.0.set("AWS_SECRET_ACCESS_KEY", "wrong");
    shop.assert_codes("", &[(0, r#"{"id":"none"}"#, "STATE_WITNESS_SETUP_ERROR")]);
}

#[test]
fn chroma_has_the_document_its_metadata_and_its_payload() {
    let Some(host) = server("CHROMA") else { return };
    let mut witness = super::witnesses::vector("chroma", &host);
    witness["expectPayloadSha256"] = json!({ "const": Digest::of("hello") });
    let shop = Shop::new("", &[witness]);
    python(
        &shop,
        &format!(
            "import chromadb\nquiet = chromadb.Settings(anonymized_telemetry=False)
notes = chromadb.HttpClient('{host}', settings=quiet).create_collection('Notes', embedding_function=None)
notes.add(ids=['a', 'b'], embeddings=[[1.0], [2.0]], documents=['hello', 'bye'], metadatas=[dict(year=2026)] * 2)"
        ),
    );
    shop.assert_codes(
        "",
        &[
            (0, r#"{"id":"a","set":{"year":2026.0}}"#, ""),
            (0, r#"{"id":"a","set":{"year":2025}}"#, "VECTOR_METADATA_MISMATCH"),
            (0, r#"{"id":"b","set":{}}"#, "VECTOR_PAYLOAD_MISMATCH"),
            (0, r#"{"id":"c","set":{}}"#, "VECTOR_NOT_FOUND"),
        ],
    );
}

#[test]
fn servers_list_their_tables_and_keys() {
    let Some((postgres, port)) = server("POSTGRES").zip(server("MYSQL_PORT")) else { return };
    let seed = "CREATE TABLE seats (flight VARCHAR(9), place INT, code VARCHAR(9) UNIQUE, holder TEXT, PRIMARY KEY (flight, place));
        INSERT INTO seats VALUES ('f9', 4, 'x1', 'p7');";
    let mut shop = Shop::new("", &[]);
    psql(&shop, &postgres, &format!("{seed} CREATE UNIQUE INDEX ON seats (lower(holder))"));
    mariadb(&shop, &port, "airline", seed);
    for url in [postgres, format!("mysql://root@127.0.0.1:{port}/airline")] {
        shop.0.set("DATABASE_URL", &url);
        for (arguments, status, code) in [
            (r#"{"flight":"f9","place":4,"holder":"p7"}"#, 0, ""),
            (r#"{"code":"x1","holder":"p8"}"#, 1, "VALUE_MISMATCH"),
            (r#"{"flight":"f9","holder":"p7"}"#, 2, "MAPPING_NO_UNIQUE_KEY"),
        ] {
            shop.log(&format!("book_seat {arguments}"));
            let ran = shop.0.run("quick --input agent.log --db-env DATABASE_URL");
            assert_eq!(super::quick::outcome(&ran), (status, code.into()), "{}", ran.stderr);
        }
    }
}

#[test]
fn a_uuid_finds_its_row_in_a_binary_key() {
    const UUID: &str = "0f8fad5b-d9cb-469f-a165-70867728950e";
    let digits = UUID.replace('-', "");
    let seed =
        |kind: &str, value: &str| format!("CREATE TABLE packed (id {kind}); INSERT INTO packed VALUES ({value});");
    let shop = Shop::new(&seed("UUID", &format!("x'{digits}'")), &[absent("packed", "id")]);
    let present = format!(r#"{{"id":"{UUID}"}}"#);
    let other = present.replace("0f8f", "aaaa");
    let claims = [(0, &*present, "ROW_PRESENT_WHEN_FORBIDDEN"), (0, &*other, "")];
    shop.assert_codes("--db app.db", &claims);
    let Some((postgres, port)) = server("POSTGRES").zip(server("MYSQL_PORT")) else { return };
    psql(&shop, &postgres, &seed("bytea", &format!("decode('{digits}', 'hex')")));
    shop.assert_codes(&format!("--db {postgres}"), &claims);
    mariadb(&shop, &port, "packed", &seed("BINARY(16)", &format!("x'{digits}'")));
    let unfit = (0, r#"{"id":"01ARZ3NDEKTSV4RRFFQ69G5FAV"}"#, "CONNECTOR_ERROR");
    shop.assert_codes(&format!("--db mysql://root@127.0.0.1:{port}/packed"), &[claims[0], claims[1], unfit]);
}

#[test]
fn servers_are_compared_with_their_snapshots() {
    let Some((first, port)) = server("POSTGRES").zip(server("MYSQL_PORT")) else { return };
    let seed = |bytes: &str| {
        format!(
        "CREATE TABLE tickets (id INT PRIMARY KEY, status TEXT, doc JSON, paid BOOLEAN, scan {bytes}, updated_at TIMESTAMP NULL);
        INSERT INTO tickets VALUES (1, 'open', '{{}}', false, 'a', NULL), (2, 'a\ttab', NULL, NULL, 'b', NULL);
        CREATE TABLE stock (id INT PRIMARY KEY, quantity DECIMAL(9, 2), twice INT GENERATED ALWAYS AS (quantity * 2) STORED);
        INSERT INTO stock (id, quantity) VALUES (1, 10); CREATE TABLE notes (body TEXT); CREATE VIEW seen AS SELECT * FROM tickets;"
    )
    };
    let shop = Shop::new("", &[]);
    let postgres = format!("{}/changes", first.rsplit_once('/').unwrap().0);
    psql(&shop, &first, "CREATE DATABASE changes");
    psql(&shop, &postgres, &format!("{} CREATE SCHEMA other; CREATE TABLE other.notes (body TEXT);", seed("bytea")));
    mariadb(&shop, &port, "changes", &seed("BLOB"));
    let mysql = format!("mysql://root@127.0.0.1:{port}/changes");
    shop.converse(
        r#"close_ticket {"id":1}
        update_ticket {"id":2,"status":"b\ttab","doc":{"a":1},"paid":true}
        add_stock {"id":1,"quantity":2.5}
        run_sql {"sql":"INSERT INTO notes VALUES ('x')"}"#,
    );
    let clients =
        [format!("psql -Xq {postgres}"), format!("mariadb --no-defaults -h 127.0.0.1 -P {port} -u root changes")];
    for (url, client) in [&postgres, &mysql].into_iter().zip(clients) {
        let execute = |sql: &str| {
            shop.0.write("repo/agent.sql", sql);
            shop.0.sh(&format!("{client} < agent.sql"));
        };
        let quick = |url: &str| shop.0.run(&format!("quick --input agent.log --db {url} --before before"));
        shop.0.run(&format!("snapshot --db {url} --output before")).succeeds();
        execute(
            "UPDATE tickets SET status = 'closed', updated_at = now() WHERE id = 1; UPDATE stock SET quantity = 12.5;
            UPDATE tickets SET status = 'b\ttab', doc = '{\"a\":1}', paid = true WHERE id = 2; INSERT INTO notes VALUES ('x');",
        );
        quick(url).succeeds();
        quick(&first).says("SNAPSHOT_OF_ANOTHER_DATABASE");
        execute("UPDATE tickets SET scan = 'c' WHERE id = 2; INSERT INTO notes VALUES ('x');");
        assert_eq!(quick(url).says("change to scan").says("added to notes").status, Some(1));
    }

    psql(
        &shop,
        &postgres,
        "CREATE ROLE outsider LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO outsider;
        ALTER TABLE stock ENABLE ROW LEVEL SECURITY",
    );
    let outsider = postgres.replace("verifier@", "outsider@");
    shop.converse("get_ticket {}");
    shop.0
        .run(&format!("snapshot --db {outsider} --output before"))
        .says("other.notes could not")
        .says("stock could not");
    let quick = |flags: &str| shop.0.run(&format!("quick --input agent.log --db {outsider} --before before {flags}"));
    assert_eq!(
        [quick("").says("TABLE_NOT_COMPARED").status, quick("--ignore other.notes,stock").status],
        [Some(2), Some(0)]
    );
}

#[test]
fn servers_say_which_defaults_an_increment_may_start_from() {
    let Some((first, port)) = server("POSTGRES").zip(server("MYSQL_PORT")) else { return };
    let seed = "CREATE TABLE visits (id INT PRIMARY KEY, seen DECIMAL(9, 2) DEFAULT 0, tries INT DEFAULT 1);";
    let shop = Shop::new("", &[json!({ "kind": "sql_statement", "sql": { "pointer": "/sql" } })]);
    let postgres = format!("{}/starts", first.rsplit_once('/').unwrap().0);
    psql(&shop, &first, "CREATE DATABASE starts");
    psql(&shop, &postgres, seed);
    mariadb(&shop, &port, "starts", seed);
    let mysql = format!("mysql://root@127.0.0.1:{port}/starts");
    let clients =
        [format!("psql -Xq {postgres}"), format!("mariadb --no-defaults -h 127.0.0.1 -P {port} -u root starts")];
    for (url, client) in [postgres, mysql].into_iter().zip(clients) {
        shop.0.run(&format!("snapshot --db {url} --output before")).succeeds();
        shop.0.sh(&format!("echo 'INSERT INTO visits (id, seen) VALUES (1, 1)' | {client}"));
        for (column, status) in [("seen", 0), ("tries", 2)] {
            let sql =
                format!("INSERT INTO visits (id) VALUES (1); UPDATE visits SET {column} = {column} + 1 WHERE id = 1");
            shop.converse(&format!("t0 {}", json!({ "sql": sql })));
            let ran =
                shop.0.run(&format!("check --capture agent.log --registry tools.json --db {url} --before before"));
            assert_eq!(ran.status, Some(status), "{url} {column}: {}", ran.stderr);
        }
    }
}
