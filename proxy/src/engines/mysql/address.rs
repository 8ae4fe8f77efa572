//! A source's URL. An option that dq would ignore is an error.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::engines::net::{Host, SslMode, Tls};

const DEFAULT_PORT: u16 = 3306;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Address {
    pub host: Host,
    pub database: Option<String>,
    pub connect_timeout: Duration,
    pub tls: Tls,
}

impl Address {
    /// Files are relative to `folder`. A user in the URL counts for nothing: each role has its own.
    pub fn parse(url: &str, folder: &Path) -> anyhow::Result<Self> {
        let url = Url::parse(url).context("write the URL as mysql://HOST:PORT/DATABASE")?;
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let mut address = Self {
            host: Host::Tcp(name.into(), url.port().unwrap_or(DEFAULT_PORT)),
            database: Some(decode(url.path().trim_start_matches('/'))?).filter(|it| !it.is_empty()),
            connect_timeout: DEFAULT_CONNECT_TIMEOUT,
            tls: Tls::default(),
        };
        for option in url.query().unwrap_or_default().split('&').filter(|it| !it.is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            address
                .set(key, &decode(value)?, folder)
                .with_context(|| format!("the URL's `{key}`"))?;
        }
        if matches!(&address.host, Host::Tcp(name, _) if name.is_empty() || name.contains(',')) {
            bail!("the URL must name one host; for a socket, add `?socket=/its/path`");
        }
        address.tls.check()?;
        Ok(address)
    }

    /// Takes both the names that PostgreSQL sources use and those of MySQL's own client.
    fn set(&mut self, key: &str, value: &str, folder: &Path) -> anyhow::Result<()> {
        match key.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "socket" => self.host = Host::Socket(folder.join(value)),
            "connecttimeout" => {
                let seconds = value.parse().ok().filter(|seconds| (1..=600).contains(seconds));
                self.connect_timeout =
                    Duration::from_secs(seconds.context("give 1 to 600 seconds")?);
            }
            "sslmode" => self.tls.mode = Some(ssl_mode(value)?),
            "sslrootcert" | "sslca" if value == "system" => self.tls.system_roots = true,
            "sslrootcert" | "sslca" => self.tls.root_file = Some(folder.join(value)),
            "sslcert" => self.tls.certificate_file = Some(folder.join(value)),
            "sslkey" => self.tls.key_file = Some(folder.join(value)),
            _ => bail!(
                "dq has no such option. It knows socket, connect_timeout, sslmode, sslrootcert, \
                 sslcert and sslkey"
            ),
        }
        Ok(())
    }
}

fn ssl_mode(value: &str) -> anyhow::Result<SslMode> {
    Ok(match value.to_ascii_lowercase().replace('_', "-").as_str() {
        "disable" | "disabled" => SslMode::Disable,
        "prefer" | "preferred" => SslMode::Prefer,
        "require" | "required" => SslMode::Require,
        "verify-ca" => SslMode::VerifyCa,
        "verify-full" | "verify-identity" => SslMode::VerifyFull,
        _ => bail!("`{value}` is not one of disable, prefer, require, verify-ca, verify-full"),
    })
}

fn decode(part: &str) -> anyhow::Result<String> {
    let text = percent_decode_str(part).decode_utf8().ok().filter(|text| !text.contains('\0'));
    Ok(text.context("the URL has a bad % escape")?.into())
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
            ("mysql://db/shop?charset=gbk", "`charset`: dq has no such option"),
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
