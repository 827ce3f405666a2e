//! Renderings of a result for people. None of them decides anything.

pub(crate) mod comment;
pub(crate) mod excerpt;
pub(crate) mod findings;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod terminal;

pub use terminal::Palette;
