//! Taking a suite's reports out of a run directory that a command has had its hands on.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use walkdir::WalkDir;

use super::capture::{EvidenceFile, Staging};
use crate::contract::ArtifactKind;
use crate::sandbox::Folders;
use crate::support::beneath::{Found, Root};
use crate::support::error::{IoContext, Result};
use crate::support::globs::Globs;
use crate::support::host::Unattended;
use crate::support::secrets::RedactingWriter;

/// The variable that names the folder for reports, and that folder's place in a run directory. It is outside the copy.
pub(super) const VARIABLE: &str = "TEST_REPORTS";
pub(super) const FOLDER: &str = "tmp/reports";
const LARGEST_REPORT: u64 = 1 << 30;
/// Stands for a report that cannot be read, so that the others are not taken for the whole run.
const UNFINISHED: &[u8] = b"<testsuite name=\"a report that is empty, or larger than 1 GiB\">";

/// Where one run's reports are looked for.
pub(super) struct Reports<'a> {
    pub(super) folders: &'a Folders,
    /// The criterion's `dir` and its `junit`.
    pub(super) dir: &'a str,
    pub(super) junit: Option<&'a Globs>,
}

impl Reports<'_> {
    /// Removes what is there already, so that only this run's reports can be read.
    pub(super) fn clear(&self) -> Result<()> {
        let root = &self.folders.real;
        self.named()
            .iter()
            .try_for_each(|path| std::fs::remove_file(root.join(path)).cannot("remove", root.join(path)))?;
        let folder = root.join(FOLDER);
        crate::support::trees::remove(&folder).and_then(|()| std::fs::create_dir(&folder)).cannot("create", &folder)
    }

    /// Stores the reports of each format, one after another, as one artifact.
    pub(super) fn gather(&self, name: &str, secrets: &[String], staging: &Staging) -> Result<Vec<EvidenceFile>> {
        let root = &self.folders.real;
        let in_the_folder =
            |ending: &str| files_in(root, Path::new(FOLDER), |path| path.extension().is_some_and(|end| end == ending));
        let formats =
            [("junit.xml", [self.named(), in_the_folder("xml")].concat()), ("report.json", in_the_folder("json"))];
        let store = |(ending, paths): (&str, Vec<OsString>)| {
            let mut draft = staging.begin(&format!("{name}-{ending}"))?;
            let copied = concatenate(root, &paths, RedactingWriter::new(&mut draft, secrets));
            draft.expect_written()?;
            copied.cannot("copy the test report in", root)?;
            draft.finish(ArtifactKind::Log)
        };
        formats.into_iter().filter(|(_, paths)| !paths.is_empty()).map(store).collect()
    }

    /// The file that `junit` names, or the `.xml` files that its glob or folder covers.
    fn named(&self) -> Vec<OsString> {
        let Some(pattern) = self.junit else { return Vec::new() };
        let (top, fixed) = (Path::new(Folders::WORK).join(self.dir), pattern.fixed_part());
        let is_a_report =
            |path: &Path| path == fixed || (pattern.matches(path) && path.extension().is_some_and(|end| end == "xml"));
        files_in(&self.folders.real, &top.join(fixed), |place| place.strip_prefix(&top).is_ok_and(is_a_report))
    }
}

/// No link is followed.
fn files_in(root: &Path, folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<OsString> {
    let start = root.join(folder);
    if !start.canonicalize().is_ok_and(|real| real == start) {
        return Vec::new();
    }
    let files =
        WalkDir::new(&start).sort_by_file_name().into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
    paths.filter(|path| is_wanted(path)).map(Into::into).collect()
}

fn concatenate(root: &Path, paths: &[OsString], mut out: RedactingWriter<impl Write>) -> io::Result<()> {
    let root = Root::open(root)?;
    let mut reader = root.reader(&Unattended);
    for path in paths {
        match reader.find(path)? {
            Found::File(mut report) if (1..=LARGEST_REPORT).contains(&report.size) => {
                reader.stream(&mut report, |bytes| out.write_all(bytes))?;
            }
            _ => out.write_all(UNFINISHED)?,
        }
        out.write_all(b"\n")?;
    }
    out.finish().map(drop)
}
