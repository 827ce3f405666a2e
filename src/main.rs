//! The `crosscheck` command.

mod cli;

fn main() -> std::process::ExitCode {
    std::panic::set_hook(Box::new(cli::report_crash));
    std::panic::catch_unwind(cli::run).unwrap_or_else(|_| cli::after_a_crash())
}
