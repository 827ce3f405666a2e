//! Each parser behind one function, for the fuzzer in `fuzz/` and for a seeded test. None may panic or hang.

use std::path::Path;
use std::sync::LazyLock;

use crate::contract::{CheckedManifest, Digest};
use crate::plan::{Handoff, Plan};
use crate::state::{Quick, RunReceipt, StateCheck};
use crate::support::input::Source;
use crate::{PublicKey, Unattended, ecosystem, packet, syntax};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

static SIGNER: LazyLock<PublicKey> =
    LazyLock::new(|| include_str!("../tests/fixtures/stored/public.pem").parse().expect("it is a key"));

/// Gives the bytes to the parser of this name.
///
/// # Panics
/// If there is no such parser, or it has a bug.
pub fn parse(parser: &str, bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(&file, bytes).expect("it can be written");
    let (file, source) = (file.path(), Source::decode("input", bytes.into()));
    let [events, registry, database] =
        ["events.ndjson", "tools.json", "desk.db"].map(|name| format!("{ROOT}/tests/fixtures/stored/state/{name}"));
    let check = |events: &Path, registry: &Path, is_a_capture| {
        let mut check = StateCheck::new("w", events, registry);
        (check.database, check.is_a_capture) = (Some(database.clone()), is_a_capture);
        drop(check.run(&Unattended).map(|certificate| serde_json::to_string(&certificate).expect("it serializes")));
    };
    match parser {
        "output" => drop(ecosystem::read_output(file)),
        "junit" => drop(ecosystem::read_junit(file)),
        "report" => drop(ecosystem::read_json_report(file)),
        "source" => {
            let text = String::from_utf8_lossy(bytes);
            drop(["a.py", "a.rs", "a.ts", "a.go"].map(|path| syntax::outline(path, &text)));
        }
        "shell" => drop(syntax::shell::strict(&String::from_utf8_lossy(bytes))),
        "capture" => {
            drop(Quick::new(file, &database).run(&mut RunReceipt::default(), &Unattended));
            check(file, registry.as_ref(), true);
        }
        "events" => check(file, registry.as_ref(), false),
        // A witness would be asked, and its address would be the fuzzer's.
        "registry" if names_a_witness(bytes) => {}
        "registry" => check(events.as_ref(), file, false),
        "plan" => drop((source.and_then(|source| Plan::parse(&source)), Handoff::read(file))),
        "manifest" => drop(source.and_then(|source| CheckedManifest::parse(&source))),
        "envelope" => drop(source.and_then(|source| packet::envelope::verify(&source, Digest::default(), &[*SIGNER]))),
        "pipeline" => drop(Handoff::of_no_mistakes(file, &"0".repeat(40))),
        _ => panic!("there is no parser {parser}"),
    }
}

fn names_a_witness(bytes: &[u8]) -> bool {
    ["_witness", "_object", "_document", "\\u"].iter().any(|sign| String::from_utf8_lossy(bytes).contains(sign))
}

#[cfg(test)]
mod tests {
    use std::fs;

    /// Each line of `tests/fixtures/fuzz-seeds` is a parser and a glob of real inputs for it.
    #[test]
    fn no_parser_panics_on_spliced_inputs() {
        let mut random = fastrand::Rng::with_seed(1);
        for (parser, glob) in
            fs::read_to_string("tests/fixtures/fuzz-seeds").unwrap().lines().filter_map(|line| line.split_once(' '))
        {
            let glob = globset::Glob::new(glob).unwrap().compile_matcher();
            let files = ["examples", "tests/fixtures"].into_iter().flat_map(walkdir::WalkDir::new).flatten();
            let mut seeds: Vec<_> =
                files.filter(|file| glob.is_match(file.path())).map(|file| fs::read(file.path()).unwrap()).collect();
            seeds.retain(|seed| !seed.is_empty());
            seeds.sort();
            assert!(!seeds.is_empty(), "{parser}");
            for seed in &seeds {
                super::parse(parser, seed);
            }
            for _ in 0..100 {
                let [own, other] = [(); 2].map(|()| &seeds[random.usize(..seeds.len())]);
                let (cut, from) = (random.usize(..own.len()), random.usize(..other.len()));
                let piece = &other[from..other.len().min(from + random.usize(..40))];
                super::parse(parser, &[&own[..cut], piece, &own[own.len().min(cut + random.usize(..9))..]].concat());
            }
        }
    }
}
