//! The URL of a store on PostgreSQL. Its driver passes over what it does not know, and checks less
//! than libpq in some modes, so whatever it would not honour is refused here.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

const PLAIN_OPTIONS: [&str; 7] =
    ["host", "port", "dbname", "user", "application_name", "options", "sslmode"];
const FILE_OPTIONS: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];

type Options = BTreeMap<String, String>;

/// Files are relative to `folder`.
pub fn for_driver(written: &str, folder: &Path) -> anyhow::Result<Url> {
    let (mut url, mut options) = parse(written)?;
    ensure!(
        url.has_host() || options.contains_key("host"),
        "the URL names no host; for a socket, add `?host=/its/folder`"
    );
    check_tls(&mut options)?;
    for (key, value) in &mut options {
        if FILE_OPTIONS.contains(&key.as_str()) {
            let file = folder.join(&value);
            check_pem(&file).with_context(|| format!("`{key}`: cannot use {}", file.display()))?;
            *value = file.to_str().context("a path is not UTF-8")?.to_owned();
        } else if !PLAIN_OPTIONS.contains(&key.as_str()) {
            let known = [PLAIN_OPTIONS.join(", "), FILE_OPTIONS.join(", ")].join(", ");
            bail!("the store's URL has no option `{key}`. It knows {known}");
        }
    }
    options.entry("application_name".into()).or_insert_with(|| "dq store".into());
    url.query_pairs_mut().clear().extend_pairs(options);
    Ok(url)
}

/// As far as the URLs show. The engine also refuses a database in which it finds a store.
pub fn name_one_database(first: &str, second: &str) -> bool {
    let place = |written| {
        let (url, mut options) = parse(written).ok()?;
        let host = options.remove("host").or(url.host_str().map(str::to_lowercase))?;
        let port = options.remove("port").unwrap_or(url.port().unwrap_or(5432).to_string());
        let path = percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
        let database = options.remove("dbname").unwrap_or(path.into());
        (!database.is_empty()).then_some((host, port, database))
    };
    place(first).is_some_and(|first| Some(first) == place(second))
}

fn parse(written: &str) -> anyhow::Result<(Url, Options)> {
    // As for libpq, a plus sign is not a space, and a user may come without a host.
    let written = written.replace('+', "%2B");
    let (address, query) = written.split_once('?').unwrap_or((&written, ""));
    let address = match query.split('&').any(|option| option.starts_with("host=")) {
        true => address.replacen("@/", "@localhost/", 1),
        false => address.to_owned(),
    };
    let url = Url::parse(&format!("{address}?{query}")).context("the URL must name one server")?;
    let options: Options = url.query_pairs().into_owned().collect();
    let hosts = url.host_str().into_iter().chain(options.get("host").map(String::as_str));
    ensure!(hosts.into_iter().all(|host| !host.contains(',')), "the URL must name one server");
    Ok((url, options))
}

/// The driver finds nothing in a file that it cannot parse, and then blames the server.
fn check_pem(file: &Path) -> anyhow::Result<()> {
    let bytes = std::fs::read(file)?;
    let is_pem = bytes.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"-----BEGIN "));
    ensure!(is_pem, "it must be PEM, saved without a byte-order mark");
    Ok(())
}

fn check_tls(options: &mut Options) -> anyhow::Result<()> {
    let paired = options.contains_key("sslcert") == options.contains_key("sslkey");
    ensure!(paired, "give both `sslcert` and `sslkey`, or neither");
    let has_root = options.contains_key("sslrootcert");
    if has_root {
        options.entry("sslmode".into()).or_insert_with(|| "verify-full".into());
    }
    match options.get("sslmode").map(String::as_str) {
        None | Some("verify-full") => Ok(()),
        // The driver trusts the public CAs beside a private one, so only the name proves anything.
        Some(_) if has_root => bail!("for the store, `sslrootcert` needs `sslmode=verify-full`"),
        Some("disable" | "prefer" | "require") => Ok(()),
        Some(_) => bail!("the store's `sslmode` is disable, prefer, require or verify-full"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

    #[test]
    fn what_the_driver_would_pass_over_is_refused() {
        for (url, cause) in [
            ("postgres://db/dq?sslmod=verify-full", "no option `sslmod`"),
            ("postgres://db/dq?sslmode=verify-ca", "require or verify-full"),
            ("postgres://db/dq?sslmode=allow", "require or verify-full"),
            ("postgres://db/dq?sslmode=require&sslrootcert=ca.pem", "needs `sslmode=verify-full`"),
            ("postgres://db/dq?sslrootcert=Cargo.toml", "must be PEM"),
            ("postgres://db/dq?sslrootcert=missing.pem", "missing.pem"),
            ("postgres://db/dq?sslcert=Cargo.toml", "`sslkey`"),
            ("postgres://a:1,b:2/dq", "one server"),
            ("postgres://a,b/dq", "one server"),
            ("postgres:///dq", "names no host"),
        ] {
            let error = format!("{:#}", for_driver(url, Path::new(FOLDER)).unwrap_err());
            assert!(error.contains(cause), "{url}: {error}");
        }
    }

    #[test]
    fn a_database_is_known_under_other_spellings() {
        let store = "postgres://dq@db.internal/dq";
        for (source, same) in [
            ("postgresql://DB.internal:5432/dq?sslmode=require", true),
            ("postgres:///?host=db.internal&dbname=dq", true),
            ("postgres://db.internal/d%71", true),
            ("postgres://db.internal/shop", false),
            ("postgres://db.internal:5433/dq", false),
        ] {
            assert_eq!(name_one_database(store, source), same, "{source}");
        }
    }
}
