//! The `crosscheck` command.

mod cli;

fn main() -> std::process::ExitCode {
    // Rust exits 101 on a panic. Pipelines are promised 2 for all that is neither PASS nor FAIL.
    std::panic::set_hook(Box::new(cli::report_crash));
    std::panic::catch_unwind(cli::run).unwrap_or_else(|_| cli::NO_VERDICT.into())
}
