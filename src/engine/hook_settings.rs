//! Putting the hook in a harness's settings, or bringing it up to date where it stands.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::canonical::pretty;
use crate::support::error::Result;
use crate::support::input::{SETTINGS_MIB, Source};

const COMMAND: &str = "crosscheck hook";
/// Each event, and the seconds that the hook may need for it.
const EVENTS: [(&str, u64); 2] = [("Stop", 1800), ("SessionStart", 60)];

/// The file's new text, or `None` if it is up to date. The flags of a hook that is there are kept.
pub(super) fn with_the_hook(file: &Path) -> Result<Option<String>> {
    let source = if file.exists() { Source::read(file, SETTINGS_MIB)? } else { Source::decode("", b"{}".into())? };
    let before: Value = source.json()?;
    let (mut settings, mut command) = (before.clone(), json!(COMMAND));
    for (event, seconds) in EVENTS {
        let hooks = settings.as_object_mut().and_then(|all| all.entry("hooks").or_insert(json!({})).as_object_mut());
        let groups = hooks.and_then(|hooks| hooks.entry(event).or_insert(json!([])).as_array_mut());
        let groups = groups.ok_or_else(|| source.fault(format!("`hooks.{event}` must be a list")))?;
        let mut hooks = groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()).flatten();
        match hooks.find(|hook| hook["command"].as_str().is_some_and(|command| command.contains(COMMAND))) {
            Some(ours) => {
                ours["timeout"] = ours["timeout"].as_u64().unwrap_or(0).max(seconds).into();
                command = ours["command"].clone();
            }
            None => groups.push(json!({ "hooks": [{ "type": "command", "command": command, "timeout": seconds }] })),
        }
    }
    Ok((settings != before).then(|| pretty(&settings)))
}
