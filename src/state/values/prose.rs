//! Text on its way into a certificate: free of secrets, and within the format's limits.

use std::borrow::Cow;

use url::Url;

use super::json::Json;
use crate::contract::Text;
pub(crate) use crate::support::secrets::redact;
use crate::support::secrets::{REDACTED, is_secret_name};
use crate::support::text::shorten;

/// Returns a column's or an argument's value as output may show it. A secret is known by its name, at any depth.
pub(crate) fn shown<'a>(name: &str, value: &'a Json) -> Cow<'a, Json> {
    match value {
        Json::Null | Json::Bool(_) => Cow::Borrowed(value),
        _ if is_secret_name(name) => Cow::Owned(REDACTED.into()),
        Json::Array(items) => Cow::Owned(Json::Array(items.iter().map(|item| shown("", item).into_owned()).collect())),
        Json::Object(members) => {
            let members = members.iter().map(|(name, member)| (name.clone(), shown(name, member).into_owned()));
            Cow::Owned(Json::Object(members.collect()))
        }
        Json::Number(_) | Json::String(_) | Json::InvalidString(_) => Cow::Borrowed(value),
    }
}

/// Redacts and shortens a text. It is redacted first, so that a cut cannot leave half of a secret behind.
pub(crate) fn sanitize(text: &str, limit: usize) -> String {
    match redact(text) {
        text if text.is_empty() => "(none)".into(),
        text if text.len() <= limit => text.into_owned(),
        text => shorten(&text, limit - 1).into(),
    }
}

pub(crate) fn sanitized_text(text: &str, limit: usize) -> Text {
    Text::known(sanitize(text, limit))
}

/// Returns an address without its user, password or secret query values.
pub(crate) fn address(text: &str) -> String {
    const SECRET_NAMES: [&str; 7] = ["key", "token", "secret", "sig", "pass", "cred", "auth"];
    let Ok(mut url) = Url::parse(text) else {
        return if text.contains(['@', '?']) { "(not a URL)".into() } else { text.into() };
    };
    let is_secret = |name: &str| SECRET_NAMES.iter().any(|word| name.to_lowercase().contains(word));
    if !url.authority().contains('@') && !url.query_pairs().any(|(name, _)| is_secret(&name)) {
        return text.into();
    }
    let _ = url.set_username("");
    let _ = url.set_password(None);
    let hide = |pair: &str| match url::form_urlencoded::parse(pair.as_bytes()).next() {
        Some((name, _)) if is_secret(&name) => format!("{name}=***"),
        _ => pair.to_owned(),
    };
    let query = url.query().map(|query| query.split('&').map(hide).collect::<Vec<_>>().join("&"));
    url.set_query(query.as_deref());
    url.into()
}
