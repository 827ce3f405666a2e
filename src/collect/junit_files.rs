//! Taking JUnit reports out of a copy that a command has had its hands on.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use walkdir::WalkDir;

use super::Evidence;
use super::evidence::Stored;
use crate::contract::ArtifactKind;
use crate::support::beneath::{Found, Root};
use crate::support::error::{IoContext, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;

const LARGEST_REPORT: u64 = 1 << 30;
/// Stands for a report that cannot be read, so that the others are not taken for the whole run.
const UNFINISHED: &[u8] = b"<testsuite name=\"a report that is empty, or larger than 1 GiB\">";

/// Removes what is there already, so that only this run's reports can be read.
pub(super) fn clear(work: &Path, pattern: &Globs) -> Result<()> {
    find(work, pattern)
        .iter()
        .try_for_each(|path| std::fs::remove_file(work.join(path)).cannot("remove", work.join(path)))
}

/// Stores the reports, one after another, as one artifact.
pub(super) fn gather(
    work: &Path,
    pattern: &Globs,
    name: &str,
    evidence: &mut Evidence<'_>,
    host: &dyn Host,
) -> Result<Option<Stored>> {
    let paths = find(work, pattern);
    if paths.is_empty() {
        return Ok(None);
    }
    let mut log = evidence.begin(&format!("{name}-junit"), "xml")?;
    let mut copy = || {
        let root = Root::open(work)?;
        let mut reader = root.reader(host);
        for path in &paths {
            match reader.find(path)? {
                Found::File(mut report) if (1..=LARGEST_REPORT).contains(&report.size) => {
                    reader.stream(&mut report, |bytes| log.write_all(bytes))?;
                }
                _ => log.write_all(UNFINISHED)?,
            }
            log.write_all(b"\n")?;
        }
        io::Result::Ok(())
    };
    copy().cannot("copy the JUnit report in", work)?;
    evidence.finish(log, ArtifactKind::Log).map(Some)
}

/// The named file, or the `.xml` files that a glob or a folder covers. No link is followed.
fn find(work: &Path, pattern: &Globs) -> Vec<OsString> {
    let fixed = pattern.fixed_part();
    let start = work.join(fixed);
    if !start.canonicalize().is_ok_and(|real| real == start) {
        return Vec::new();
    }
    let files =
        WalkDir::new(&start).sort_by_file_name().into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(work).ok()?.to_owned()));
    let is_report =
        |path: &Path| path == fixed || (pattern.matches(path) && path.extension().is_some_and(|end| end == "xml"));
    paths.filter(|path| is_report(path)).map(Into::into).collect()
}
