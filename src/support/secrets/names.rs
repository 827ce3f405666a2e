//! Recognises a secret by the name under which it is stored.

/// Whether a variable, column or argument of this name holds a secret, in any case style.
pub(crate) fn is_secret_name(variable: &str) -> bool {
    const ENDINGS: [&str; 12] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "passwordhash",
        "passworddigest",
        "apikey",
        "accesskey",
        "privatekey",
        "secretkey",
        "signingkey",
    ];
    let backwards = || variable.bytes().rev().map(|byte| byte.to_ascii_lowercase());
    let letters = || backwards().filter(|byte| !b"_-".contains(byte));
    ENDINGS.iter().any(|ending| letters().take(ending.len()).eq(ending.bytes().rev()))
        || ["_pwd", "_pass"].iter().any(|ending| backwards().take(ending.len()).eq(ending.bytes().rev()))
}
