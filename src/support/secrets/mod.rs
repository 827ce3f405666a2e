//! Finds and replaces secrets. Comments, certificates and captured output all use this one redactor.

mod names;
mod redactor;
mod screen;
mod stream;

use std::borrow::Cow;
use std::sync::LazyLock;

pub(crate) use names::is_secret_name;
pub(crate) use redactor::REDACTED;
use redactor::Redactor;
pub(crate) use screen::Screen;
pub(crate) use stream::RedactingWriter;

/// The text without well-known tokens and passwords. The result does not depend on the environment.
pub(crate) fn redact(text: &str) -> Cow<'_, str> {
    static SHAPES_ONLY: LazyLock<Redactor> = LazyLock::new(|| Redactor::new(&[]));
    SHAPES_ONLY.redact(text)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::redactor::LONGEST_SHAPE;
    use super::*;

    fn token() -> String {
        format!("ghp_{}", "a1B2".repeat(9))
    }

    fn streamed(text: &str, chunk: usize, known_values: &[String]) -> String {
        let mut writer = RedactingWriter::new(Vec::new(), known_values);
        for piece in text.as_bytes().chunks(chunk) {
            writer.write_all(piece).unwrap();
        }
        String::from_utf8(writer.finish().unwrap()).unwrap()
    }

    #[test]
    fn secrets_and_local_paths_are_found_and_replaced() {
        let screen = Screen::new(&["/builds/shop".into()]);
        for (text, redacted) in [
            (&*format!("use {} here", token()), "use [redacted] here"),
            ("postgres://shop:hunter2@db/shop", "postgres://shop:[redacted]@db/shop"),
            ("host=db password=hunter2 user=shop", "host=db password=[redacted] user=shop"),
            ("sent Bearer abcdefghij0123456789x.", "sent [redacted]"),
            ("a\n-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
            (&*format!("\x1b[31msk-{}\x1b[0m", "a1".repeat(16)), "\x1b[31m[redacted]\x1b[0m"),
            (
                "see `/home/ci/notes.txt`, (/builds/shop/a) or C:\\work",
                "see `[local path]`, ([local path]) or [local path]",
            ),
        ] {
            assert_eq!(screen.redact(text), redacted);
            assert_eq!(screen.leak(redacted), None);
        }
        assert_eq!(screen.leak("one\n~/two"), Some(("a local path", 2)));
    }

    #[test]
    fn ordinary_prose_is_left_alone() {
        let text =
            "Fix /api/users and src/tmp/a.rs, see https://example.test:8080/home/a@b; the task-runner-with-a-long-name";
        assert_eq!(Screen::new(&[]).leak(text), None);
    }

    #[test]
    fn a_stream_is_redacted_wherever_it_is_cut() {
        let known = ["made up 93817aa".to_owned()];
        let line = format!("{} db://made up 93817aa db://me:hunter2@host password=made up 93817aa.", token());
        let redacted = "[redacted] db://[redacted] db://me:[redacted]@host password=[redacted].";
        let block = RedactingWriter::<Vec<u8>>::BLOCK;
        let after = "\n".repeat(2 * LONGEST_SHAPE);
        for shift in 0..=line.len() {
            let before = "\n".repeat(block - shift);
            let output = streamed(&format!("{before}{line}{after}"), 1000 + shift, &known);
            assert_eq!(output.trim(), redacted);
            assert_eq!(output.len(), before.len() + redacted.len() + after.len());
        }
        assert_eq!(streamed(&line, 1, &known), redacted);
    }

    #[test]
    fn a_stream_keeps_test_names() {
        let text = "test_login[password=x] test_login[password=long-enough] TestLogin/password=y test_postgres task_test_something";
        assert_eq!(streamed(text, 7, &["postgres".into(), "1".into(), String::new()]), text);
    }

    #[test]
    fn names_of_secrets_are_known_in_any_case_style() {
        for name in ["DEPLOY_TOKEN", "PGPASSWORD", "MYSQL_PWD", "apiKey", "password_hash", "CROSSCHECK_SIGNING_KEY"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["PWD", "OLDPWD", "TOKENIZERS_PARALLELISM", "max_tokens", "key", "bypass"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
