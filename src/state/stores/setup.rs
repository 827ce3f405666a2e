//! The settings that a store takes from the environment.

use crate::state::codes::{self, Reason};

pub(super) fn setup_error(fault: impl AsRef<str>) -> Reason {
    codes::STATE_WITNESS_SETUP_ERROR.because(fault)
}

/// The first of these variables that is set and not empty.
pub(super) fn setting(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}

pub(super) fn required(names: &[&str]) -> Result<String, Reason> {
    setting(names).ok_or_else(|| setup_error(format!("{} is not set", names.join(" or "))))
}
