//! Git LFS, read without running it.

use std::fs::File;
use std::io::Write;

use super::command::Git;
use crate::snapshot::ids::ContentId;
use crate::support::beneath::{Found, Root};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::host::Unattended;

const STORE: &str = "lfs/objects";

/// What a commit holds in place of a large file.
pub(super) struct Pointer {
    pub(super) sha256: Digest,
}

impl Pointer {
    pub(super) const LONGEST: usize = 1024;

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let fields = str::from_utf8(text).ok()?.strip_prefix("version https://git-lfs.github.com/spec/v1\n")?;
        let sha256 = fields.lines().find_map(|line| line.strip_prefix("oid sha256:"))?.parse().ok()?;
        Some(Self { sha256 })
    }

    pub(super) fn is_fetched(&self, git: &Git) -> Result<bool> {
        Ok(git.own_path(STORE)?.join(self.path()).is_file())
    }

    fn path(&self) -> String {
        let name = self.sha256.to_string();
        format!("{}/{}/{name}", &name[..2], &name[2..4])
    }

    /// Writes the file that this points to. False if it was never fetched.
    pub(super) fn copy_file(&self, git: &Git, out: &mut File) -> Result<bool> {
        let Ok(store) = Root::open(&git.own_path(STORE)?) else { return Ok(false) };
        let (mut reader, name) = (store.reader(&Unattended), self.sha256);
        let Ok(Found::File(mut file)) = reader.find(self.path().as_ref()) else {
            return Ok(false);
        };
        let mut verifier = ContentId::Plain(self.sha256).verifier(file.size);
        let copied = reader.stream(&mut file, |bytes| {
            verifier.update(bytes);
            out.write_all(bytes)
        });
        copied.map_err(|error| git.fault(error))?;
        if verifier.matches() { Ok(true) } else { Err(git.fault(format!("LFS object {name} is damaged or forged"))) }
    }
}
