//! What a test run did, and how a reader collects it.

use crate::syntax::TestName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Outcome {
    Passed,
    Failed,
    /// It was skipped, is expected to fail, or was only compiled.
    Skipped,
}

/// One case of one test.
#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub(crate) name: TestName,
    /// Empty for a test that has none.
    pub(crate) parameters: String,
    /// As the runner printed it.
    pub(crate) printed: String,
    pub(crate) outcome: Outcome,
    /// How often the runner itself tried it.
    pub(crate) attempts: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub(crate) passed: usize,
    pub(crate) failed: usize,
    pub(crate) skipped: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    pub(crate) tests: Vec<Test>,
    /// The tests that only a summary counts.
    pub(crate) unnamed: Tally,
    /// The files or packages that did not build or load, so that their tests have no result.
    pub(crate) load_errors: Vec<String>,
    pub(crate) has_a_runner: bool,
    /// A runner began and never summed up.
    pub(crate) unfinished: bool,
    /// A runner left out the tests after a failure.
    pub(crate) stopped_at_a_failure: bool,
    /// A runner said that it found no test, which some report with a failing status.
    pub(crate) found_none: bool,
    /// A runner names some passes and not others as it sees fit, so their names cannot be compared.
    pub(crate) names_vary: bool,
}

/// Reads one runner's output, a line at a time.
pub(super) trait Reader {
    fn read(&mut self, line: &str, found: &mut Collector);
    /// Called after the last line.
    fn finish(&mut self, _found: &mut Collector) {}
}

/// Where a reader puts what it finds. Tests count only once their runner has been seen to start or to sum up.
#[derive(Default)]
pub(super) struct Collector {
    pub(super) pending: Vec<Test>,
    pub(super) is_running: bool,
    pub(super) summaries: usize,
    pub(super) results: Results,
}

impl Test {
    /// The last of `path` is its name, and the rest its scope. Parameters are in square brackets at the end.
    pub(super) fn new<'a>(
        group: &str,
        path: impl IntoIterator<Item = &'a str>,
        printed: &str,
        outcome: Outcome,
    ) -> Self {
        let mut scope: Vec<String> = path.into_iter().map(|part| part.trim().to_owned()).collect();
        let last = scope.pop().unwrap_or_default();
        let is_a_function = |name: &str| !name.is_empty() && !name.contains(' ');
        let with_parameters =
            last.strip_suffix(']').and_then(|rest| rest.split_once('[')).filter(|(name, _)| is_a_function(name));
        let (name, parameters) = with_parameters.unwrap_or((&last, ""));
        Self {
            name: TestName { group: group.to_owned(), scope, name: name.to_owned(), is_doctest: false },
            parameters: parameters.to_owned(),
            printed: printed.trim().to_owned(),
            outcome,
            attempts: 1,
        }
    }

    /// pytest names a doctest by the dotted path of its owner, which no function's name can be.
    pub(super) fn or_python_doctest(mut self) -> Self {
        let is_dotted = self
            .name
            .name
            .split('.')
            .all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'));
        if let Some((_, owner)) = self.name.name.rsplit_once('.').filter(|_| is_dotted) {
            (self.name.name, self.name.is_doctest) = (owner.to_owned(), true);
        }
        self
    }
}

impl Results {
    pub(crate) fn tally(&self) -> Tally {
        Tally::of(&self.tests).plus(self.unnamed)
    }

    pub(crate) fn merge(&mut self, mut other: Self) {
        self.tests.append(&mut other.tests);
        self.load_errors.append(&mut other.load_errors);
        self.unnamed = self.unnamed.plus(other.unnamed);
        self.has_a_runner |= other.has_a_runner;
        self.unfinished |= other.unfinished;
        self.stopped_at_a_failure |= other.stopped_at_a_failure;
        self.found_none |= other.found_none;
        self.names_vary |= other.names_vary;
    }
}

impl Tally {
    pub(crate) fn of(tests: &[Test]) -> Self {
        let count = |outcome| tests.iter().filter(|test| test.outcome == outcome).count();
        Self { passed: count(Outcome::Passed), failed: count(Outcome::Failed), skipped: count(Outcome::Skipped) }
    }

    /// Reads the `2 passed, 1 failed` of a summary. A test that is expected to fail counts as skipped.
    pub(super) fn in_words(summary: &str) -> Self {
        let words: Vec<&str> =
            summary.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut tally = Self::default();
        for [number, word] in words.array_windows() {
            let count = match *word {
                "passed" | "xpassed" => &mut tally.passed,
                "failed" | "error" | "errors" | "timed" | "exec" => &mut tally.failed,
                "skipped" | "ignored" | "xfailed" | "todo" | "expected" => &mut tally.skipped,
                _ => continue,
            };
            *count = count.saturating_add(number.parse().unwrap_or(0));
        }
        tally
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.each_with(other, usize::saturating_add)
    }

    fn each_with(self, other: Self, join: fn(usize, usize) -> usize) -> Self {
        Self {
            passed: join(self.passed, other.passed),
            failed: join(self.failed, other.failed),
            skipped: join(self.skipped, other.skipped),
        }
    }
}

impl Collector {
    /// A runner has started. If the last one never summed up, it stopped part-way.
    pub(super) fn begin(&mut self) {
        self.abandon();
        self.pending.clear();
        self.is_running = true;
    }

    pub(super) fn add(&mut self, test: Test) {
        self.pending.push(test);
    }

    pub(super) fn add_load_error(&mut self, file: &str) {
        if !self.results.load_errors.iter().any(|known| known == file) {
            self.results.load_errors.push(file.to_owned());
        }
    }

    /// The runner has summed up, with these totals if it gives any.
    pub(super) fn end(&mut self, totals: Option<Tally>) {
        let totals = totals.unwrap_or_else(|| Tally::of(&self.pending));
        // What a test prints can look like a result. It does not outvote the summary.
        self.pending.retain(|test| match test.outcome {
            Outcome::Passed => totals.passed > 0,
            Outcome::Failed => totals.failed > 0,
            Outcome::Skipped => true,
        });
        let unnamed = totals.each_with(Tally::of(&self.pending), usize::saturating_sub);
        self.results.unnamed = self.results.unnamed.plus(unnamed);
        self.results.tests.append(&mut self.pending);
        self.results.has_a_runner = true;
        self.summaries += 1;
        self.is_running = false;
    }

    /// The runner says that there was nothing to run.
    pub(super) fn end_with_none(&mut self) {
        self.results.found_none = true;
        self.end(None);
    }

    pub(super) fn into_results(mut self) -> Results {
        self.abandon();
        self.results
    }

    fn abandon(&mut self) {
        if self.is_running {
            self.results.unfinished = true;
            self.end(None);
        }
    }
}

/// Node reports a file that has no tests, exits early or does not load as one test.
pub(super) fn is_a_script(title: &str) -> bool {
    let has_the_ending = title
        .rsplit_once('.')
        .is_some_and(|(_, end)| ["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"].contains(&end));
    has_the_ending && (title.starts_with('/') || !title.contains(' ') || title.contains(".test."))
}

/// The line, if it has this mark. Every line is asked, and `contains` says no far sooner than a split does.
pub(super) fn having<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    line.contains(mark).then_some(line)
}

/// The text before a closing note of time, such as ` (2 ms)`, ` (0.00s)` or ` 4ms`.
pub(super) fn without_time(text: &str) -> Option<&str> {
    let unit = text.strip_suffix(')').unwrap_or(text).strip_suffix('s')?;
    let number = unit.strip_suffix('m').unwrap_or(unit).trim_end();
    let before = number.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    before.strip_suffix(if text.ends_with(')') { " (" } else { " " }).filter(|_| before.len() < number.len())
}
