//! macOS: `sandbox-exec` with a profile that denies all but the same paths. Its loopback is the machine's own.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use super::access::ReadablePaths;
use super::private::MountKind;
use super::process::Launch;
use super::scratch::Folders;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Any `kern.proc` query would show the verifier's variables.
const ALWAYS: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem ipc-posix-shm file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-regex #"^(hw|machdep|vm|sysctl)\.|^kern\.(argmax|boottime|hostname|max|os|usrstack|version)"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (subpath "/dev/fd"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;
const NETWORK: &str = r#"(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"#;
/// Not all of `/System`, under which the user's own volume appears again.
const SYSTEM: [&str; 6] = [
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Developer/CommandLineTools",
    "/Applications/Xcode.app",
    "/private/var/db/timezone",
    "/private/var/select",
];

pub(super) fn find() -> Result<(), String> {
    Path::new(PROGRAM).is_file().then_some(()).ok_or_else(|| "Seatbelt exists only on macOS".into())
}

pub(super) fn launch(shell: &[&str], access: &ReadablePaths, folders: &Folders, network: bool) -> Launch {
    let mounts = access.mounts(network);
    let shown = mounts
        .iter()
        .filter_map(|mount| if let MountKind::Readable(real) = &mount.kind { Some(&**real) } else { None });
    let readable: Vec<_> = SYSTEM.iter().map(Path::new).chain(shown).collect();
    let mut command = Command::new(PROGRAM);
    command
        .args(arguments(&readable, &folders.writable().each_ref().map(AsRef::as_ref), network))
        .arg("--")
        .args(shell);
    Launch::plain(command)
}

/// Paths are parameters, so that no name can add a rule to the profile.
fn arguments(readable: &[&Path], writable: &[&Path], network: bool) -> Vec<OsString> {
    let mut profile = format!("{ALWAYS}{}", if network { NETWORK } else { "" });
    let mut arguments = Vec::new();
    for (prefix, rights, paths) in
        [("READ", "file-read*", readable), ("WRITE", "file-read* file-write* network*", writable)]
    {
        for (number, path) in paths.iter().enumerate() {
            let _ = writeln!(profile, r#"(allow {rights} (subpath (param "{prefix}_{number}")))"#);
            arguments.push(OsString::from_iter([format!("-D{prefix}_{number}=").as_ref(), path.as_os_str()]));
        }
    }
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "/tools\")) (allow default) ((\"";

    fn profile(network: bool) -> (Vec<OsString>, String) {
        let mut arguments = arguments(&[Path::new(HOSTILE)], &[Path::new("/copy/work")], network);
        let profile = arguments.pop().unwrap().into_string().unwrap();
        (arguments, profile)
    }

    #[test]
    fn only_the_scratch_can_be_written_and_paths_stay_out_of_the_text() {
        let (arguments, profile) = profile(false);
        assert_eq!(arguments, [&format!("-DREAD_0={HOSTILE}"), "-DWRITE_0=/copy/work", "-p"]);
        assert!(profile.starts_with("(version 1)\n(deny default)\n") && !profile.contains("allow default"));
        let writes: Vec<_> = profile.lines().filter(|rule| rule.contains("file-write*")).collect();
        assert_eq!(writes, [r#"(allow file-read* file-write* network* (subpath (param "WRITE_0")))"#]);
        assert!(profile.lines().all(|rule| rule.matches('(').count() == rule.matches(')').count()));
    }

    #[test]
    fn other_hosts_need_the_network() {
        assert_eq!([false, true].map(|network| profile(network).1.contains(r#"(remote ip "*:*")"#)), [false, true]);
    }
}
