//! What both kinds of bundle share.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::contract::Text;
use crate::state::output::write;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::support::error::IoContext;

/// The limit for one file of a bundle, in MiB.
pub(crate) const BUNDLE_FILE_MIB: u64 = 2048;
/// How a refusal calls a file that may be replaced.
pub(super) const OWN_FILE: &str = "a bundle's file";

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Producer {
    name: Text,
    version: Text,
}

impl Producer {
    pub(super) fn this() -> Self {
        Self { name: Text::known(env!("CARGO_PKG_NAME")), version: Text::known(env!("CARGO_PKG_VERSION")) }
    }
}

/// Writes each file in turn, or removes what an earlier run left under its name.
pub(super) fn write_or_remove(folder: &Path, files: &[(&str, Option<&[u8]>)]) -> Result<(), Refusal> {
    for (name, bytes) in files {
        let file = folder.join(name);
        match bytes {
            Some(bytes) => write(&file, bytes)?,
            None => remove_if_present(&file)?,
        }
    }
    Ok(())
}

fn remove_if_present(file: &Path) -> Result<(), Refusal> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.cannot("remove", file).or_refuse(RefusalCode::OutputWriteFailed),
    }
}
