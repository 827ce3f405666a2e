//! Formats for results that runners of several ecosystems write.

mod jest_json;
mod junit;
mod tap;

pub(crate) use jest_json::read_jest_json;
pub(crate) use junit::read_junit;

use super::results::Reader;

pub(super) fn tap_reader() -> Box<dyn Reader> {
    Box::new(tap::Tap::default())
}
