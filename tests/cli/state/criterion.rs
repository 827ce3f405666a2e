//! A plan's `state` criterion.

use super::{NOT_PAID, ORDERS, PAID, Shop, event, row};
use crate::support::World;

/// The database is in the target, and in WAL mode.
fn project(tools: &str) -> Shop {
    let Shop(world) = Shop::new(&format!("PRAGMA journal_mode = WAL; {ORDERS}"), &[row("orders", "id")]);
    let state = format!(
        "workflow_id = 'w', events = 'events.ndjson', registry = 'tools.json', db = 'app.db', tools = [{tools}]"
    );
    let shop =
        Shop(world.with_repository(
            &format!("[[criterion]]\nid = 'saved'\nstate = {{ {state} }}"),
            "echo app.db > .gitignore",
        ));
    shop.record(&[(0, PAID)]);
    shop.0.sh("commit");
    shop
}

#[test]
fn validation_reads_the_store_again_and_no_reading_changes_the_target() {
    let shop = project("'t0'");
    shop.0.evaluate("").passes();
    shop.0.validate("").passes();
    assert_eq!(shop.0.sh("ls app.db*"), "app.db");
    shop.execute("UPDATE orders SET status = 'void'");
    shop.0.validate("").is_refused("criterion `saved` no longer holds");
}

#[test]
fn the_packet_names_the_field_but_not_the_stored_value() {
    let shop = project("");
    shop.execute("UPDATE orders SET status = 'private-value'");
    shop.0.evaluate("").fails().says("status is not");
    assert_eq!(shop.0.sh("grep -rl private-value ../packet || true"), "");
}

#[test]
fn a_call_that_is_left_out_blocks() {
    project("'t0', 'refund'").0.evaluate("").is_blocked("no call of refund");
}

#[test]
fn the_work_cannot_weaken_its_registry() {
    let shop = project("");
    shop.record(&[(0, NOT_PAID)]);
    shop.0.sh("sed -i 's,/set,/nothing,' tools.json; commit");
    shop.0.evaluate("").fails().says("protected-path").says("tools.json");
}

#[test]
fn a_commit_is_judged_by_its_own_events() {
    let shop = project("");
    shop.record(&[(0, NOT_PAID)]);
    shop.0.evaluate("--rev HEAD").passes();
}

#[test]
fn the_work_cannot_borrow_a_database_from_outside() {
    let shop = project("");
    shop.0.sh("mv app.db ../other.db; ln -s ../other.db app.db");
    shop.0.evaluate("").is_blocked("app.db is not a file of the target");
}

#[test]
fn a_committed_database_is_read_with_its_committed_log() {
    let shop = project("");
    let writer = rusqlite::Connection::open(shop.0.path("repo/app.db")).unwrap();
    writer.execute_batch("DELETE FROM orders").unwrap();
    shop.0.sh("git add -f app.db app.db-wal; git commit -qm database");
    shop.0.evaluate("--rev HEAD").fails().says("ROW_ABSENT");
}

#[test]
fn committed_events_and_a_committed_database_can_be_larger_than_64_mib() {
    let shop = project("'t0'");
    shop.execute("CREATE TABLE padding AS SELECT zeroblob(65 << 20)");
    let foreign = event(0, 0, &format!(r#"{{"note":"{}"}}"#, "x".repeat(1 << 20))).replace(r#""w""#, r#""other""#);
    let events = format!("{foreign}\n").repeat(65) + &event(0, 0, PAID);
    shop.0.write("repo/events.ndjson", &events);
    shop.0.sh("git add -f app.db events.ndjson; git commit -qm large; rm app.db events.ndjson");
    shop.0.evaluate("--rev HEAD").passes().says("1 of 1 calls verified");

    shop.0.write("repo/events.ndjson", &format!("{foreign}\n{foreign}\n{{\n{}", event(0, 0, PAID)));
    shop.0.sh("git add events.ndjson; git commit -qm torn");
    shop.0.evaluate("--rev HEAD").is_blocked("Line 3 of the events");
}

#[test]
fn a_registry_is_named_by_a_path_and_not_by_a_glob() {
    let plan = "[[criterion]]\nid = 'saved'\nstate = { workflow_id = 'w', events = 'price.txt', registry = 'tools\\' }";
    World::repository(plan).evaluate("").is_blocked("cannot supply its own registry");
}
