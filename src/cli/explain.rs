//! `crosscheck explain`

use clap::Args;
use clap::error::ErrorKind;
use serde_json::json;

use super::{Answer, Console};

#[derive(Args)]
pub(super) struct Arguments {
    /// The code of a finding or a note, such as tests-lost
    code: String,
}

pub(super) fn run(Arguments { code }: &Arguments, console: &Console) -> Answer {
    let Some(text) = crosscheck::explain(code) else {
        let fault = format!("no finding has the code {code:?}. Copy one from the output of `evaluate`\n");
        clap::Error::raw(ErrorKind::InvalidValue, fault).exit()
    };
    Answer::done(console.either(&json!({"code": code, "explanation": text}), |_| text.clone()))
}
