//! A source's URL, read as libpq reads it. An option that dq would ignore is an error.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use crate::engines::net::{Host, SslMode, Tls};

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Address {
    /// Tried in order.
    pub hosts: Vec<Host>,
    pub database: Option<String>,
    pub application_name: String,
    pub options: Option<String>,
    /// For each host.
    pub connect_timeout: Duration,
    pub wanted: Wanted,
    pub channel_binding: ChannelBinding,
    pub tls: Tls,
}

/// `target_session_attrs`
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wanted {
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
    /// Files are relative to `folder`. A user in the URL counts for nothing: each role has its own.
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
            connect_timeout: DEFAULT_CONNECT_TIMEOUT,
            wanted: Wanted::Any,
            channel_binding: ChannelBinding::Prefer,
            tls: Tls::default(),
        };
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            let value = decode(value)?;
            match key {
                "host" => names = value.split(',').map(String::from).collect(),
                "port" => ports = value.split(',').map(String::from).collect(),
                _ => {
                    address.set(key, value, folder).with_context(|| format!("the URL's `{key}`"))?
                }
            }
        }
        ensure!(
            ports.len() == 1 || ports.len() == names.len(),
            "give one port, or one for each host"
        );
        let hosts = names.into_iter().zip(ports.iter().cycle());
        address.hosts = hosts.map(|(name, port)| host(name, port)).collect::<Result<_, _>>()?;
        address.tls.check()?;
        Ok(address)
    }

    fn set(&mut self, key: &str, value: String, folder: &Path) -> anyhow::Result<()> {
        match key {
            "user" => {}
            "dbname" => self.database = Some(value),
            "application_name" => self.application_name = value,
            "options" => self.options = Some(value),
            "connect_timeout" => {
                let seconds = value.parse().ok().filter(|seconds| (1..=600).contains(seconds));
                self.connect_timeout =
                    Duration::from_secs(seconds.context("give 1 to 600 seconds")?);
            }
            "sslrootcert" if value == "system" => self.tls.system_roots = true,
            "sslrootcert" => self.tls.root_file = Some(folder.join(value)),
            "sslcert" => self.tls.certificate_file = Some(folder.join(value)),
            "sslkey" => self.tls.key_file = Some(folder.join(value)),
            "sslmode" => self.tls.mode = Some(choose(&value, SslMode::NAMES)?),
            "channel_binding" => self.channel_binding = choose(&value, ChannelBinding::NAMES)?,
            "target_session_attrs" => self.wanted = choose(&value, Wanted::NAMES)?,
            _ => bail!(
                "dq has no such option. It knows host, port, dbname, application_name, options, \
                 connect_timeout, sslmode, sslrootcert, sslcert, sslkey, channel_binding and \
                 target_session_attrs"
            ),
        }
        Ok(())
    }
}

impl Wanted {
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

fn decode(part: &str) -> anyhow::Result<String> {
    let text = percent_encoding::percent_decode_str(part).decode_utf8().ok();
    Ok(text.filter(|text| !text.contains('\0')).context("the URL has a bad % escape")?.into())
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> anyhow::Result<T> {
    let chosen = choices.iter().find(|(name, _)| *name == value).map(|(_, choice)| *choice);
    chosen.with_context(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        format!("`{value}` is not one of {}", names.join(", "))
    })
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
