//! A first project for state checks: one workflow that passes, and one that has lost a write.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::durable;
use crate::support::error::{ErrorKind, IoContext, Result};

const DATABASE: &str = "CREATE TABLE contacts (id TEXT PRIMARY KEY, name TEXT, status TEXT);
    INSERT INTO contacts VALUES ('c1', 'First contact', 'active');";

/// Writes `agentskeptic/` and `demo.db`, with a Next.js route if asked, and returns the files' paths.
///
/// Unless `replace` is set, it writes nothing if one of them exists.
pub fn write_demo(folder: &Path, with_a_next_route: bool, replace: bool) -> Result<Vec<PathBuf>> {
    let scratch = tempfile::NamedTempFile::new().cannot("create a file in", std::env::temp_dir())?;
    let made = rusqlite::Connection::open(&scratch).and_then(|database| database.execute_batch(DATABASE));
    let database = made.map_err(std::io::Error::other).and_then(|()| fs::read(&scratch)).cannot("write", &scratch)?;
    let app = if folder.join("src/app").is_dir() { "src/app" } else { "app" };
    let mut files = vec![
        (folder.join("agentskeptic/tools.json"), &include_bytes!("demo/tools.json")[..]),
        (folder.join("agentskeptic/events.ndjson"), include_bytes!("demo/events.ndjson")),
        (folder.join("demo.db"), &database),
    ];
    if with_a_next_route {
        files.push((folder.join(app).join("api/verify/route.ts"), include_bytes!("demo/route.ts")));
    }
    if let Some((file, _)) = files.iter().find(|(file, _)| !replace && file.symlink_metadata().is_ok()) {
        return Err(
            ErrorKind::Input.because(format!("{} already exists", file.display()), "Pass --force to replace it")
        );
    }
    files.into_iter().map(|(file, bytes)| durable::put(&file, bytes).cannot("write", &file).map(|()| file)).collect()
}
