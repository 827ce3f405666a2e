//! The user that a command runs as, where the sandbox has a user namespace of its own.
//!
//! Servers such as PostgreSQL refuse root, and tests of permissions expect an ordinary user.

pub(super) const NAME: &str = "runner";
#[cfg(target_os = "linux")]
pub(super) const ID: &str = "1000";

/// The files that name that user, each with its text.
#[cfg(target_os = "linux")]
pub(super) fn account_files(home: &std::path::Path) -> [(&'static str, String); 2] {
    let own = format!("{NAME}:x:{ID}:{ID}::{}:/bin/sh", home.display());
    [
        ("/etc/passwd", format!("root:x:0:0::/root:/bin/sh\n{own}\nnobody:x:65534:65534::/nonexistent:/bin/false\n")),
        ("/etc/group", format!("root:x:0:\n{NAME}:x:{ID}:\nnogroup:x:65534:\n")),
    ]
}
