//! Reading the files that users write, with errors that name the file and the field.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Take};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::canonical;
use super::error::{Error, ErrorKind, IoContext, Result};

/// The limit for manifests, receipts and reports, in MiB.
pub(crate) const DOCUMENT_MIB: u64 = 256;
/// The limit for plans, handoffs and keys, in MiB.
pub(crate) const SETTINGS_MIB: u64 = 4;

/// Reads the exact bytes of a file or pipe.
pub(crate) fn read_bytes(path: &Path, limit_mib: u64) -> Result<Vec<u8>> {
    LimitedFile::open(path, limit_mib)?.into_bytes()
}

pub(crate) fn read_standard_input(limit_mib: u64) -> Result<Vec<u8>> {
    let name = Path::new("standard input");
    let input = std::io::stdin().as_fd().try_clone_to_owned().cannot("read", name)?;
    LimitedFile::new(input.into(), name, limit_mib)?.into_bytes()
}

/// An open file or pipe that is refused if it is larger than a limit.
pub(crate) struct LimitedFile {
    /// It gives one byte more than the limit, which shows when a pipe or a growing file goes past it.
    reader: Take<File>,
    name: PathBuf,
    size: u64,
    limit_mib: u64,
}

impl LimitedFile {
    pub(crate) fn open(path: &Path, limit_mib: u64) -> Result<Self> {
        Self::new(File::open(path).cannot("read", path)?, path, limit_mib)
    }

    /// Errors call the file `name`. A file that is too large is refused here, before any of it is read.
    pub(crate) fn new(file: File, name: &Path, limit_mib: u64) -> Result<Self> {
        let size = file.metadata().cannot("read", name)?.len();
        let limited = Self { reader: file.take((limit_mib << 20) + 1), name: name.into(), size, limit_mib };
        limited.check_size().map(|()| limited)
    }

    pub(crate) fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(usize::try_from(self.size).unwrap_or_default());
        self.stream(|reader| reader.read_to_end(&mut bytes))?;
        Ok(bytes)
    }

    /// Lets `read` take the file piece by piece.
    pub(crate) fn stream<T>(mut self, read: impl FnOnce(&mut Take<File>) -> io::Result<T>) -> Result<T> {
        let result = read(&mut self.reader).cannot("read", &self.name)?;
        self.check_size().map(|()| result)
    }

    fn check_size(&self) -> Result<()> {
        if self.size > self.limit_mib << 20 || self.reader.limit() == 0 {
            let cause = format!("{} is larger than the limit of {} MiB", self.name.display(), self.limit_mib);
            return Err(ErrorKind::Input.because(cause, "Check that it is the right file"));
        }
        Ok(())
    }
}

/// A text and the name by which errors call it.
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn read(path: &Path, limit_mib: u64) -> Result<Self> {
        Self::decode(path.display(), read_bytes(path, limit_mib)?)
    }

    pub(crate) fn decode(name: impl Display, bytes: Vec<u8>) -> Result<Self> {
        let mut text = String::from_utf8(bytes)
            .map_err(|error| ErrorKind::Input.because(format!("{name} is not UTF-8: {error}"), "Save it as UTF-8"))?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let name = name.to_string();
        Ok(Self { name, text })
    }

    /// A fault in this file's content.
    pub(crate) fn fault(&self, fault: impl Display) -> Error {
        ErrorKind::Input.because(format!("{}: {fault}", self.name), "Correct the file and run again")
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.text).map_err(|error| {
            // Tracking the path is slow, so only a text that has failed pays for it.
            let mut json = serde_json::Deserializer::from_str(&self.text);
            match serde_path_to_error::deserialize::<_, T>(&mut json) {
                Ok(_) => self.fault(error),
                Err(tracked) => self.fault(tracked),
            }
        })
    }

    /// Parses a wire format, and also returns its canonical JSON.
    ///
    /// Serde takes a list for a struct and `{"pass": null}` for a name, which the schemas forbid.
    /// Writing the value back shows any such difference.
    pub(crate) fn exact_json<T>(&self) -> Result<(T, Vec<u8>)>
    where
        T: DeserializeOwned + Serialize + Send,
    {
        let parse = || self.json().map(|value: T| (canonical::of_value(&value), value));
        let (parsed, given) = rayon::join(parse, || canonical::of_text(&self.text));
        let (understood, value) = parsed?;
        let given = given.map_err(|error| self.fault(error))?;
        if given != understood {
            let agreed = given.iter().zip(&understood).take_while(|(a, b)| a == b).count();
            let excerpt = &given[agreed.saturating_sub(30)..given.len().min(agreed + 30)];
            let excerpt = String::from_utf8_lossy(excerpt);
            return Err(self.fault(format!("a value has the wrong form near `{excerpt}`")));
        }
        Ok((value, given))
    }

    /// The text with LF line ends, so that a multi-line command runs the same however it was saved.
    pub(crate) fn with_plain_line_ends(&self) -> String {
        self.text.replace("\r\n", "\n")
    }

    pub(crate) fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.with_plain_line_ends();
        toml::from_str(&text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let number = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            let line = text.lines().nth(number).unwrap_or_default().replace('\u{a0}', "<no-break space>");
            let line = line.trim();
            self.fault(format!("line {} (`{line:.80}`): {}", number + 1, error.message()))
        })
    }
}
