//! The URL of a store on PostgreSQL. The store's driver ignores options that it does not know, and
//! checks less than libpq in some TLS modes. Whatever it would not honour is refused here.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::net::{SslMode, Tls, is_tuning_option};

const PLAIN_OPTIONS: [&str; 6] = ["host", "port", "dbname", "user", "application_name", "options"];

type Options = BTreeMap<String, String>;

/// Files are relative to `folder`.
pub fn for_driver(written: &str, folder: &Path) -> anyhow::Result<Url> {
    let (mut url, mut options) = parse(written)?;
    ensure!(
        url.has_host() || options.contains_key("host"),
        "the URL names no host; for a socket, add `?host=/its/folder`"
    );
    options.retain(|key, _| !is_tuning_option(key));
    let mut tls = Tls::default();
    for (key, value) in &options {
        ensure!(
            !["search_path", "schema", "currentSchema"].contains(&key.as_str()),
            "the store's URL has no option `{key}`. Write `options=-csearch_path%3DSCHEMA`"
        );
        if !tls.set(key, value, folder)? && !PLAIN_OPTIONS.contains(&key.as_str()) {
            let known = [PLAIN_OPTIONS.join(", "), Tls::OPTIONS.into()].join(", ");
            bail!("the store's URL has no option `{key}`. It knows {known}");
        }
    }
    set_tls(tls, &mut options)?;
    options.entry("application_name".into()).or_insert_with(|| "dq store".into());
    url.query_pairs_mut().clear().extend_pairs(options);
    Ok(url)
}

/// Whether both URLs name one database. The engine also refuses a database in which it finds a store.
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

/// Writes `tls` into `options` in the form in which the driver honours it.
fn set_tls(tls: Tls, options: &mut Options) -> anyhow::Result<()> {
    tls.ensure_key_pair()?;
    // The driver trusts the public CAs beside a private one, so only the host's name proves anything.
    let names_a_ca = options.remove("sslrootcert").is_some();
    match tls.mode {
        None if names_a_ca => drop(options.insert("sslmode".into(), "verify-full".into())),
        None | Some(SslMode::VerifyFull) => {}
        Some(_) if names_a_ca => bail!("for the store, `sslrootcert` needs `sslmode=verify-full`"),
        Some(SslMode::Disable | SslMode::Prefer | SslMode::Require) => {}
        Some(_) => bail!("the store's `sslmode` is disable, prefer, require or verify-full"),
    }
    let files = [
        ("sslrootcert", tls.root_file),
        ("sslcert", tls.certificate_file),
        ("sslkey", tls.key_file),
    ];
    for (key, file) in files.into_iter().filter_map(|(key, file)| Some((key, file?))) {
        check_pem(&file).with_context(|| format!("`{key}`: cannot use {}", file.display()))?;
        options.insert(key.into(), file.to_str().context("a path is not UTF-8")?.to_owned());
    }
    Ok(())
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
            ("postgres://db/dq?keepalives=1&schema=dq", "`options=-csearch_path"),
            ("postgres://db/dq?sslmode=prefer&sslrootcert=ca.pem", "needs `sslmode=verify-full`"),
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
