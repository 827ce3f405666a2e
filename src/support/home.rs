//! Where this program is published, which only its build can know.

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `OWNER/NAME` on GitHub. The release workflow and the Action set it.
pub(crate) fn repository() -> Option<&'static str> {
    let in_the_manifest = env!("CARGO_PKG_REPOSITORY").strip_prefix("https://github.com/");
    option_env!("CROSSCHECK_REPOSITORY").filter(|name| !name.is_empty()).or(in_the_manifest)
}

/// The address of a file of this release.
pub(crate) fn address_of(file: &str) -> Option<String> {
    repository().map(|name| format!("https://github.com/{name}/blob/v{VERSION}/{file}"))
}
