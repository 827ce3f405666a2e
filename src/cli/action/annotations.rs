//! Findings as the workflow commands that GitHub shows on the change's lines.

use crosscheck::{Annotation, Level};

/// GitHub shows no more of one level for a step.
const MOST_OF_A_LEVEL: usize = 10;

pub(super) fn commands(annotations: &[Annotation]) -> String {
    let levels = [(Level::Error, "error"), (Level::Warning, "warning"), (Level::Note, "notice")];
    let of_a_level = |(level, name): (Level, &'static str)| {
        let own = annotations.iter().filter(move |annotation| annotation.level == level);
        own.take(MOST_OF_A_LEVEL).map(move |annotation| command(name, annotation))
    };
    levels.into_iter().flat_map(of_a_level).collect()
}

fn command(name: &str, Annotation { code, place, message, help, .. }: &Annotation) -> String {
    let file = escaped(&place.path).replace(':', "%3A").replace(',', "%2C");
    let line = place.line.map(|line| format!(",line={line}")).unwrap_or_default();
    let help = help.as_ref().map(|help| format!("%0ASee {help}")).unwrap_or_default();
    format!("::{name} file={file}{line},title={code}::{}{help}\n", escaped(message))
}

fn escaped(text: &str) -> String {
    crosscheck::text::one_line(text).replace('%', "%25")
}
