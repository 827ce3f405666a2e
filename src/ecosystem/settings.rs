//! The settings of runners and linters, which share their files with dependencies and other code.

use crate::support::text::file_name;
use toml::{Table, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// They decide what is tested, and so belong to the test side.
    Tests,
    /// They decide what a linter, a type checker or a coverage tool accepts.
    Lint,
}

pub(crate) struct Settings {
    /// File names. One that ends in `*` stands for all that start like it.
    pub(super) files: &'static [&'static str],
    pub(super) purpose: Purpose,
    pub(super) part: Part,
}

pub(super) enum Part {
    Whole,
    /// Dotted keys. `*` is each entry of a list of tables.
    Toml(&'static [&'static str]),
    /// The sections whose names start like these.
    Ini(&'static [&'static str]),
    Json(&'static [&'static str]),
    Custom(fn(&Versions<'_>) -> Option<String>),
}

/// One file as the change and the base have it, and the command that reads it.
pub(super) struct Versions<'a> {
    pub(super) path: &'a str,
    pub(super) own: &'a str,
    /// Empty if the base has no such file.
    pub(super) base: &'a str,
    pub(super) command: &'a str,
}

impl Settings {
    pub(super) fn lie_in(&self, path: &str) -> bool {
        let name = file_name(path);
        self.files.iter().any(|file| file.strip_suffix('*').map_or(name == *file, |start| name.starts_with(start)))
    }

    pub(crate) fn fill_the_file(&self) -> bool {
        matches!(self.part, Part::Whole)
    }

    pub(super) fn are_keys(&self) -> bool {
        matches!(self.part, Part::Toml(_) | Part::Ini(_) | Part::Json(_))
    }

    /// The change's file with these settings as the base has them. `None` if they are the same already.
    pub(super) fn restore(&self, path: &str, own: &str, base: &str, command: &str) -> Option<String> {
        let [own, base] = [own, base].map(|text| text.trim_start_matches('\u{feff}'));
        let restored = match self.part {
            Part::Whole => Some(base.to_owned()),
            Part::Toml(keys) => restore_toml(keys, own, base),
            Part::Ini(sections) => restore_ini(sections, own, base),
            Part::Json(keys) => restore_json(keys.iter().map(|key| vec![*key]), own, base),
            Part::Custom(restore) => restore(&Versions { path, own, base, command }),
        };
        restored.filter(|restored| restored != own)
    }

    /// The file without these keys, in one spelling however it was written.
    pub(super) fn removed_from(&self, text: &str) -> Option<String> {
        let text = if self.are_keys() {
            self.restore("", text, "", "").unwrap_or_else(|| text.to_owned())
        } else {
            return None;
        };
        match self.part {
            Part::Toml(_) => Some(text.parse::<Table>().ok()?.to_string()),
            Part::Json(_) => Some(serde_json::from_str::<serde_json::Value>(&text).ok()?.to_string()),
            Part::Ini(_) | Part::Whole | Part::Custom(_) => Some(text),
        }
    }
}

fn restore_toml(keys: &[&str], own: &str, base: &str) -> Option<String> {
    let (original, base): (Table, Table) = (own.parse().ok()?, base.parse().unwrap_or_default());
    let mut restored = original.clone();
    for key in keys {
        copy_key(&mut restored, Some(&base), &key.split('.').collect::<Vec<_>>());
    }
    (restored != original).then(|| restored.to_string())
}

fn copy_key(own: &mut Table, base: Option<&Table>, path: &[&str]) {
    let wanted = base.and_then(|base| base.get(*path.first()?));
    match (path, wanted) {
        ([], _) => {}
        ([key], Some(value)) => drop(own.insert((*key).to_owned(), value.clone())),
        ([key], None) => drop(own.remove(*key)),
        ([key, "*", rest @ ..], _) => {
            let entries = own.get_mut(*key).and_then(Value::as_array_mut).into_iter().flatten();
            for entry in entries.filter_map(Value::as_table_mut) {
                let mut others = wanted.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_table);
                // An entry that is new may need its own settings in order to build.
                if let Some(same) = others.find(|other| other.get("name") == entry.get("name")) {
                    copy_key(entry, Some(same), rest);
                }
            }
        }
        ([key, rest @ ..], _) => {
            let Some(inner) = own.entry(*key).or_insert_with(|| Table::new().into()).as_table_mut() else { return };
            copy_key(inner, wanted.and_then(Value::as_table), rest);
            if inner.is_empty() {
                own.remove(*key);
            }
        }
    }
}

fn restore_ini(sections: &[&str], own: &str, base: &str) -> Option<String> {
    let split = |text: &str| {
        let (mut theirs, mut others, mut is_theirs) = (String::new(), String::new(), false);
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            if let Some(name) = line.strip_prefix('[') {
                is_theirs = sections.iter().any(|section| name.starts_with(section));
            }
            let part = if is_theirs { &mut theirs } else { &mut others };
            part.extend([line, "\n"]);
        }
        (theirs, others)
    };
    let ((found, others), (wanted, _)) = (split(own), split(base));
    (found != wanted).then(|| others + &wanted)
}

/// Each key is a path of one or two names.
pub(super) fn restore_json<'a>(keys: impl Iterator<Item = Vec<&'a str>>, own: &str, base: &str) -> Option<String> {
    let original: serde_json::Value = serde_json::from_str(own).ok()?;
    let base: serde_json::Value = serde_json::from_str(base).unwrap_or_default();
    let mut restored = original.clone();
    for path in keys {
        let (last, parents) = path.split_last()?;
        let parent = parents.iter().try_fold(&mut restored, |value, name| value.get_mut(name));
        let Some(parent) = parent.and_then(serde_json::Value::as_object_mut) else { continue };
        match path.iter().try_fold(&base, |value, name| value.get(name)) {
            Some(value) => parent.insert((*last).to_owned(), value.clone()),
            None => parent.shift_remove(*last),
        };
    }
    (restored != original).then(|| crate::support::canonical::pretty(&restored))
}
