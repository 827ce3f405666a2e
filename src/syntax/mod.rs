//! What source files hold: tests, assertions, conditions and places for faults. One file a language.
//!
//! A language only says what its nodes mean. Everything that is made of them is written once, in
//! `outline`, `conditions` and `faults`.

mod conditions;
mod definition;
mod faults;
mod go;
mod javascript;
mod language;
mod numbers;
mod outline;
mod python;
mod rust;
pub(crate) mod shell;
mod skips;
mod tokens;
mod tree;
mod values;

pub(crate) use conditions::Condition;
pub(crate) use definition::{Definition, Parked, TestName, literals_in_examples};
pub(crate) use faults::{Fault, FaultKind};
pub(crate) use javascript::restore_property;
pub(crate) use language::{Language, Region, RegionKind};
pub(crate) use outline::{Declaration, Outline};
pub(crate) use tokens::{Token, TokenKind, is_subsequence};
pub(crate) use tree::{Edit, apply};
pub(crate) use values::Renames;

const LANGUAGES: [&dyn Language; 4] = [&go::Go, &javascript::JavaScript, &python::Python, &rust::Rust];

pub(crate) fn language_of(path: &str) -> Option<&'static dyn Language> {
    let (_, extension) = path.rsplit_once('.')?;
    LANGUAGES.into_iter().find(|language| language.vocabulary().extensions.contains(&extension))
}

/// `None` for a language that is not known, and for a file that does not parse.
pub(crate) fn outline(path: &str, text: &str) -> Option<Outline> {
    Outline::parse(language_of(path)?, path, text)
}
