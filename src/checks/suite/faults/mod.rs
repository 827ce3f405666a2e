//! Planting faults in a copy, to see which tests notice them.

mod changed_lines;
mod old_tests;
mod rewritten;
mod runs;

pub(super) use changed_lines::on_the_changed_lines;
pub(super) use old_tests::for_gone_and_edited_tests;
