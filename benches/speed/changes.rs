//! `snapshot` and `check --before`, and the memory of very long runs. PostgreSQL needs `.ci/with-servers`.

use std::{env, fs};

use crate::race::{CROSSCHECK, Race, Track};
use crate::state::{CHECK, ORDERS, shop, write_calls};

const CHANGED: u64 = 1000;

pub(crate) fn run() {
    let track = shop();
    write_changes(&track);
    sqlite(&track, 1_000_000, ["1,000,000 rows", "≤ 1×, ≤ 64 MiB", "≤ 1×, ≤ 128 MiB"]);
    let growth = "≤ 12 times the smaller, in the same memory";
    sqlite(&track, 10_000_000, ["10,000,000 rows", growth, growth]);
    if let Ok(url) = env::var("CROSSCHECK_TEST_POSTGRES") {
        postgres(&track, &url);
    }
    long_runs(&shop());
}

/// The calls that ship some orders, and the statements that they stand for.
fn write_changes(track: &Track) {
    write_calls(track, CHANGED);
    let read = |name| fs::read_to_string(track.path(name)).unwrap();
    track.write("events.ndjson", read("events.ndjson").replace("paid", "shipped"));
    let update = "UPDATE bench_orders SET status = 'shipped'";
    let updates = read("selects.sql").replace("SELECT status, total FROM bench_orders", update);
    track.write("updates.sql", format!("BEGIN; {updates} COMMIT;"));
}

fn orders(rows: u32) -> String {
    ORDERS.replace("200000", &rows.to_string())
}

fn race(track: &Track, work: &str, crosscheck: &str, [baseline_name, script]: [&str; 2], goal: &str) {
    // A time counts only if the run is trusted.
    track.sh(&format!("'{CROSSCHECK}' {crosscheck}"));
    track.race(&Race { work, crosscheck, baseline_name, baseline: &["sh", "-c", script], reset: "", rounds: 3, goal });
}

fn sqlite(track: &Track, rows: u32, [size, snapshot_goal, check_goal]: [&str; 3]) {
    track.sh(&format!("rm shop.db; sqlite3 shop.db \"{}\"; cp shop.db old.db", orders(rows)));
    let dump = ["`sqlite3 .dump`", "sqlite3 shop.db .dump > dump.sql"];
    race(track, &format!("`snapshot`, {size}, SQLite"), "snapshot --db shop.db --output before", dump, snapshot_goal);
    track.sh("sqlite3 shop.db '.read updates.sql'");
    let check = format!("{CHECK} --db shop.db --before before");
    let sqldiff = ["`sqldiff`", "sqldiff old.db shop.db"];
    race(track, "`check --before`, the same, 1,000 changed", &check, sqldiff, check_goal);
}

fn postgres(track: &Track, server: &str) {
    let url = format!("{}/changes", server.rsplit_once('/').unwrap().0);
    track.sh(&format!(
        "psql -Xq {server} -c 'CREATE DATABASE changes'; psql -Xq {url} -c \"{}\" -c 'VACUUM ANALYZE'",
        orders(1_000_000)
    ));
    let (snapshot, dump) = (format!("snapshot --db {url} --output before"), format!("pg_dump {url} > old.sql"));
    race(track, "`snapshot`, 1,000,000 rows, PostgreSQL", &snapshot, ["`pg_dump`", &dump], "≤ 1×, ≤ 64 MiB");
    track.sh(&format!("psql -Xq {url} -f updates.sql"));
    let check = format!("{CHECK} --db {url} --before before");
    let diff = format!("pg_dump {url} > new.sql; pg_dump {url} > new.sql; diff old.sql new.sql || true");
    race(
        track,
        "`check --before`, the same, 1,000 changed",
        &check,
        ["two dumps and `diff`", &diff],
        "≤ 1×, ≤ 128 MiB",
    );
}

fn long_runs(track: &Track) {
    write_calls(track, 1_000_000);
    let race = |work, flags: &str| {
        track.race(&Race {
            work,
            crosscheck: &format!("{CHECK} --db shop.db{flags}"),
            baseline_name: "`sqlite3`, a SELECT a call",
            baseline: &["sqlite3", "shop.db", ".read selects.sql"],
            reset: "",
            rounds: 1,
            goal: "≤ 1 GB",
        });
    };
    race("1,000,000 calls with `--proof`", " --proof proof");
    track.sh("sed -i s/paid/lost/ events.ndjson");
    race("1,000,000 calls, all failing", "");
}
