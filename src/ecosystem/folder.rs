//! A folder of a repository, as a recipe sees it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;

use serde_json::Value;
use toml::Table;

/// A manifest in one of these belongs to a sample, a fixture or someone else's code.
const SIDE_FOLDERS: [&str; 32] = [
    "__fixtures__",
    "__tests__",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "demo",
    "demos",
    "deps",
    "doc",
    "docs",
    "e2e",
    "example",
    "examples",
    "extern",
    "external",
    "fixture",
    "fixtures",
    "fuzz",
    "node_modules",
    "playground",
    "sample",
    "samples",
    "spec",
    "template",
    "templates",
    "test",
    "testdata",
    "tests",
    "third-party",
    "third_party",
    "vendor",
];
/// The files in which a project says what it runs.
const AUTOMATION: [&str; 9] = [
    ".gitlab-ci.yml",
    ".pre-commit-config.yaml",
    "Justfile",
    "Makefile",
    "justfile",
    "noxfile.py",
    "scripts/check",
    "scripts/lint.sh",
    "tox.ini",
];

/// The files of a tree.
pub(crate) trait Files {
    fn paths(&self) -> Box<dyn Iterator<Item = &str> + '_>;
    fn text(&self, path: &str) -> Option<String>;
}

#[cfg(test)]
impl Files for std::collections::BTreeMap<&str, String> {
    fn paths(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.keys().map(|path| &**path))
    }

    fn text(&self, path: &str) -> Option<String> {
        self.get(path).cloned()
    }
}

/// A repository's files, in order.
pub(super) struct Index<'a> {
    files: &'a dyn Files,
    paths: BTreeSet<&'a str>,
    /// Each member of a workspace asks for the manifests of all the others.
    texts: RefCell<HashMap<String, String>>,
}

#[derive(Clone)]
pub(super) struct Folder<'a> {
    index: &'a Index<'a>,
    /// From the top of the repository, where it is empty.
    pub(super) path: String,
}

impl<'a> Index<'a> {
    pub(super) fn of(files: &'a dyn Files) -> Self {
        Self { files, paths: files.paths().collect(), texts: RefCell::default() }
    }

    fn text(&self, path: String) -> String {
        let read = |path: &String| {
            let text = self.paths.contains(&**path).then(|| self.files.text(path)).flatten();
            text.unwrap_or_default().trim_start_matches('\u{feff}').replace("\r\n", "\n")
        };
        self.texts.borrow_mut().entry(path).or_insert_with_key(read).clone()
    }

    pub(super) fn top(&self) -> Folder<'_> {
        Folder { index: self, path: String::new() }
    }
}

impl<'a> Folder<'a> {
    pub(super) fn top(&self) -> Self {
        Self { index: self.index, path: String::new() }
    }

    pub(super) fn is_the_top(&self) -> bool {
        self.path.is_empty()
    }

    pub(super) fn child(&self, name: &str) -> Self {
        Self { index: self.index, path: self.path_of(name) }
    }

    /// The folders around this one, nearest first.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = Self> + use<'a> {
        let parent = |folder: &Self| (!folder.is_the_top()).then(|| folder.child(".."));
        std::iter::successors(parent(self), parent)
    }

    /// The path from the top of something that is named from here.
    pub(super) fn path_of(&self, name: &str) -> String {
        let mut parts = Vec::new();
        for part in self.path.split('/').chain(name.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        parts.join("/")
    }

    /// Whether a path from the top is this folder or lies in it.
    pub(super) fn contains(&self, path: &str) -> bool {
        self.is_the_top() || path.strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.index.paths.contains(&*self.path_of(name)) || self.child(name).files().next().is_some()
    }

    /// Every file beneath it, named from here.
    pub(super) fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = if self.is_the_top() { String::new() } else { format!("{}/", self.path) };
        let from_here = self.index.paths.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        from_here.map_while(move |path| path.strip_prefix(&prefix))
    }

    /// Its files, less those of the projects that lie inside it.
    pub(super) fn own_files<'b>(&'b self, projects: &'b [Self]) -> impl Iterator<Item = &'a str> + 'b {
        let nested: Vec<&Self> = self.nested(projects).collect();
        self.files().filter(move |file| !nested.iter().any(|project| project.contains(&self.path_of(file))))
    }

    pub(super) fn nested<'b>(&'b self, projects: &'b [Self]) -> impl Iterator<Item = &'b Self> {
        projects.iter().filter(|project| project.path != self.path && self.contains(&project.path))
    }

    /// The folders from here down that hold a file of one of these names, outermost first.
    pub(super) fn all_holding(&self, names: &[&str]) -> Vec<Self> {
        let places = self.files().map(|file| file.rsplit_once('/').unwrap_or(("", file)));
        let folders: BTreeSet<&str> = places.filter(|(_, name)| names.contains(name)).map(|(path, _)| path).collect();
        folders.into_iter().map(|path| self.child(path)).collect()
    }

    /// The same, less samples, fixtures and vendored code.
    pub(super) fn projects(&self, manifests: &[&str]) -> Vec<Self> {
        self.all_holding(manifests).into_iter().filter(|folder| !folder.is_on_the_side()).collect()
    }

    pub(super) fn is_on_the_side(&self) -> bool {
        let is_aside = |part: &str| {
            SIDE_FOLDERS.contains(&&*part.to_lowercase()) || part.starts_with(['.', '_']) || part.contains("{{")
        };
        self.path.split('/').any(is_aside)
    }

    /// Empty if there is no such file. It is the same however the file was saved.
    pub(super) fn text(&self, name: &str) -> String {
        self.index.text(self.path_of(name))
    }

    pub(super) fn toml(&self, name: &str) -> Table {
        self.text(name).parse().unwrap_or_default()
    }

    pub(super) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap_or_default()
    }

    /// The text of the workflows, hooks and task files that say what this project runs.
    pub(super) fn automation(&self) -> String {
        let workflows = self.top().child(".github/workflows");
        let mut texts: Vec<String> = workflows.files().map(|file| workflows.text(file)).collect();
        for folder in [self.clone()].into_iter().chain(self.ancestors()) {
            texts.extend(AUTOMATION.iter().map(|name| folder.text(name)));
        }
        let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// The relative path from one folder to another, both named from the top.
pub(super) fn relative_path(from: &str, to: &str) -> String {
    let parts = |path| str::split(path, '/').filter(|part| !part.is_empty()).collect::<Vec<_>>();
    let (from, to) = (parts(from), parts(to));
    let shared = from.iter().zip(&to).take_while(|(left, right)| left == right).count();
    let way: Vec<&str> = from[shared..].iter().map(|_| "..").chain(to[shared..].iter().copied()).collect();
    match way.join("/") {
        way if way.is_empty() => ".".into(),
        way if way.starts_with('-') => format!("./{way}"),
        way => way,
    }
}

/// The value at a dotted key.
pub(super) fn toml_at<'a>(table: &'a Table, key: &str) -> Option<&'a toml::Value> {
    let mut parts = key.split('.');
    let first = table.get(parts.next()?)?;
    parts.try_fold(first, |value, part| value.get(part))
}

/// The strings of the list at a dotted key.
pub(super) fn toml_strings<'a>(table: &'a Table, key: &str) -> Vec<&'a str> {
    toml_at(table, key).and_then(toml::Value::as_array).into_iter().flatten().filter_map(toml::Value::as_str).collect()
}

/// Whether a text has this word, and not just as a part of a longer name.
pub(super) fn mentions(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(|other| other == word)
}
