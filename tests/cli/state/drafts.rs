//! A registry that was drafted from an honest run does not trust a later run that lost its write.

use super::Shop;
use crate::support::Ran;

const SEED: &str = "
    CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT UNIQUE, points INTEGER, active INTEGER, team_id INTEGER);
    INSERT INTO users VALUES (1, 'a@example.com', 0, 0, 7);
    CREATE TABLE slots (id INTEGER PRIMARY KEY, status TEXT, note TEXT, completed_at TEXT);
    INSERT INTO slots (id, status) VALUES (1, 'free'), (2, 'free');
    CREATE TABLE reports (id INTEGER PRIMARY KEY, title TEXT, sql_text TEXT);";

fn run(shop: &Shop, changes: &str, calls: &str) {
    shop.0.run("snapshot --db app.db --output before").succeeds();
    shop.execute(changes);
    shop.converse(calls);
}

fn drafted_from(changes: &str, calls: &str) -> (Shop, Ran) {
    let shop = Shop::new(SEED, &[]);
    shop.0.write("repo/tools.json", "[]");
    run(&shop, changes, calls);
    let preview = shop.quick("--before before --draft-registry tools.json");
    (shop, preview)
}

#[test]
fn a_later_call_that_is_lost_is_not_trusted() {
    let both_keys = r#"add_user_points {"id":1,"points":10}
        grant_user_points {"email":"a@example.com","points":10}"#;
    for (honest, later, status) in [
        (("UPDATE users SET points = 20", both_keys), ("UPDATE users SET points = 30", both_keys), 1),
        (("UPDATE users SET points = 20", both_keys), ("UPDATE users SET points = 40", both_keys), 0),
        (
            ("UPDATE slots SET status = 'taken' WHERE id = 1", r#"book_slot {"slot_id":1}"#),
            ("", r#"book_slot {"slot_id":2}"#),
            1,
        ),
        (
            ("UPDATE slots SET status = 'done', note = 'a' WHERE id = 1", r#"close_slot {"id":1,"note":"a"}"#),
            ("UPDATE slots SET note = 'b' WHERE id = 2", r#"close_slot {"id":2,"note":"b"}"#),
            1,
        ),
        (
            ("UPDATE users SET points = 2", r#"update_user {"id":1,"points":2,"team":7}"#),
            ("", r#"update_user {"id":1,"points":2,"team":9}"#),
            2,
        ),
    ] {
        let (shop, preview) = drafted_from(honest.0, honest.1);
        preview.succeeds();
        run(&shop, later.0, later.1);
        assert_eq!(shop.check_capture("--before before").status, Some(status), "{later:?}");
    }
}

#[test]
fn a_tool_is_left_out_where_one_run_fits_two_rules() {
    for (changes, call, why) in [
        ("UPDATE users SET active = 1", r#"toggle_user {"id":1}"#, "depends on what was there"),
        ("UPDATE users SET points = 50", r#"tip_user {"id":1,"points":50}"#, "sets points of users or adds to it"),
        ("UPDATE users SET points = 5, team_id = 8", r#"update_user {"id":1,"points":5}"#, "no call accounts for"),
        (
            "UPDATE slots SET completed_at = '2031-01-02 03:04:05' WHERE id = 1",
            r#"complete_slot {"id":1}"#,
            "completed_at",
        ),
    ] {
        let (shop, preview) = drafted_from(changes, call);
        preview.says("1 of 1 rows verified").says(why);
        assert_eq!(shop.0.read("repo/tools.json").trim(), "[]");
    }
}

#[test]
fn saving_a_query_and_marking_something_read_are_writes() {
    for call in [r#"create_report {"title":"A","query":"SELECT id FROM users"}"#, r#"slot_mark_read {"id":1}"#] {
        assert_eq!(drafted_from("", call).1.status, Some(1), "{call}");
    }
}
