//! The lines of a project's makefiles that can bear on one call of `make`.

use std::collections::HashSet;

use crate::ecosystem::folder::Folder;
use crate::support::text::file_name;

pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const DIRECTIVES: [&str; 15] = [
    "-include", "define", "else", "endef", "endif", "export", "ifdef", "ifeq", "ifndef", "ifneq", "include",
    "override", "sinclude", "unexport", "vpath",
];
/// Make and its built-in rules read these, although no line names them.
const BUILT_IN_VARIABLES: [&str; 9] = ["AR", "CC", "CPP", "CXX", "LDLIBS", "LOADLIBES", "PATH", "SHELL", "VPATH"];

/// One line, with those that continue it.
pub(super) struct Line {
    pub(super) file: String,
    pub(super) number: usize,
    pub(super) kind: Kind,
    /// The variable that it sets, or the targets of its rule.
    pub(super) names: Vec<String>,
    /// The value, the prerequisites or the command.
    pub(super) words: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Sets,
    Appends,
    Rule,
    Command,
    /// A condition, an `include`, or anything else that is not understood.
    Directive,
}

/// The lines that a call can reach, and every name in them.
pub(super) struct Reach {
    pub(super) lines: Vec<Line>,
    pub(super) names: HashSet<String>,
}

impl Reach {
    /// `arguments` are those of a call that starts in `folder`.
    pub(super) fn of(folder: &Folder<'_>, arguments: &[String]) -> Self {
        let top = folder.top();
        let mut reach = Self { lines: Vec::new(), names: arguments.iter().flat_map(|word| names_in(word)).collect() };
        let (mut unread, mut waiting): (Vec<&str>, Vec<Line>) = (top.files().collect(), Vec::new());
        loop {
            let read: Vec<&str> = unread.extract_if(.., |path| reach.reads(folder, path, arguments)).collect();
            for path in read {
                let lines = parse(path, &top.text(path));
                // The first rule is the goal of a call that names none.
                let first = lines.iter().find(|line| line.kind == Kind::Rule && !line.is_special());
                reach.names.extend(first.into_iter().flat_map(|rule| rule.names.clone()));
                waiting.extend(lines);
            }
            let reached: Vec<Line> = waiting.extract_if(.., |line| reach.uses(line)).collect();
            if reached.is_empty() {
                reach.lines.sort_by(|one, other| (&one.file, one.number).cmp(&(&other.file, other.number)));
                return reach;
            }
            let words = reached.iter().flat_map(|line| line.words.iter().chain(&line.names));
            reach.names.extend(words.flat_map(|word| names_in(word)));
            reach.lines.extend(reached);
        }
    }

    fn reads(&self, folder: &Folder<'_>, path: &str, arguments: &[String]) -> bool {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let is_named = self.names.contains(name);
        if MAKEFILES.contains(&name) {
            return parent == folder.path || self.names.contains(file_name(parent));
        }
        let directives = self.lines.iter().filter(|line| line.kind == Kind::Directive).flat_map(|line| &line.words);
        let is_included = is_named && directives.chain(arguments).any(|word| word.ends_with(name));
        let is_a_fragment = name.rsplit('.').next() == Some("mk") || name.starts_with("Makefile.");
        is_included || (is_a_fragment && (is_named || self.names.contains(".mk")))
    }

    fn uses(&self, line: &Line) -> bool {
        // A file or a pattern can be named in ways that only Make works out.
        let may_be_meant = |name: &String| self.names.contains(name) || name.contains(['.', '/', '%', '$']);
        line.names != [".PHONY"]
            && (line.kind == Kind::Directive || line.is_special() || line.names.iter().any(may_be_meant))
    }
}

impl Line {
    /// Whether Make itself gives its variable or its target a meaning.
    pub(super) fn is_special(&self) -> bool {
        self.names.iter().any(|name| {
            let is_a_variable = matches!(self.kind, Kind::Sets | Kind::Appends);
            let is_built_in = BUILT_IN_VARIABLES.contains(&&**name) || name.ends_with("FLAGS") || name.contains('.');
            name.starts_with('.') || name.contains('%') || (is_a_variable && is_built_in)
        })
    }
}

fn names_in(word: &str) -> Vec<String> {
    let names = word.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

pub(super) fn parse(file: &str, text: &str) -> Vec<Line> {
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let (mut lines, mut targets) = (Vec::new(), Vec::new());
    for (number, whole) in joined(text) {
        let mut add = |kind, names, words| lines.push(Line { file: file.to_owned(), number, kind, names, words });
        let text = whole.split('#').next().unwrap_or_default().trim();
        if text.is_empty() {
            continue;
        }
        if whole.starts_with('\t') && !targets.is_empty() {
            add(Kind::Command, targets.clone(), words(whole.trim_start_matches(['\t', ' ', '@'])));
        } else if DIRECTIVES.contains(&text.split([' ', '\t', '(']).next().unwrap_or(text)) {
            add(Kind::Directive, Vec::new(), words(text));
        } else if let Some((name, kind, value)) = assignment(text) {
            targets.clear();
            add(kind, vec![name.to_owned()], words(value));
        } else if let Some((names, rest)) = rule(text) {
            let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
            targets = words(names);
            add(Kind::Rule, targets.clone(), words(prerequisites));
            if !command.trim().is_empty() {
                add(Kind::Command, targets.clone(), words(command));
            }
        } else {
            add(Kind::Directive, Vec::new(), words(text));
        }
    }
    lines
}

/// Each line with its number, and with the lines that a backslash joins to it.
fn joined(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match lines.last_mut().filter(|(_, open)| open.ends_with('\\')) {
            Some((_, open)) => *open = format!("{} {line}", open.trim_end_matches('\\')),
            None => lines.push((number, line.to_owned())),
        }
    }
    lines
}

fn assignment(text: &str) -> Option<(&str, Kind, &str)> {
    let (start, value) = text.split_once('=')?;
    let name = start.trim_end_matches([':', '?', '+']).trim_end();
    let kind = if start.ends_with('+') { Kind::Appends } else { Kind::Sets };
    (!name.contains([' ', '\t', ':', '!'])).then_some((name, kind, value))
}

/// A variable for one target, or a function that is called for its effect, is no rule.
fn rule(text: &str) -> Option<(&str, &str)> {
    let (names, rest) = text.split_once(':')?;
    let has_an_effect = ["$(shell", "$(eval", "$(file"].iter().any(|call| text.contains(call));
    let mut prerequisites = rest.split(';').next()?.split_whitespace();
    let sets_a_variable = prerequisites.any(|word| word.contains('=') && !word.starts_with("$("));
    (!has_an_effect && !sets_a_variable).then_some((names, rest.trim_start_matches(':')))
}
