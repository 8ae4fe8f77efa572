//! Parses a source's URL.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use dq_api::TableName;
use url::Url;

use super::guard::quote_name;
use crate::engines::shared::url::{
    DEFAULT_CONNECT_TIMEOUT, connect_timeout, decode, for_each_option,
};
use crate::net::{Host, SslMode, Tls};

const FORM: &str = "write the URL as trino://HOST:PORT/CATALOG/SCHEMA";
const HTTPS_PORT: u16 = 443;
const HTTP_PORT: u16 = 8080;

#[derive(Debug)]
pub struct Address {
    pub host: Host,
    pub home: Home,
    pub connect_timeout: Duration,
    pub tls: Tls,
}

/// The catalog and schema of a name that leaves them out. Both are in lower case.
#[derive(Debug, Clone, Default)]
pub struct Home {
    pub catalog: Option<String>,
    pub schema: Option<String>,
}

impl Address {
    /// Paths are relative to `folder`. A user in the URL is ignored, because each role logs in as
    /// its own.
    pub fn parse(url: &str, folder: &Path) -> anyhow::Result<Self> {
        let url = Url::parse(url).context(FORM)?;
        let (mut tls, mut timeout) = (Tls::default(), DEFAULT_CONNECT_TIMEOUT);
        for_each_option(url.query().unwrap_or_default(), |key, value| {
            if key == "connect_timeout" {
                timeout = connect_timeout(value)?;
            } else if !tls.set(key, value, folder)? {
                bail!("dq has no such option. It knows connect_timeout, {}", Tls::OPTIONS);
            }
            Ok(())
        })?;
        let mode = *tls.mode.get_or_insert(SslMode::VerifyFull);
        ensure!(
            !matches!(mode, SslMode::Allow | SslMode::Prefer),
            "a Trino port speaks either HTTPS or HTTP: leave `sslmode` out, or set it to `disable`"
        );
        tls.check()?;
        let name = url.host_str().filter(|it| !it.is_empty() && !it.contains(',')).context(FORM)?;
        let port =
            url.port().unwrap_or(if mode == SslMode::Disable { HTTP_PORT } else { HTTPS_PORT });
        let host = Host::Tcp(name.trim_matches(['[', ']']).into(), port);
        Ok(Self { host, home: Home::parse(url.path())?, connect_timeout: timeout, tls })
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.mode() != SslMode::Disable
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", if self.is_encrypted() { "https" } else { "http" }, self.host)
    }
}

impl Home {
    fn parse(path: &str) -> anyhow::Result<Self> {
        let mut parts = path.split_terminator('/').skip(1).map(|part| {
            let name = decode(part)?.to_lowercase();
            // They travel in headers, which Trino reads as Latin-1 and trims.
            let is_plain = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
            ensure!(is_plain, "the URL's catalog and schema must be ASCII, without spaces");
            Ok(name)
        });
        let (catalog, schema) = (parts.next().transpose()?, parts.next().transpose()?);
        ensure!(parts.next().is_none(), FORM);
        Ok(Self { catalog, schema })
    }

    /// The table that `name` means in a query.
    pub fn complete(&self, name: &TableName) -> TableName {
        TableName {
            catalog: name.catalog.clone().or_else(|| self.catalog.clone()),
            schema: name.schema.clone().or_else(|| self.schema.clone()),
            name: name.name.clone(),
        }
    }

    /// The shortest spelling of a table's full name.
    pub fn spell(&self, table: &TableName) -> String {
        let skipped = match (table.catalog == self.catalog, table.schema == self.schema) {
            (false, _) => 0,
            (true, same_schema) => 1 + usize::from(same_schema),
        };
        Vec::from_iter(table.parts().skip(skipped).map(quote_name)).join(".")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_or_its_mistake_is_named() {
        for (url, expected) in [
            (
                "trino://me@db/Lake/Sales/",
                r#"https://db:443 Some("lake") Some("sales") VerifyFull"#,
            ),
            ("trino://[::1]:7/?sslmode=require", "https://[::1]:7 None None Require"),
            ("trino://db/my%2Dlake?sslmode=disable", r#"http://db:8080 Some("my-lake") None"#),
            ("trino:///lake", FORM),
            ("trino://db/lake/sales/orders", FORM),
            ("trino://db/lake/é", "must be ASCII"),
            ("trino://db//sales", "must be ASCII"),
            ("trino://db?sslmode=prefer", "either HTTPS or HTTP"),
            ("trino://db?SSL=true", "`SSL`: dq has no such option"),
            ("trino://db?sslrootcert=ca.pem", "cannot read /etc/dq/ca.pem"),
        ] {
            let read = match Address::parse(url, Path::new("/etc/dq")) {
                Ok(it) => {
                    let Home { catalog, schema } = &it.home;
                    format!("{} {catalog:?} {schema:?} {:?}", it.origin(), it.tls.mode())
                }
                Err(error) => format!("{error:#}"),
            };
            assert!(read.contains(expected), "{url}: {read}");
        }
    }
}
