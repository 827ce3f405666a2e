//! A whole row as bytes. Two rows are equal exactly when their bytes are, so comparing them needs no parsing.

use super::query::Class;
use crate::state::values::stored::Stored;
use crate::support::digest::Digest;

/// Longer binary values are no keys, and their digest is enough to show a change.
const LONGEST_BYTES: usize = 64;

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const SERVER_TEXT: u8 = 4;
const BYTES: u8 = 5;

/// One value of a row.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    /// A server's text for a value of the column's type.
    ServerText(&'a [u8]),
    Bytes(&'a [u8]),
}

impl Cell<'_> {
    pub(crate) fn append_to(self, row: &mut Vec<u8>) {
        let mut sized = |tag, bytes: &[u8]| {
            row.push(tag);
            row.extend(u32::try_from(bytes.len()).expect("no store holds a value of 4 GiB").to_le_bytes());
            row.extend_from_slice(bytes);
        };
        let (tag, number) = match self {
            Self::Null => return row.push(NULL),
            Self::Text(bytes) => return sized(TEXT, bytes),
            Self::ServerText(bytes) => return sized(SERVER_TEXT, bytes),
            Self::Bytes(bytes) if bytes.len() > LONGEST_BYTES => return sized(BYTES, Digest::of(bytes).bytes()),
            Self::Bytes(bytes) => return sized(BYTES, bytes),
            Self::Integer(number) => (INTEGER, number.to_le_bytes()),
            Self::Real(number) => (REAL, number.to_le_bytes()),
        };
        row.push(tag);
        row.extend(number);
    }

    pub(crate) fn stored(self, class: Class) -> Stored {
        match self {
            Self::Null => Stored::Null,
            Self::Integer(number) => Stored::Exact(number.to_string()),
            Self::Real(number) => Stored::Double(number),
            Self::Bytes(bytes) => Stored::Bytes(bytes.into()),
            Self::Text(bytes) | Self::ServerText(bytes) => match (self, str::from_utf8(bytes)) {
                (_, Err(_)) => Stored::Bytes(bytes.into()),
                (Self::ServerText(_), Ok(text)) => class.read(text.into()),
                (_, Ok(text)) => Stored::Text(text.into()),
            },
        }
    }
}

/// The cells of a row, up to any damage.
pub(crate) fn cells(mut row: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || {
        let tag = *row.split_off_first()?;
        Some(match tag {
            NULL => Cell::Null,
            INTEGER => Cell::Integer(i64::from_le_bytes(row.split_off(..8)?.try_into().ok()?)),
            REAL => Cell::Real(f64::from_le_bytes(row.split_off(..8)?.try_into().ok()?)),
            _ => {
                let length = u32::from_le_bytes(row.split_off(..4)?.try_into().ok()?);
                let bytes = row.split_off(..usize::try_from(length).ok()?)?;
                match tag {
                    TEXT => Cell::Text(bytes),
                    SERVER_TEXT => Cell::ServerText(bytes),
                    _ => Cell::Bytes(bytes),
                }
            }
        })
    })
}
