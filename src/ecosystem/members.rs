//! The packages of a workspace, and which files each one's tests can depend on.

use std::collections::BTreeSet;

use globset::GlobBuilder;

use super::folder::Folder;
use crate::support::globs::Globs;

/// These come with nearly every change, and no test reads them.
const RELEASE_NOTES: [&str; 2] = [".changeset", "CHANGELOG.md"];

pub(super) struct Member<'a> {
    pub(super) folder: Folder<'a>,
    pub(super) name: String,
    /// The names of all that it depends on, inside the workspace or not.
    pub(super) dependencies: Vec<String>,
    pub(super) has_tests: bool,
}

pub(super) struct Members<'a>(pub(super) Vec<Member<'a>>);

/// The folders with this manifest that a workspace's patterns name. A pattern that starts with `!` takes some out.
pub(super) fn matching<'a>(root: &Folder<'a>, manifest: &str, patterns: &[String]) -> Vec<Folder<'a>> {
    let matcher = |pattern: &str| {
        let glob = GlobBuilder::new(&root.path_of(pattern)).literal_separator(true).build();
        glob.ok().map(|glob| glob.compile_matcher())
    };
    let wanted: Vec<_> =
        patterns.iter().filter(|text| !text.starts_with('!')).filter_map(|text| matcher(text)).collect();
    let unwanted: Vec<_> = patterns.iter().filter_map(|text| matcher(text.strip_prefix('!')?)).collect();
    let is_named = |folder: &Folder<'_>| {
        wanted.iter().any(|glob| glob.is_match(&folder.path))
            && !unwanted.iter().any(|glob| glob.is_match(&folder.path))
    };
    root.all_holding(&[manifest]).into_iter().filter(|folder| folder.path != root.path && is_named(folder)).collect()
}

impl<'a> Members<'a> {
    /// A member and all that it depends on, each after its own dependencies.
    pub(super) fn needed_by<'b>(&'b self, member: &'b Member<'a>) -> Vec<&'b Member<'a>> {
        let mut order = Vec::new();
        self.visit(member, &mut BTreeSet::new(), &mut order);
        order
    }

    fn visit<'b>(&'b self, member: &'b Member<'a>, seen: &mut BTreeSet<&'b str>, order: &mut Vec<&'b Member<'a>>) {
        if !seen.insert(&member.folder.path) {
            return;
        }
        for dependency in self.0.iter().filter(|other| member.dependencies.contains(&other.name)) {
            self.visit(dependency, seen, order);
        }
        order.push(member);
    }

    /// Every path but those of the packages that only other suites need. Empty if that is every path.
    ///
    /// A folder of packages is never named whole, so that no suite seems to cover a new package. `shared` names the
    /// packages that the root depends on, which are within every member's reach.
    pub(super) fn inputs(&self, member: &Member<'a>, shared: &[String], manifests: &[&str]) -> Vec<String> {
        let in_reach = self.0.iter().filter(|other| shared.contains(&other.name)).chain([member]);
        let own: Vec<&Member<'_>> = in_reach.flat_map(|other| self.needed_by(other)).collect();
        let tested = self.0.iter().filter(|other| other.has_tests);
        let is_foreign = |other: &&Member<'_>| !own.iter().any(|needed| other.folder.contains(&needed.folder.path));
        let hidden: Vec<&Member<'_>> = tested.flat_map(|other| self.needed_by(other)).filter(is_foreign).collect();
        let is_the_root = self.0.iter().all(|other| member.folder.contains(&other.folder.path));
        if is_the_root || self.0.iter().filter(|other| other.has_tests).count() < 2 {
            return Vec::new();
        }

        let ancestors = self.0.iter().flat_map(|other| other.folder.ancestors());
        let around_packages: BTreeSet<String> = ancestors.map(|folder| folder.path).collect();
        let outermost = |file: &'a str| {
            let mut prefixes = file.match_indices('/').map(|(end, _)| &file[..end]);
            prefixes.find(|prefix| !around_packages.contains(*prefix)).unwrap_or(file)
        };
        let visible =
            member.folder.top().files().filter(|file| !hidden.iter().any(|other| other.folder.contains(file)));
        let paths: BTreeSet<&str> = visible.map(outermost).filter(|path| !RELEASE_NOTES.contains(path)).collect();
        paths.into_iter().map(Globs::literal).chain(manifests.iter().map(ToString::to_string)).collect()
    }
}
