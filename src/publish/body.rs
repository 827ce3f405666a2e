//! What a body must be before anyone approves or sends it.

use crate::contract::{Approval, Digest, Marker, Receipt};
use crate::support::error::{ErrorKind, Result};
use crate::support::secrets::Screen;

/// GitHub's limit. A longer body is refused, since a cut one would not be the reviewed one.
const MOST_CHARACTERS: usize = 65_536;

pub(crate) fn check(body: &str, receipt: &Receipt, screen: &Screen) -> Result<()> {
    let marker = Marker::of(receipt);
    let headline = format!("Crosscheck: {}", receipt.verdict);
    let second_line = body.lines().nth(1).unwrap_or_default().trim_start_matches(['#', ' ']);
    let redraft = "Start again from `crosscheck publish --draft`";
    let (fault, next_step) = if Marker::heading(body).as_ref() != Some(&marker) {
        (format!("does not start with this packet's marker, {marker}"), redraft)
    } else if second_line.strip_prefix(&headline).is_none_or(|rest| rest.starts_with(char::is_alphanumeric)) {
        (format!("does not have the headline \"{headline}\" on line 2"), redraft)
    } else if body.chars().count() > MOST_CHARACTERS {
        (format!("is longer than {MOST_CHARACTERS} characters"), "Shorten it, and approve it again")
    } else if let Some((what, line)) = screen.leak(body) {
        (format!("holds {what} on line {line}"), "Remove it, and approve the body again")
    } else {
        return Ok(());
    };
    Err(ErrorKind::Input.because(format!("the body {fault}"), next_step))
}

pub(crate) fn check_approval(body: &str, approval: &Approval) -> Result<()> {
    let fault = if !approval.reviewed {
        "the approval does not say `\"reviewed\": true`"
    } else if approval.body_sha256 != Digest::of(body) {
        "the body is not the one that was approved"
    } else {
        return Ok(());
    };
    Err(ErrorKind::Unaccepted.because(fault, "Review the body, then run `crosscheck approve`"))
}
