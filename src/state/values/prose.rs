//! Text on its way into a certificate: free of secrets, and within the format's limits.

use url::Url;

use crate::contract::Text;
pub(crate) use crate::support::secrets::redact;
use crate::support::text::shorten;

/// Redacted first, so that a cut cannot leave half of a secret behind.
pub(crate) fn fit(text: &str, limit: usize) -> String {
    match redact(text) {
        text if text.is_empty() => "(none)".into(),
        text if text.len() <= limit => text.into(),
        text => shorten(&text, limit - 1).into(),
    }
}

pub(crate) fn fitted(text: &str, limit: usize) -> Text {
    Text::known(fit(text, limit))
}

/// An address without its user, password or secret query values.
pub(crate) fn address(text: &str) -> String {
    const SECRET_NAMES: [&str; 7] = ["key", "token", "secret", "sig", "pass", "cred", "auth"];
    let Ok(mut url) = Url::parse(text) else {
        return if text.contains(['@', '?']) { "(not a URL)".into() } else { text.into() };
    };
    let is_secret = |name: &str| SECRET_NAMES.iter().any(|word| name.to_lowercase().contains(word));
    if !url.authority().contains('@') && !url.query_pairs().any(|(name, _)| is_secret(&name)) {
        return text.into();
    }
    let _ = (url.set_username(""), url.set_password(None));
    let hide = |pair: &str| match url::form_urlencoded::parse(pair.as_bytes()).next() {
        Some((name, _)) if is_secret(&name) => format!("{name}=***"),
        _ => pair.to_owned(),
    };
    let query = url.query().map(|query| query.split('&').map(hide).collect::<Vec<_>>().join("&"));
    url.set_query(query.as_deref());
    url.into()
}
