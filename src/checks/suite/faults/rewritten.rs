//! Telling a test that was merged, split or rewritten from one that was simply dropped.

use std::collections::{HashMap, HashSet};

use crate::checks::suite::inputs::SharedFixtures;
use crate::checks::suite::observations::Baseline;
use crate::checks::suite::sources::TestSource;
use crate::checks::suite::tracking::TrackedTest;
use crate::support::diff::added_lines;
use crate::syntax::{self, Token, TokenKind};

/// A definition of the earlier tree, by its file and its index there.
type Origin<'a> = (&'a str, usize);

/// What the work's new and edited tests and data hold.
pub(super) struct RewrittenTests<'a> {
    /// For each token, the definitions whose new versions use it. `None` stands for a new test.
    users: HashMap<&'a Token, HashSet<Option<Origin<'a>>>>,
    added_data: Vec<&'a str>,
}

impl<'a> RewrittenTests<'a> {
    pub(super) fn of(baseline: &'a Baseline) -> Self {
        let Baseline { change, tests, .. } = baseline;
        let fixtures = SharedFixtures::among(&change.after.sources, |path| change.test_files.contains(path));
        let is_edited = |(was, is): &(&TestSource, &TestSource)| !is.has_the_body_of(was) || is.table != was.table;
        let edited = tests.known.iter().filter_map(TrackedTest::sources).filter(is_edited);
        let new = tests.new.iter().filter_map(|test| Some((None, test.source.as_ref()?)));
        let (mut users, mut read) = (HashMap::<_, HashSet<_>>::new(), HashSet::new());
        for (origin, source) in edited.map(|(was, is)| (Some(was.key()), is)).chain(new) {
            if read.insert((origin, source.key())) {
                for token in fixtures.tokens_used_by(source, &[]) {
                    users.entry(token).or_default().insert(origin);
                }
            }
        }
        let data = change.test_files.iter().filter(|path| syntax::language_of(path).is_none());
        let added = |path: &String| added_lines(change.before.sources.text(path), change.after.sources.text(path));
        Self { users, added_data: data.flat_map(added).map(|(_, line)| line).collect() }
    }

    /// Whether they have at least half of a gone test's values, or of its names if it has no values.
    pub(super) fn take_over(&self, test: &TrackedTest) -> bool {
        let Some(was) = &test.before.source else { return false };
        let tokens = || was.tokens().chain(&was.table);
        let mut marks: HashSet<&Token> = tokens().filter(|token| token.is_distinctive()).collect();
        if marks.is_empty() {
            marks.extend(tokens().filter(|token| token.kind == TokenKind::Name));
        }
        let is_taken = |mark: &Token| {
            self.users.get(mark).is_some_and(|users| users.iter().any(|origin| *origin != Some(was.key())))
                || self.added_data.iter().any(|line| line.contains(&mark.text))
        };
        marks.iter().filter(|mark| is_taken(mark)).count() * 2 >= marks.len().max(1)
    }
}
