//! The commands of a plan, which are lines for `sh -c`.

use std::fmt::Write;
use std::ops::Range;

use super::tree::{Edit, Node, Tree, apply};
use crate::support::text::file_name;

/// Words that start a command and are no program.
const BUILT_INS: [&str; 17] = [
    ".", ":", "[", "cd", "command", "echo", "eval", "exec", "exit", "false", "read", "set", "test", "trap", "true",
    "umask", "wait",
];

/// POSIX shells have no `pipefail`, and Bash's counts a closed pipe (141) as a failure.
const PIPELINE_FUNCTIONS: &str = r#"crosscheck_note() { case $2 in 0|141) ;; *) echo "$2" > "$crosscheck_notes-$1" ;; esac; }; crosscheck_status() { crosscheck_stage=0; if [ -s "$crosscheck_notes-$1" ]; then read -r crosscheck_stage < "$crosscheck_notes-$1"; : > "$crosscheck_notes-$1"; fi; [ "$2" = 0 ] || return "$2"; return "$crosscheck_stage"; }; crosscheck_notes=$TMPDIR/.crosscheck-pipeline; "#;

/// One program with its arguments.
pub(crate) struct SimpleCommand {
    /// Unquoted, with variables as they were written.
    pub(crate) words: Vec<String>,
    /// Where it stands in the line.
    pub(crate) range: Range<usize>,
    /// What follows it runs only if it succeeds.
    pub(crate) guards_the_rest: bool,
}

impl SimpleCommand {
    /// The name of its program, without a folder.
    pub(crate) fn program(&self) -> &str {
        file_name(&self.words[0])
    }

    pub(crate) fn is_built_in(&self) -> bool {
        BUILT_INS.contains(&&*self.words[0])
    }
}

fn parse(line: &str) -> Option<Tree<'_>> {
    Tree::new(tree_sitter_bash::LANGUAGE.into(), line)
}

pub(crate) fn commands(line: &str) -> Vec<SimpleCommand> {
    let Some(tree) = parse(line) else { return Vec::new() };
    let simple = |node: Node<'_>| {
        let parts = node.parts().filter(|part| matches!(part.role(), Some("name" | "argument")));
        let unquoted =
            |part: Node<'_>| shlex::split(part.text()).map_or_else(|| part.text().to_owned(), |words| words.join(" "));
        let words: Vec<String> = parts.map(unquoted).collect();
        let is_followed = |part: Node<'_>| part.and_later_siblings().nth(1).is_some_and(|next| next.kind() == "&&");
        let guards_the_rest = [node].into_iter().chain(node.ancestors()).any(is_followed);
        (!words.is_empty()).then(|| SimpleCommand { words, range: node.range(), guards_the_rest })
    };
    tree.root().descendants().filter(|node| node.is(&["command"])).filter_map(simple).collect()
}

/// The line, rewritten so that the shell hides neither a failure inside a pipeline nor a missing program.
pub(crate) fn strict(line: &str) -> String {
    let hides_errors = line.contains("2>") || line.contains("&>");
    let Some(tree) =
        (line.contains('|') || hides_errors).then(|| parse(line)).flatten().filter(|tree| !tree.has_errors)
    else {
        return line.to_owned();
    };
    let (mut prelude, mut edits) = (String::new(), Vec::new());
    let pipelines = tree.root().descendants().filter(|node| node.is(&["pipeline"]) && decides_the_status(*node));
    for (number, pipeline) in pipelines.enumerate() {
        edits.extend(with_every_status(pipeline, number));
    }
    if !edits.is_empty() {
        prelude += PIPELINE_FUNCTIONS;
    }
    if hides_errors {
        // The programs are looked for at the end, since the line may install them or extend PATH first.
        let programs = commands(line).into_iter().filter(|command| is_required(command, line));
        let names = programs.fold(String::new(), |names, command| names + " " + &command.words[0]);
        let _ = write!(
            prelude,
            r#"trap 'for program in{names}; do command -v $program > /dev/null || echo "$0: $program: not found"; done' EXIT; "#
        );
    }
    prelude + &apply(line, &edits)
}

/// Whether a command names a program plainly, with no `||` to fall back on and no other `PATH`.
fn is_required(command: &SimpleCommand, line: &str) -> bool {
    let name = &command.words[0];
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c));
    let is_optional = line[command.range.end..].contains("||")
        || ["command -v", "which ", "PATH="].iter().any(|word| line.contains(word));
    is_plain && !command.is_built_in() && !is_optional
}

/// Under `!` or `if`, a stage that fails would turn the answer round, as in `! lint | grep -q warning`.
fn decides_the_status(pipeline: Node<'_>) -> bool {
    let is_a_question =
        |node: Node<'_>| node.is(&["negated_command", "command_substitution"]) || node.role() == Some("condition");
    let is_an_alternative =
        |node: Node<'_>| node.is(&["elif_clause"]) && node.parts().next().is_some_and(|first| first.contains(pipeline));
    let mut around = pipeline.parts().take(1).chain([pipeline]).chain(pipeline.ancestors());
    !around.any(|node| is_a_question(node) || is_an_alternative(node))
}

fn with_every_status(pipeline: Node<'_>, number: usize) -> Vec<Edit> {
    let mut stages: Vec<Range<usize>> =
        pipeline.parts().map(|stage| last_command_start(stage)..stage.range().end).collect();
    // The grammar puts the rest of a pipeline inside the here-document that its first command reads.
    if let Some(statement) = pipeline.parent().filter(|parent| parent.is(&["heredoc_redirect"])).and_then(Node::parent)
    {
        stages.insert(0, last_command_start(statement)..pipeline.range().start);
    }
    let Some((last, earlier)) = stages.split_last().filter(|(_, earlier)| !earlier.is_empty()) else {
        return Vec::new();
    };
    // Its redirections are parsed as the whole pipeline's, but belong to the last stage.
    let redirected =
        pipeline.ancestors().take_while(|outer| outer.range().end == last.end || outer.is(&["redirected_statement"]));
    let redirected = redirected.filter(|outer| outer.is(&["redirected_statement"]) && !outer.text().contains("<<"));
    let end = redirected.map(|outer| outer.range().end).next().unwrap_or(last.end);

    let mut edits = vec![Edit::insert(earlier[0].start, "{ ")];
    for stage in earlier {
        edits.push(Edit::insert(stage.start, format!("( trap 'crosscheck_note {number} $?' EXIT; ")));
        edits.push(Edit::insert(stage.end, " )"));
    }
    edits.push(Edit::insert(end, format!("; crosscheck_status {number} $?; }}")));
    edits
}

/// The grammar takes `a && b > file` for one redirected statement, though a pipe after it is `b`'s alone.
fn last_command_start<'a>(stage: Node<'a>) -> usize {
    let inner = |node: &Node<'a>| match node.kind() {
        "redirected_statement" => node.parts().next(),
        "list" => node.parts().last(),
        _ => None,
    };
    std::iter::successors(Some(stage), inner).last().unwrap_or(stage).range().start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_anywhere_in_a_pipeline_fails_it_but_a_closed_pipe_does_not() {
        for (line, status) in [
            ("false | cat", 1),
            ("true | (exit 3) | cat > /dev/null", 3),
            ("yes | head -1 && exit 4", 4),
            ("cd . && false 2>&1 | cat", 1),
            ("cd . && export A=1 && true 2>&1 | cat && test $A = 1", 0),
            ("false | cat || exit 5", 5),
            ("set -e; false | cat; exit 0", 1),
            ("for i in 1 0; do (exit $i) | cat; done", 0),
            ("! (echo warning; false) | grep -q warning", 1),
            ("if (echo a; false) | grep -q a; then exit 6; fi", 6),
            ("sh << END | cat\nexit 7\nEND", 7),
            ("echo '|' | grep -q '|' # a | b", 0),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let ran = std::process::Command::new("sh")
                .args(["-c", &strict(line)])
                .env("TMPDIR", folder.path())
                .output()
                .unwrap();
            assert_eq!(ran.status.code(), Some(status), "{line}\n{}", strict(line));
        }
    }
}
