//! The limits on a plan's values. A plan that breaks one is refused when it is read, and not when a command fails.

use std::time::Duration;

pub(super) const MOST_SERVICES: usize = 64;
pub(super) const LONGEST_PATH: usize = 4096;
/// Linux takes 128 KiB for one argument or variable, and the sandbox adds its own text around a command.
const ARGUMENT_KIB: usize = 64;
/// On macOS, all the arguments and variables of a process share 1 MiB.
const ENVIRONMENT_KIB: usize = 256;
const LONGEST_HOURS: u64 = 24;

/// Checks the shell command of an optional key.
pub(super) fn check_command(key: &str, command: Option<&str>) -> Result<(), String> {
    match command {
        Some(command) if command.trim().is_empty() => Err(format!("`{key}` is blank")),
        Some(command) => check_argument(key, command),
        None => Ok(()),
    }
}

/// Checks a text that a process is given as an argument or a variable.
pub(super) fn check_argument(key: &str, text: &str) -> Result<(), String> {
    if text.contains('\0') {
        Err(format!("`{key}` holds a NUL character"))
    } else if text.len() > ARGUMENT_KIB << 10 {
        Err(format!("`{key}` is longer than the limit of {ARGUMENT_KIB} KiB; put it in a file"))
    } else {
        Ok(())
    }
}

pub(super) fn check_environment_size(bytes: usize) -> Result<(), String> {
    if bytes > ENVIRONMENT_KIB << 10 {
        return Err(format!("the variables together are larger than the limit of {ENVIRONMENT_KIB} KiB"));
    }
    Ok(())
}

pub(super) fn check_duration(key: &str, duration: Duration) -> Result<(), String> {
    if duration > Duration::from_hours(LONGEST_HOURS) {
        return Err(format!("`{key}` is longer than the limit of {LONGEST_HOURS}h"));
    }
    Ok(())
}

/// Whether a path or glob has a `..`, by which it could leave the target.
pub(super) fn has_a_parent_step(path: &str) -> bool {
    path.split('/').any(|step| step == "..")
}
