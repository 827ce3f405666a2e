//! Git repositories, read through plumbing that runs nothing.

mod cat_file;
mod command;
mod conversion;
mod history;
mod lfs;
mod mirror;
mod objects;
mod refs;
mod repository;
mod work_tree;

pub(super) use command::{Git, is_work_tree};
pub(crate) use history::History;
pub(super) use mirror::Mirror;
pub(super) use objects::Objects;
pub(super) use repository::origin_of;
pub(crate) use repository::{Repository, checkout_difference};
