//! Renderings of a result for people. None of them decides anything.

mod excerpt;
pub(crate) mod markdown;
pub(crate) mod terminal;

pub use terminal::Palette;
