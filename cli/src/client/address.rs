//! Where the proxy or a relay listens.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use dq_api::{Error, ErrorCode};
use url::Url;

/// The address of a proxy or a relay. It is displayed without the URL's path, because a relay keeps
/// its secret key there.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(Endpoint);

#[derive(Clone, PartialEq, Eq)]
enum Endpoint {
    Web(Url),
    Socket(PathBuf),
}

impl Address {
    /// Reads the address from `DQ_URL`, if that is set.
    pub fn from_env() -> Result<Option<Self>, Error> {
        super::env_var("DQ_URL").map(|text| text.parse()).transpose()
    }

    /// The whole address, as `DQ_URL` would hold it. It may hold a key, so never put it in an error
    /// or a log.
    pub fn expose(&self) -> String {
        match &self.0 {
            Endpoint::Web(url) => url.as_str().trim_end_matches('/').to_owned(),
            Endpoint::Socket(_) => self.to_string(),
        }
    }

    pub fn url(&self) -> Option<&Url> {
        match &self.0 {
            Endpoint::Web(url) => Some(url),
            Endpoint::Socket(_) => None,
        }
    }

    pub fn socket(&self) -> Option<&Path> {
        match &self.0 {
            Endpoint::Web(_) => None,
            Endpoint::Socket(path) => Some(path),
        }
    }

    pub(super) fn join(&self, route: &str) -> String {
        let base = self.url().map_or("http://localhost", Url::as_str);
        format!("{}{route}", base.trim_end_matches('/'))
    }
}

impl FromStr for Address {
    type Err = Error;

    /// An error never repeats the text, which may hold a key or a password.
    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| {
            ErrorCode::BadRequest
                .because(format!("dq's address (DQ_URL) {why}"))
                .with_hint("write https://HOST[:PORT][/PATH], http://… or unix:PATH")
        };
        if let Some(path) = text.strip_prefix("unix:") {
            return match path.strip_prefix("//").unwrap_or(path) {
                "" => Err(refuse("names no socket")),
                path => Ok(Self(Endpoint::Socket(path.into()))),
            };
        }
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(refuse("does not start with https://, http:// or unix:"));
        }
        let url = Url::parse(text).map_err(|error| refuse(&format!("is not a URL: {error}")))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(refuse("cannot hold a user or a password"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("cannot hold `?` or `#`"));
        }
        Ok(Self(Endpoint::Web(url)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Endpoint::Web(url) => {
                let path = if url.path() == "/" { "" } else { "/…" };
                write!(f, "{}{path}", url.origin().ascii_serialization())
            }
            Endpoint::Socket(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_prefixes_routes_and_is_never_shown() {
        for text in ["http://127.0.0.1:8471/key", "http://127.0.0.1:8471/key/"] {
            let address: Address = text.parse().unwrap();
            assert_eq!(address.join("/v1/query"), "http://127.0.0.1:8471/key/v1/query");
            assert_eq!(format!("{address:?}"), "http://127.0.0.1:8471/…");
        }
    }

    #[test]
    fn a_socket_is_named_with_or_without_slashes() {
        for text in ["unix:/run/dq.sock", "unix:///run/dq.sock"] {
            assert_eq!(text.parse::<Address>().unwrap().socket(), Some(Path::new("/run/dq.sock")));
        }
    }

    #[test]
    fn a_refused_address_is_not_repeated() {
        for text in ["host/secret", "postgres://a:secret@b", "http://a:secret@b", "http://b?secret"]
        {
            let error = text.parse::<Address>().unwrap_err();
            assert!(!error.message.contains("secret"), "{error}");
        }
    }
}
