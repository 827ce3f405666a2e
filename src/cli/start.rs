//! `crosscheck start`

use crosscheck::text::shell_word;
use crosscheck::{OpenPacket, Palette, Result, SigningKey, Started};

use super::work::WorkFlags;
use super::{Answer, Console, evaluate};

pub(super) fn run(work: &WorkFlags, console: &Console) -> Result<Answer> {
    let key = SigningKey::find_or_create(work.keys.key.as_deref())?;
    Ok(match crosscheck::start(&work.evaluation(None)?, &key, console)? {
        Started::Open(open) => Answer::done(console.either(&open, |palette| describe(&open, palette))),
        Started::NotAdmitted(outcome) => evaluate::answer(&outcome, &[], console),
    })
}

fn describe(open: &OpenPacket, palette: Palette) -> String {
    let packet = open.packet.to_string_lossy();
    let mut text = palette.fact("Packet", &packet) + &palette.fact("Revision", &open.target.revision);
    for (label, criteria) in [("Planned", &open.planned), ("Record", &open.to_record)] {
        for criterion in criteria {
            let viewports = criterion.viewports.iter().map(|viewport| format!(", {viewport}"));
            let needs = viewports.fold(criterion.profile.to_string(), |needs, viewport| needs + &viewport);
            text += &palette.fact(label, &format!("{} ({needs}): {}", criterion.id, criterion.description));
        }
    }
    if let Some(criterion) = open.to_record.first() {
        text += &palette.fact(
            "Next",
            &format!("crosscheck record {} --criterion {} -- COMMAND…", shell_word(&packet), criterion.id),
        );
    }
    text + &palette.fact("Next", &format!("crosscheck evaluate {}", shell_word(&packet)))
}
