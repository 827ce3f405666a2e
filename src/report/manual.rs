//! The manual's page of findings, which the program carries so that it can be read offline.

const FINDINGS: &str = include_str!("../../docs/findings.md");

/// What the manual says about the finding or the note with this code, in Markdown.
pub fn explain(code: &str) -> Option<String> {
    section(code).or_else(|| table_row(code))
}

fn section(code: &str) -> Option<String> {
    let (_, rest) = FINDINGS.split_once(&format!("\n### {code}\n\n"))?;
    let lines = rest.lines().take_while(|line| !line.starts_with("##")).filter(|line| !line.starts_with("<!--"));
    Some(lines.collect::<Vec<_>>().join("\n"))
}

fn table_row(code: &str) -> Option<String> {
    let anchor = format!("| <a id=\"{code}\">");
    let row = FINDINGS.lines().find(|line| line.starts_with(&anchor))?;
    let [_, meaning, remedy] = row.trim_end_matches(" |").split(" | ").collect::<Vec<_>>()[..] else { return None };
    Some(format!("{meaning}. This note never changes the verdict.\n\n**What to do:** {remedy}.\n"))
}
