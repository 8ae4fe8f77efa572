//! Cookies of any length: a long value is spread over `NAME.0`, `NAME.1` and so on.

use std::time::Duration;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};

use crate::config::Config;

/// Browsers drop a cookie whose name and value are over 4,096 bytes.
const PART_BYTES: usize = 3800;

/// The name prefix and the attributes that all of the console's cookies get.
pub struct CookieSettings {
    /// With the prefix `__Host-`, no other host of the domain can set the cookie. That prefix
    /// requires the path `/`.
    prefix: &'static str,
    attributes: &'static str,
}

/// The cookies of one request, and the changes to them that go into its response.
pub struct Cookies<'a> {
    settings: &'a CookieSettings,
    sent: Vec<(&'a str, &'a str)>,
    changes: HeaderMap,
}

impl CookieSettings {
    /// `SameSite` is `Lax`, because a `Strict` cookie would be sent neither with the provider's
    /// redirect nor when someone follows a shared link.
    pub fn new(config: &Config) -> Self {
        if config.public_url.as_ref().map_or(config.tls.is_some(), |url| url.scheme() == "https") {
            Self { prefix: "__Host-dq-", attributes: "HttpOnly; SameSite=Lax; Secure; Path=/" }
        } else {
            // A cookie with no `Path` applies to the folder of the page that set it, which is the
            // console.
            Self { prefix: "dq-", attributes: "HttpOnly; SameSite=Lax" }
        }
    }

    pub fn read<'a>(&'a self, request: &'a HeaderMap) -> Cookies<'a> {
        // The header is split as bytes, because another program's cookie on this host may not be
        // UTF-8.
        let lines = request.get_all(COOKIE).iter();
        let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let ours = pairs.filter_map(|pair| {
            str::from_utf8(pair).ok()?.trim().strip_prefix(self.prefix)?.split_once('=')
        });
        Cookies { settings: self, sent: ours.collect(), changes: HeaderMap::new() }
    }
}

impl Cookies<'_> {
    pub fn get(&self, name: &str) -> String {
        let part = |number| {
            let wanted = format!("{name}.{number}");
            self.sent.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value)
        };
        (0..).map_while(part).collect()
    }

    /// Counts the request's cookies whose names begin with `start`.
    pub fn count(&self, start: &str) -> usize {
        self.sent.iter().filter(|(name, _)| name.starts_with(start)).count()
    }

    /// Without a `lifetime`, the cookie lasts until the browser is closed.
    pub fn set(&mut self, name: &str, value: &str, lifetime: Option<Duration>) {
        self.remove(name);
        for (number, part) in value.as_bytes().chunks(PART_BYTES).enumerate() {
            self.write(&format!("{name}.{number}"), &String::from_utf8_lossy(part), lifetime);
        }
    }

    /// Removes the cookies whose names begin with `start`.
    pub fn remove(&mut self, start: &str) {
        for (name, _) in self.sent.clone().into_iter().filter(|(name, _)| name.starts_with(start)) {
            self.write(name, "", Some(Duration::ZERO));
        }
    }

    pub fn into_headers(self) -> HeaderMap {
        self.changes
    }

    fn write(&mut self, name: &str, value: &str, lifetime: Option<Duration>) {
        let CookieSettings { prefix, attributes } = self.settings;
        let age = lifetime.map(|it| format!("; Max-Age={}", it.as_secs())).unwrap_or_default();
        let line = format!("{prefix}{name}={value}; {attributes}{age}");
        if let Ok(line) = HeaderValue::try_from(line) {
            self.changes.append(SET_COOKIE, line);
        }
    }
}
