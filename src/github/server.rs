//! The addresses of one server, and what lies on it. They are the operator's settings, and never
//! come from a packet.

use std::fmt;

use url::Url;

use crate::support::error::{ErrorKind, Result};
use crate::support::remote;

#[derive(Clone, Debug)]
pub(crate) struct Server {
    pub(super) api: Url,
    pub(super) graphql: Url,
    web: Url,
}

/// `OWNER/NAME`, safe to put in a path.
#[derive(Clone, Debug)]
pub(crate) struct Repo(String);

/// A pull request or an issue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Thread {
    pub(crate) repo: Repo,
    pub(crate) kind: ThreadKind,
    pub(crate) number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadKind {
    PullRequest,
    Issue,
}

impl Server {
    /// An address that is not given follows from the others.
    pub(super) fn new(api: Option<&str>, web: Option<&str>, graphql: Option<&str>) -> Result<Self> {
        let given = |name, text: Option<&str>| text.map(|text| parse(name, text)).transpose();
        let (api, web) = match (given("GITHUB_API_URL", api)?, given("GITHUB_SERVER_URL", web)?) {
            (Some(api), web) => (api.clone(), web.map_or_else(|| parse("GITHUB_API_URL", &web_of(&api)), Ok)?),
            (None, web) => {
                let web = web.map_or_else(|| parse("GITHUB_SERVER_URL", "https://github.com"), Ok)?;
                (parse("GITHUB_SERVER_URL", &api_of(&web))?, web)
            }
        };
        let beside_the_api = format!("{}/graphql", trimmed(&api).trim_end_matches("/v3"));
        Ok(Self { graphql: parse("GITHUB_GRAPHQL_URL", graphql.unwrap_or(&beside_the_api))?, api, web })
    }

    pub(super) fn route(&self, route: &str) -> Url {
        Url::parse(&format!("{}{route}", trimmed(&self.api))).expect("a route is made of checked parts")
    }

    pub(crate) fn web(&self) -> &str {
        trimmed(&self.web)
    }

    pub(crate) fn clone_url(&self, repo: &Repo) -> String {
        format!("{}/{repo}.git", self.web())
    }

    /// The pull request or issue at a web address on this server.
    pub(crate) fn thread(&self, address: &str) -> Option<Thread> {
        let (server, path) = address.split_at_checked(self.web().len())?;
        let mut parts = path.strip_prefix('/').filter(|_| server.eq_ignore_ascii_case(self.web()))?.rsplitn(3, '/');
        let digits = parts.next()?;
        let kind = match parts.next()? {
            // Gitea spells it `pulls`.
            "pull" | "pulls" => ThreadKind::PullRequest,
            "issues" => ThreadKind::Issue,
            _ => return None,
        };
        Some(Thread { repo: Repo::parse(parts.next()?)?, kind, number: Thread::number(digits)? })
    }

    /// The repository on this server that a target's locator or a git remote names.
    pub(crate) fn repo(&self, locator: &str) -> Option<Repo> {
        let address = Url::parse(&remote::web_address(locator)?).ok()?;
        // An SSH address does not say on which port the web server listens.
        let same_port = address.port().is_none_or(|port| self.web.port() == Some(port));
        let path = address.path().strip_prefix(self.web.path().trim_end_matches('/'))?.strip_prefix('/')?;
        Repo::parse(path).filter(|_| same_port && address.host() == self.web.host())
    }
}

impl Thread {
    /// A number as GitHub writes it, with no sign and no leading zero.
    pub(crate) fn number(digits: &str) -> Option<u64> {
        digits.parse().ok().filter(|_| digits.starts_with(|first| matches!(first, '1'..='9')))
    }
}

impl Repo {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        };
        text.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name)).map(|_| Self(text.to_owned()))
    }

    pub(super) fn owner_and_name(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }
}

impl PartialEq for Repo {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for Repo {}

impl fmt::Display for Repo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

fn parse(name: &str, text: &str) -> Result<Url> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.ok_or_else(|| {
        ErrorKind::Input.because(format!("{name} is not a plain http(s) address"), "Correct it, or unset it")
    })
}

fn trimmed(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

fn web_of(api: &Url) -> String {
    match trimmed(api).rsplit_once("/api/v") {
        Some((web, _version)) => web.to_owned(),
        None => trimmed(api).replacen("://api.", "://", 1),
    }
}

fn api_of(web: &Url) -> String {
    match web.host_str() {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => format!("https://api.{host}"),
        _ => format!("{}/api/v3", trimmed(web)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_address_gives_the_others() {
        for [web, api, graphql] in [
            ["https://github.com", "https://api.github.com", "https://api.github.com/graphql"],
            ["https://shop.ghe.com", "https://api.shop.ghe.com", "https://api.shop.ghe.com/graphql"],
            ["https://git.example.test", "https://git.example.test/api/v3", "https://git.example.test/api/graphql"],
        ] {
            for server in [Server::new(Some(api), None, None), Server::new(None, Some(web), None)].map(Result::unwrap) {
                assert_eq!([server.web(), trimmed(&server.api), server.graphql.as_str()], [web, api, graphql]);
            }
        }
    }

    #[test]
    fn only_exact_addresses_on_this_server_are_read() {
        let server = Server::new(None, None, None).unwrap();
        let repo = Repo::parse("shop/basket").unwrap();
        let pull = Thread { repo: repo.clone(), kind: ThreadKind::PullRequest, number: 7 };
        assert_eq!(server.thread("https://github.com/Shop/Basket/pull/7"), Some(pull));
        for path in [
            "/a/b/pull/07",
            "/a/b/pull/+7",
            "/a/b/pull/7/files",
            "/a/../pull/7",
            "/a/b/c/pull/7",
            ".example.test/a/b/pull/7",
        ] {
            assert_eq!(server.thread(&format!("https://github.com{path}")), None, "{path}");
        }
        assert_eq!(server.repo("git@github.com:SHOP/basket.git"), Some(repo));
        assert_eq!(server.repo("https://git.example.test/shop/basket"), None);
    }
}
