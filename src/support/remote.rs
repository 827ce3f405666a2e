//! One address for a repository, however it was cloned.

use url::Url;

/// `https://HOST/OWNER/REPO` for a network remote, with no credentials.
pub(crate) fn web_address(remote: &str) -> Option<String> {
    let url = match remote.split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(remote),
        // The form of scp, `git@host:owner/repo`. A slash before the colon makes it a local path.
        (host, path) if !host.contains('/') && !path.starts_with(':') => Url::parse(&format!("ssh://{host}/{path}")),
        _ => return None,
    };
    let url = url.ok().filter(|url| url.scheme() != "file")?;
    let host = url.host_str()?.to_ascii_lowercase();
    // The port of SSH says nothing about where the web server listens.
    let port = url.port().filter(|_| url.scheme().starts_with("http")).map(|port| format!(":{port}"));
    let path = url.path().trim_matches('/').trim_end_matches(".git");
    Some(format!("https://{host}{}/{path}", port.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_clone_gives_one_address() {
        for remote in [
            "https://git.example.test/shop/basket",
            "https://ci:secret@Git.Example.test:443/shop/basket.git/?token=secret",
            "git@git.example.test:shop/basket.git",
            "git.example.test:/shop/basket",
            "ssh://git@git.example.test:2222/shop/basket.git",
            "git://git.example.test/shop/basket",
        ] {
            assert_eq!(web_address(remote).unwrap(), "https://git.example.test/shop/basket", "{remote}");
        }
    }

    #[test]
    fn a_local_remote_has_none() {
        for remote in ["/srv/basket.git", "../basket", "./a:b", "file:///srv/basket", "ext::sh -c x"] {
            assert_eq!(web_address(remote), None, "{remote}");
        }
    }
}
