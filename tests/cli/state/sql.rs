//! What a claim means, on SQLite.

use serde_json::{Value, json};

use super::{ORDERS, PAID, Shop, absent, key, row, sum};

#[test]
fn numbers_keep_every_digit_and_keys_match_by_type() {
    let seed = "CREATE TABLE t (id, n INTEGER, note TEXT);
        INSERT INTO t VALUES (9007199254740993, 9007199254740993, ' a '), ('7', 1, '{\"a\": [1.0]}'), (1, 2, x'00'), (5, 0, ''), (5, 0, '');";
    Shop::new(seed, &[row("t", "id"), absent("t", "n"), absent("t", "nn")]).assert_codes(
        "--db app.db",
        &[
            (0, r#"{"id":9007199254740992,"set":{}}"#, "ROW_ABSENT"),
            (0, r#"{"id":9007199254740993,"set":{"n":9007199254740992}}"#, "VALUE_MISMATCH"),
            (0, r#"{"id":9007199254740993,"set":{"note":"a"}}"#, "VALUE_MISMATCH"),
            (0, r#"{"id":7,"set":{"N":true,"note":{"a":[1]}}}"#, ""),
            (0, r#"{"id":7,"set":{"other":1}}"#, "ROW_SHAPE_MISMATCH"),
            (0, r#"{"id":true,"set":{"note":""}}"#, "UNREADABLE_VALUE"),
            (0, r#"{"id":"5","set":{}}"#, "DUPLICATE_ROWS"),
            (0, r#"{"id":1,"set":{"a\"b":1}}"#, "INVALID_IDENTIFIER"),
            (1, r#"{"id":true}"#, "ROW_PRESENT_WHEN_FORBIDDEN"),
            (1, r#"{"id":2.00000000000000000001}"#, ""),
            (2, r#"{"id":1}"#, "CONNECTOR_ERROR"),
            (3, "{}", "UNKNOWN_TOOL"),
        ],
    );
}

#[test]
fn a_verified_later_claim_excuses_only_what_it_overwrote() {
    let shop = Shop::new(ORDERS, &[row("orders", "id"), absent("orders", "id")]);
    shop.assert_codes(
        "--db app.db",
        &[
            (1, PAID, ""),
            (0, r#"{"id":1,"set":{"status":"open"}}"#, ""),
            (0, r#"{"id":1,"set":{"id":3,"status":"open"}}"#, "VALUE_MISMATCH"),
            (0, PAID, ""),
            (0, r#"{"id":2,"set":{"status":"new"}}"#, "VALUE_MISMATCH"),
            (0, r#"{"id":2,"set":{"status":"void"}}"#, "VALUE_MISMATCH"),
            (0, r#"{"id":3,"set":{"status":"new"}}"#, ""),
            (1, r#"{"id":3}"#, ""),
        ],
    );
}

#[test]
fn sums_joins_and_several_effects() {
    let seed = format!(
        "{ORDERS} CREATE TABLE lines (owner INTEGER, price REAL, label TEXT);
        INSERT INTO lines VALUES (1, 0.1, '1,200.00'), (3, 0.2, '1');"
    );
    let relation = |check: Value| json!({ "kind": "sql_relational", "checks": [check] });
    let name = |name| json!({ "const": name });
    let effect = |id, table, column| json!({ "id": id, "table": name(table), "identityEq": key(column), "requiredFields": { "pointer": "/set" } });
    let tools = [
        sum("lines", "price"),
        sum("lines", "label"),
        relation(
            json!({ "id": "r", "checkKind": "related_exists", "childTable": name("lines"), "matchEq": key("owner") }),
        ),
        relation(json!({
            "id": "j", "checkKind": "join_count", "leftTable": name("orders"), "rightTable": name("lines"),
            "join": { "leftColumn": name("id"), "rightColumn": name("owner") },
            "expect": { "op": "gte", "value": { "pointer": "/sum" } },
        })),
        relation(json!({
            "id": "a", "checkKind": "anti_join", "anchorTable": name("lines"), "lookupTable": name("orders"),
            "anchorColumn": name("owner"), "lookupColumn": name("id"), "lookupPresenceColumn": name("id"),
            "filterEqAnchor": key("owner"),
        })),
        json!({ "kind": "sql_effects", "effects": [effect("order", "orders", "id"), effect("line", "lines", "owner")] }),
    ];
    Shop::new(&seed, &tools).assert_codes(
        "--db app.db",
        &[
            (0, r#"{"sum":0.3}"#, ""),
            (0, r#"{"sum":0.31}"#, "RELATIONAL_EXPECTATION_MISMATCH"),
            (1, r#"{"sum":2}"#, "RELATIONAL_SCALAR_UNUSABLE"),
            (2, r#"{"id":1}"#, ""),
            (2, r#"{"id":2}"#, "RELATED_ROWS_ABSENT"),
            (3, r#"{"sum":1}"#, ""),
            (3, r#"{"sum":2}"#, "RELATIONAL_EXPECTATION_MISMATCH"),
            (4, r#"{"id":1}"#, ""),
            (4, r#"{"id":3}"#, "ORPHAN_ROW_DETECTED"),
            (5, r#"{"id":1,"set":{}}"#, ""),
            (5, r#"{"id":2,"set":{}}"#, "MULTI_EFFECT_PARTIAL"),
            (5, r#"{"id":4,"set":{}}"#, "MULTI_EFFECT_ALL_FAILED"),
        ],
    );
}

#[test]
fn a_key_stored_as_bytes_is_not_absent_and_unused_text_does_not_matter() {
    let seed = "CREATE TABLE t (id BLOB); INSERT INTO t VALUES (x'aaaaaaaabbbbccccddddeeeeeeeeeeee');";
    Shop::new(seed, &[absent("t", "id")]).assert_codes(
        "--db app.db",
        &[
            (0, r#"{"id":"aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"}"#, "ROW_PRESENT_WHEN_FORBIDDEN"),
            (0, r#"{"id":"other","note":"cut \ud83d"}"#, ""),
            (0, r#"{"id":"cut \ud83d"}"#, "KEY_VALUE_NOT_SCALAR"),
        ],
    );
}
