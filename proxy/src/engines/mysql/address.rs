//! Parses a source's URL. An option that is neither known nor harmless is an error.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use url::Url;

use crate::engines::shared::url::{
    DEFAULT_CONNECT_TIMEOUT, connect_timeout, decode, for_each_option,
};
use crate::net::{Host, Tls};

const DEFAULT_PORT: u16 = 3306;
/// Options that providers print for other drivers. They set how a driver pools connections or
/// converts values, and dq does neither in their way. The names are in lower case, without `_`.
#[rustfmt::skip]
const IGNORED_OPTIONS: &[&str] = &[
    "allownativepasswords", "allowpublickeyretrieval", "autoreconnect", "connectionlimit",
    "interpolateparams", "loc", "parsetime", "pooltimeout", "reconnect", "servertimezone",
    "useunicode", "zerodatetimebehavior",
];
/// Other drivers' switches for TLS. They differ in what they verify, so dq does not guess.
#[rustfmt::skip]
const OTHER_TLS_OPTIONS: &[&str] = &[
    "requiressl", "ssl", "sslaccept", "ssldisabled", "sslverifycert", "sslverifyidentity", "tls",
    "usessl", "verifyservercertificate",
];

#[derive(Debug)]
pub struct Address {
    pub host: Host,
    pub database: Option<String>,
    pub connect_timeout: Duration,
    pub tls: Tls,
}

impl Address {
    /// Paths are relative to `folder`. A user in the URL is ignored, because each role logs in as
    /// its own account.
    pub fn parse(url: &str, folder: &Path) -> anyhow::Result<Self> {
        let url = Url::parse(url).context("write the URL as mysql://HOST:PORT/DATABASE")?;
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let mut address = Self {
            host: Host::Tcp(name.into(), url.port().unwrap_or(DEFAULT_PORT)),
            database: Some(decode(url.path().trim_start_matches('/'))?).filter(|it| !it.is_empty()),
            connect_timeout: DEFAULT_CONNECT_TIMEOUT,
            tls: Tls::default(),
        };
        for_each_option(url.query().unwrap_or_default(), |key, value| {
            address.set(key, value, folder)
        })?;
        if matches!(&address.host, Host::Tcp(name, _) if name.is_empty() || name.contains(',')) {
            bail!("the URL must name one host; for a socket, add `?socket=/its/path`");
        }
        address.tls.check()?;
        Ok(address)
    }

    /// Accepts both dq's names for the options and those of MySQL's own client.
    fn set(&mut self, key: &str, value: &str, folder: &Path) -> anyhow::Result<()> {
        match key.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "socket" | "unixsocket" | "socketpath" => self.host = Host::Socket(folder.join(value)),
            "connecttimeout" => self.connect_timeout = connect_timeout(value)?,
            "sslmode" => drop(self.tls.set("sslmode", ssl_mode(value)?, folder)?),
            "charset" | "characterencoding" | "encoding" => ensure!(
                value.to_ascii_lowercase().replace('-', "").starts_with("utf8"),
                "dq always speaks utf8mb4, and the server converts each column: leave it out"
            ),
            key if IGNORED_OPTIONS.contains(&key) => {}
            key if OTHER_TLS_OPTIONS.contains(&key) => bail!(
                "write `sslmode=verify-full` instead, with `sslrootcert=FILE` for a private CA. \
                 `sslmode=require` does not verify the server, and `sslmode=disable` turns TLS off"
            ),
            key => ensure!(
                self.tls.set(if key == "sslca" { "sslrootcert" } else { key }, value, folder)?,
                "dq has no such option. It knows socket, connect_timeout, {}",
                Tls::OPTIONS
            ),
        }
        Ok(())
    }
}

/// Translates a TLS mode, in dq's spelling or MySQL's, to dq's spelling.
fn ssl_mode(value: &str) -> anyhow::Result<&'static str> {
    Ok(match value.to_ascii_lowercase().replace('_', "-").as_str() {
        "disable" | "disabled" => "disable",
        "prefer" | "preferred" => "prefer",
        "require" | "required" => "require",
        "verify-ca" => "verify-ca",
        "verify-full" | "verify-identity" => "verify-full",
        _ => bail!("`{value}` is not one of disable, prefer, require, verify-ca, verify-full"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_or_its_mistake_is_named() {
        for (url, expected) in [
            ("mysql://me@db/my%20shop", "db:3306 Some(\"my shop\") Prefer"),
            ("mariadb://[::1]:7?ssl-mode=VERIFY_IDENTITY", "[::1]:7 None VerifyFull"),
            (
                "mysql:///shop?socket=my.sock&sslmode=disable",
                "/etc/dq/my.sock Some(\"shop\") Disable",
            ),
            ("mysql:///shop", "must name one host"),
            ("mysql://a,b/shop", "must name one host"),
            ("mysql://db:x/shop", "invalid port"),
            ("mysql://db/shop?charset=utf8mb4&parseTime=True&reconnect=true", "db:3306"),
            ("mysql://db/shop?useUnicode=true&characterEncoding=UTF-8", "db:3306"),
            ("mysql:///?unix_socket=/my.sock", "/my.sock None"),
            ("mysql://db/shop?charset=gbk", "`charset`: dq always speaks utf8mb4"),
            ("mysql://db/shop?sslaccept=strict", "write `sslmode=verify-full`"),
            (r#"mysql://db/shop?ssl={"rejectUnauthorized":true}"#, "write `sslmode=verify-full`"),
            ("mysql://db/shop?multiStatements=true", "`multiStatements`: dq has no such option"),
            ("mysql://db/shop?sslmode=on", "verify-ca, verify-full"),
            ("mysql://db/shop?ssl-ca=ca.pem", "cannot read /etc/dq/ca.pem"),
        ] {
            let read = match Address::parse(url, Path::new("/etc/dq")) {
                Ok(it) => format!("{} {:?} {:?}", it.host, it.database, it.tls.mode()),
                Err(error) => format!("{error:#}"),
            };
            assert!(read.contains(expected), "{url}: {read}");
        }
    }
}
