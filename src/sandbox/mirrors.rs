//! The user's certificate, proxy and mirror settings, without the credentials that lie among them.

use std::path::PathBuf;
use std::{env, fs};

use toml::{Table, Value};

use crate::support::paths;

const CERTIFICATE_VARIABLES: [&str; 8] = [
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// Node and Poetry ignore the usual variables for certificates. If their own is unset, another stands in for it.
const STAND_INS: [(&str, &str); 3] = [
    ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
    ("REQUESTS_CA_BUNDLE", "PIP_CERT"),
    ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"),
];

/// Tools differ in the case that they read, so each is passed in upper and in lower case.
const ADDRESS_VARIABLES: [&str; 18] = [
    "ALL_PROXY",
    "CARGO_HTTP_PROXY",
    "COREPACK_NPM_REGISTRY",
    "GONOSUMDB",
    "GOPRIVATE",
    "GOPROXY",
    "GOSUMDB",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_EXTRA_INDEX_URL",
    "PIP_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_NATIVE_TLS",
    "YARN_NPM_REGISTRY_SERVER",
];

const NPM_KEYS: [&str; 4] = ["registry", "proxy", "https-proxy", "noproxy"];
const PIP_KEYS: [&str; 5] = ["index-url", "extra-index-url", "trusted-host", "proxy", "cert"];
const CARGO_KEYS: [&str; 4] = ["replace-with", "registry", "index", "proxy"];

pub(super) fn certificate_paths() -> impl Iterator<Item = PathBuf> {
    CERTIFICATE_VARIABLES.into_iter().filter_map(paths::from_variable)
}

pub(super) fn variables() -> impl Iterator<Item = (String, String)> {
    let names = CERTIFICATE_VARIABLES.into_iter().chain(ADDRESS_VARIABLES);
    let spellings = names.flat_map(|name| [name.to_owned(), name.to_ascii_lowercase()]);
    spellings.filter_map(|name| value_of(&name).map(|value| (name, without_credentials(&value))))
}

fn value_of(name: &str) -> Option<String> {
    let stand_ins = STAND_INS.into_iter().filter(|(own, _)| *own == name).map(|(_, other)| other);
    [name].into_iter().chain(stand_ins).find_map(|name| env::var(name).ok())
}

/// The settings files for a command's home folder, by their paths under it.
pub(super) fn settings_files() -> Vec<(&'static str, String)> {
    let home = env::home_dir().unwrap_or_default();
    let read = |file: PathBuf| fs::read_to_string(file).ok();
    let pip = [home.join(".config/pip/pip.conf"), home.join(".pip/pip.conf"), "/etc/pip.conf".into()];
    let cargo = paths::from_variable("CARGO_HOME").unwrap_or_else(|| home.join(".cargo")).join("config.toml");
    let files = [
        (".npmrc", read(home.join(".npmrc")).map(|text| ini_settings(&text, &NPM_KEYS))),
        (".config/pip/pip.conf", pip.into_iter().find_map(read).map(|text| ini_settings(&text, &PIP_KEYS))),
        (
            ".cargo/config.toml",
            read(cargo).and_then(|text| text.parse().ok()).map(|table| cargo_settings(table).to_string()),
        ),
    ];
    files.into_iter().filter_map(|(name, text)| Some((name, text.filter(|text| text.contains('='))?))).collect()
}

/// The section headings, and the lines that set one of these keys, for any npm scope.
fn ini_settings(text: &str, keys: &[&str]) -> String {
    let wanted = |key: &str| key.trim().rsplit(':').next().is_some_and(|key| keys.contains(&&*key.replace('_', "-")));
    let kept = text.lines().filter_map(|line| match line.split_once('=') {
        Some((key, value)) => wanted(key).then(|| format!("{key}={}\n", without_credentials(value))),
        None => line.starts_with('[').then(|| format!("{line}\n")),
    });
    kept.collect()
}

fn cargo_settings(table: Table) -> Table {
    let kept = table.into_iter().filter_map(|(key, value)| match value {
        Value::String(text) if CARGO_KEYS.contains(&&*key) => Some((key, without_credentials(&text).into())),
        Value::Table(inner) => {
            let inner = cargo_settings(inner);
            (!inner.is_empty()).then(|| (key, inner.into()))
        }
        _ => None,
    });
    kept.collect()
}

/// Drops the `user:password@` of each address in a text.
fn without_credentials(text: &str) -> String {
    let addresses = text.split_inclusive([' ', '\n', ',', '|']).map(|word| match word.rsplit_once('@') {
        Some((before, host)) if before.contains(':') => match before.split_once("://") {
            Some((scheme, _)) => format!("{scheme}://{host}"),
            None => host.to_owned(),
        },
        _ => word.to_owned(),
    });
    addresses.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_login() {
        let text = "https://ci:s=cr@t@a.example/simple http://token@b.example,direct|user:secret@c.example:3128";
        assert_eq!(without_credentials(text), "https://a.example/simple http://b.example,direct|c.example:3128");
    }

    #[test]
    fn npm_keeps_its_registries_and_loses_its_tokens() {
        let text = "@shop:registry=https://a.example/\n//a.example/:_authToken=secret\n_password=secret\nregistry = https://u:secret@b.example/\n";
        assert_eq!(ini_settings(text, &NPM_KEYS), "@shop:registry=https://a.example/\nregistry = https://b.example/\n");
    }

    #[test]
    fn cargo_keeps_its_sources_and_loses_its_tokens() {
        let text = "[source.crates-io]\nreplace-with = 'm'\n[registries.m]\nindex = 'sparse+https://a.example/'\ntoken = 'secret'\n[build]\njobs = 2";
        let kept = cargo_settings(text.parse().unwrap()).to_string();
        assert_eq!(
            kept,
            "[registries.m]\nindex = \"sparse+https://a.example/\"\n\n[source.crates-io]\nreplace-with = \"m\"\n"
        );
    }
}
