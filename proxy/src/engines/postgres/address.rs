//! A source's URL, read as libpq reads it. An unknown option is an error.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::engines::shared::url::{self, DEFAULT_CONNECT_TIMEOUT, decode};
use crate::net::{Host, Tls, choose, is_tuning_option};

const DEFAULT_PORT: u16 = 5432;

/// Options that tell other clients what dq does anyway: it always uses UTF-8, works behind a pooler,
/// and keeps no prepared statements.
#[rustfmt::skip]
const IGNORED_OPTIONS: &[&str] = &[
    "client_encoding", "charset", "pgbouncer", "supa", "pool_mode", "statement_cache_size",
    "prepareThreshold", "fallback_application_name", "sslcompression", "sslsni", "workaround",
];

/// Other clients' options that dq cannot ignore, with what to write instead.
#[rustfmt::skip]
const OTHER_SPELLINGS: &[(&[&str], &str)] = &[
    (&["ssl", "tls", "requiressl", "sslaccept", "sslMode", "ssl-mode", "ssl_mode", "sslfactory"],
        "`sslmode=verify-full`, or another `sslmode`"),
    (&["sslca", "ssl-ca", "ssl_ca"], "`sslrootcert=FILE`"),
    (&["sslidentity", "sslpassword"], "`sslcert` and `sslkey`, with an unencrypted PEM key"),
    (&["hostaddr"], "`host`"),
    (&["database"], "`dbname`"),
    (&["ApplicationName"], "`application_name`"),
    (&["connectTimeout", "loginTimeout"], "`connect_timeout`"),
    (&["channelBinding"], "`channel_binding`"),
    (&["targetServerType"], "`target_session_attrs`"),
    (&["TimeZone", "timezone"], "`options=-cTimeZone%3DZONE`"),
    (&["statement_timeout", "socket_timeout", "socketTimeout"], "`timeout` in the role's limits"),
];

#[derive(Debug)]
pub struct Address {
    /// The hosts are tried in order.
    pub hosts: Vec<Host>,
    pub database: Option<String>,
    pub application_name: String,
    pub options: Option<String>,
    /// It replaces the role's own search path.
    pub search_path: Option<String>,
    /// The timeout applies to each host separately.
    pub connect_timeout: Duration,
    pub target_session: TargetSession,
    pub channel_binding: ChannelBinding,
    pub tls: Tls,
}

/// The kind of server that `target_session_attrs` asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TargetSession {
    Any,
    Primary,
    Standby,
    PreferStandby,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

impl Address {
    /// Files are relative to `folder`. A user in the URL is ignored: each role has its own.
    pub fn parse(url: &str, folder: &Path) -> anyhow::Result<Self> {
        let (_, rest) = url.split_once("://").context("the URL must start with `postgres://`")?;
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let hosts = authority.rsplit_once('@').map_or(authority, |(_, hosts)| hosts);
        let (mut names, mut ports) =
            hosts.split(',').map(split_port).collect::<anyhow::Result<(Vec<_>, Vec<_>)>>()?;
        let mut address = Self {
            hosts: Vec::new(),
            database: Some(decode(database)?).filter(|name| !name.is_empty()),
            application_name: "dq".into(),
            options: None,
            search_path: None,
            connect_timeout: DEFAULT_CONNECT_TIMEOUT,
            target_session: TargetSession::Any,
            channel_binding: ChannelBinding::Prefer,
            tls: Tls::default(),
        };
        url::for_each_option(options, |key, value| {
            match key {
                "host" => names = value.split(',').map(String::from).collect(),
                "port" => ports = value.split(',').map(String::from).collect(),
                _ => address.set(key, value, folder)?,
            }
            Ok(())
        })?;
        ensure!(
            ports.len() == 1 || ports.len() == names.len(),
            "give one port, or one for each host"
        );
        let hosts = names.into_iter().zip(ports.iter().cycle());
        address.hosts = hosts.map(|(name, port)| host(name, port)).collect::<Result<_, _>>()?;
        address.tls.check()?;
        Ok(address)
    }

    fn set(&mut self, key: &str, value: &str, folder: &Path) -> anyhow::Result<()> {
        match key {
            "user" => {}
            "dbname" => self.database = Some(value.into()),
            "application_name" => self.application_name = value.into(),
            "options" => self.options = Some(value.into()),
            "connect_timeout" => self.connect_timeout = url::connect_timeout(value)?,
            "channel_binding" => self.channel_binding = choose(value, ChannelBinding::NAMES)?,
            "target_session_attrs" => self.target_session = choose(value, TargetSession::NAMES)?,
            "search_path" | "currentSchema" | "schema" if value.is_empty() => {}
            "search_path" | "currentSchema" => self.search_path = Some(value.into()),
            // Prisma's option. It is the exact name of one schema.
            "schema" => self.search_path = Some(format!("\"{}\"", value.replace('"', "\"\""))),
            "gssencmode" => ensure!(value != "require", "dq has no GSSAPI; use `sslmode`"),
            _ if IGNORED_OPTIONS.contains(&key) || is_tuning_option(key) => {}
            _ => ensure!(self.tls.set(key, value, folder)?, unknown_option(key)),
        }
        Ok(())
    }
}

fn unknown_option(key: &str) -> String {
    match OTHER_SPELLINGS.iter().find(|(keys, _)| keys.contains(&key)) {
        Some((_, instead)) => format!("dq has no such option. Write {instead}"),
        None => format!(
            "dq has no such option. It knows host, port, dbname, application_name, options, \
             search_path, connect_timeout, channel_binding, target_session_attrs, {}",
            Tls::OPTIONS
        ),
    }
}

impl TargetSession {
    const NAMES: &[(&str, Self)] = &[
        ("any", Self::Any),
        ("primary", Self::Primary),
        ("read-write", Self::Primary),
        ("standby", Self::Standby),
        ("read-only", Self::Standby),
        ("prefer-standby", Self::PreferStandby),
    ];
}

impl ChannelBinding {
    const NAMES: &[(&str, Self)] =
        &[("disable", Self::Disable), ("prefer", Self::Prefer), ("require", Self::Require)];
}

fn host(name: String, port: &str) -> anyhow::Result<Host> {
    ensure!(!name.is_empty(), "the URL names no host; for a socket, add `?host=/its/folder`");
    let port = match port {
        "" => DEFAULT_PORT,
        port => port.parse().ok().context("the URL's port is not a number up to 65535")?,
    };
    Ok(if name.starts_with('/') {
        Host::Socket(Path::new(&name).join(format!(".s.PGSQL.{port}")))
    } else {
        Host::Tcp(name, port)
    })
}

fn split_port(host: &str) -> anyhow::Result<(String, String)> {
    let (name, port) = match host.strip_prefix('[').and_then(|host| host.split_once(']')) {
        Some((ipv6, rest)) => (ipv6, rest.strip_prefix(':').unwrap_or(rest)),
        None => host.split_once(':').unwrap_or((host, "")),
    };
    Ok((decode(name)?, port.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> anyhow::Result<Address> {
        Address::parse(url, Path::new("/etc/dq"))
    }

    #[test]
    fn hosts_are_read_in_each_of_libpqs_forms() {
        for (url, expected) in [
            ("postgres://db/shop", "db:5432"),
            ("postgresql://me@a:1,[::1]:2,b/shop", "a:1 [::1]:2 b:5432"),
            ("postgres:///shop?host=a,b&port=7", "a:7 b:7"),
            ("postgres:///shop?host=/run/pg", "/run/pg/.s.PGSQL.5432"),
            ("postgres://%2Frun%2Fpg:6/shop", "/run/pg/.s.PGSQL.6"),
        ] {
            let address = parse(url).unwrap();
            let hosts: Vec<_> = address.hosts.iter().map(Host::to_string).collect();
            assert_eq!(hosts.join(" "), expected);
            assert_eq!(address.database.as_deref(), Some("shop"));
        }
    }

    #[test]
    fn a_mistake_in_the_url_is_named() {
        for (url, cause) in [
            ("postgres:///shop", "names no host"),
            ("postgres://db:x/shop", "port"),
            ("postgres://db/shop?sslmod=require", "`sslmod`: dq has no such option"),
            ("postgres://db/shop?ssl=true", "Write `sslmode=verify-full`"),
            ("postgres://db/shop?gssencmode=require", "no GSSAPI"),
            ("postgres://db/shop?sslmode=verify_full", "verify-ca, verify-full"),
            ("postgres://db/shop?sslmode=verify-ca", "needs `sslrootcert`"),
            ("postgres://db/shop?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://db/shop?sslrootcert=ca.pem", "/etc/dq/ca.pem"),
            ("postgres://db/shop?sslcert=me.pem", "`sslkey`"),
        ] {
            let error = format!("{:#}", parse(url).unwrap_err());
            assert!(error.contains(cause), "{url}: {error}");
        }
    }
}
