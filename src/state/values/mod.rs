//! Values as calls give them, as stores hold them and as certificates show them.

pub(crate) mod json;
pub(crate) mod prose;
pub(crate) mod result;
pub(crate) mod stored;
