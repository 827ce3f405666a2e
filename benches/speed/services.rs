//! What a service adds to a warm run.

use crate::race::{Track, medians, row};

const CRITERION: &str = "[[criterion]]\nid = 'check'\n";
const SERVICE: &str = "[[service]]\nid = 'db'\nkind = 'postgres'\nurl_env = 'URL'\n";

pub(crate) fn run() {
    let track = Track::new();
    track.write("project/file", "text");
    track.write("without.toml", format!("{CRITERION}run = 'true'"));
    track.write("with.toml", format!("{SERVICE}{CRITERION}run = 'test $URL'\nservices = ['db']"));
    let evaluate = |plan: &str| format!("evaluate --target project --producer bench --plan {plan}");
    // A service that cannot start would be timed as a quick one.
    track.sh(&format!("'{}' {}", crate::race::CROSSCHECK, evaluate("with.toml")));
    let round = || {
        track.sh("date +%N >> project/file");
        (track.crosscheck(&evaluate("with.toml")), track.crosscheck(&evaluate("without.toml")))
    };
    row("A check with a PostgreSQL service", "the check without it", medians(7, round), "≤ 1.5 s more", None);
}
