//! Renderings of a result for people. None of them decides anything.

pub(crate) mod comment;
mod excerpt;
pub(crate) mod markdown;
pub(crate) mod terminal;

pub use terminal::Palette;
