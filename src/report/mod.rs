//! Renderings of a result for people. None of them decides anything.
//!
//! A [`ReportModel`] reads the findings back and answers a reviewer's questions in prose. Each format lays that out.

pub(crate) mod agent;
pub(crate) mod annotations;
pub(crate) mod comment;
mod concern;
pub(crate) mod excerpt;
pub(crate) mod findings;
mod grounds;
pub(crate) mod html;
mod manual;
pub(crate) mod markdown;
mod model;
mod prose;
pub(crate) mod review;
pub(crate) mod sarif;
pub(crate) mod terminal;
mod wording;

pub use annotations::{Annotation, Level};
pub use manual::explain;
pub(crate) use model::ReportModel;
pub use terminal::Palette;
