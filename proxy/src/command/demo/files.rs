//! The demo's files: a configuration, a store, the sample shop, and a token for each login.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use dq_api::mapping::{Effect, Identity, Mapping, Selector};
use percent_encoding::percent_decode_str;
use tempfile::TempDir;
use toml::Value;

use crate::auth::Purpose;
use crate::auth::local::{self, TokenSpec};
use crate::command::{check, init};
use crate::config::{self, Config, Password};
use crate::engines::{Severity, check_role};

/// The demo rewrites only a configuration that starts with this line.
const FIRST_LINE: &str = "# Written by `dq-proxy demo`, which writes it again at each start.";
const TOKEN_LIFETIME: Duration = Duration::from_hours(24);
/// The variable that `dq-proxy serve` reads if it is later run with this configuration. The demo
/// itself takes the password from the URL.
const PASSWORD_VARIABLE: &str = "DQ_SOURCE_PASSWORD";

pub const ANALYST: &str = "analyst";
pub const FINANCE: &str = "finance";
pub const ADMIN: &str = "admin";

const SHOP: &str = r#"
[sources.shop]
url = "sqlite:shop.db"
description = "A sample shop"

[sources.shop.roles.analyst]
tables = ["customers", "products", "orders"]
masks = { "customers.email" = "email" }

[sources.shop.roles.finance]
tables = ["*"]
"#;

/// It names the issuer `local`, so it is added after `init` has added that.
const REVEAL: &str = r#"
[sources.shop.reveal]
who = [{ issuer = "local", subject = "admin" }]
"#;

pub struct DemoFiles {
    pub folder: PathBuf,
    /// Whether it serves the sample shop, and not the user's own database.
    pub is_sample: bool,
    /// Each role is mapped to the login of its own name.
    pub mappings: Vec<Mapping>,
    _removed_at_exit: Option<TempDir>,
}

impl DemoFiles {
    pub async fn create(
        folder: Option<&Path>,
        source: Option<&str>,
    ) -> anyhow::Result<(Self, Config)> {
        let (folder, temporary) = match folder {
            Some(folder) => (std::path::absolute(folder)?, None),
            None => {
                let temporary = TempDir::with_prefix("dq-demo-")?;
                (temporary.path().to_owned(), Some(temporary))
            }
        };
        let (sources, password) = source.map_or(Ok((SHOP.to_owned(), None)), own_source)?;
        let config_file = write_config(&folder, &sources)?;
        init::run(&config_file, &init::Arguments { local: true }, &mut io::sink()).await?;
        if source.is_none() {
            create_shop(&folder.join("shop.db"))?;
            fs::File::options().append(true).open(&config_file)?.write_all(REVEAL.as_bytes())?;
        }
        let mut config = Config::load(&config_file)?;
        for role in config.sources.values_mut().flat_map(|source| source.roles.values_mut()) {
            role.password.clone_from(&password);
        }
        check_roles(&config).await?;
        let mappings = config.roles().map(|named| Mapping {
            who: Selector {
                issuer: local::NAME.into(),
                identity: Identity::Subject(named.name.to_string()),
                claims: Default::default(),
            },
            effect: Effect::Grant {
                source: named.source_name.clone(),
                role: named.name.clone(),
                priority: 0,
            },
            expires_at: None,
            note: None,
            unknown_fields: Default::default(),
        });
        let files = Self {
            folder,
            is_sample: source.is_none(),
            mappings: mappings.collect(),
            _removed_at_exit: temporary,
        };
        files.write_tokens(&config)?;
        Ok((files, config))
    }

    pub fn token_file(&self, login: &str) -> PathBuf {
        self.folder.join(format!("{login}.token"))
    }

    fn write_tokens(&self, config: &Config) -> anyhow::Result<()> {
        let manage_groups = [init::ADMINS_GROUP, init::AUDITORS_GROUP].map(String::from);
        let querying = config.roles().map(|named| (named.name.as_str(), Purpose::Query, &[][..]));
        for (subject, purpose, groups) in
            querying.chain([(ADMIN, Purpose::Manage, &manage_groups[..])])
        {
            let spec =
                TokenSpec { subject, email: None, groups, purpose, lifetime: TOKEN_LIFETIME };
            let mut options = fs::File::options();
            let mut file = options
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(self.token_file(subject))?;
            writeln!(file, "{}", local::sign(config, &spec)?)?;
        }
        Ok(())
    }
}

fn write_config(folder: &Path, sources: &str) -> anyhow::Result<PathBuf> {
    let file = folder.join("dq.toml");
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let is_ours = config::read_text(&file).is_ok_and(|text| text.starts_with(FIRST_LINE));
    let is_taken = ["dq.toml", "dq.db", "shop.db"].iter().any(|name| folder.join(name).exists());
    ensure!(
        is_ours || !is_taken,
        "{} holds files that are not the demo's: give it an empty folder",
        folder.display()
    );
    fs::write(&file, format!("{FIRST_LINE}\n{sources}"))?;
    Ok(file)
}

fn create_shop(file: &Path) -> anyhow::Result<()> {
    if !file.try_exists()? {
        let script = concat!("BEGIN;", include_str!("shop.sql"), "COMMIT;");
        rusqlite::Connection::open(file)?
            .execute_batch(script)
            .context("cannot make the sample shop")?;
    }
    Ok(())
}

/// Gives the `[sources]` table for the user's own database, and its password, which is never
/// written to a file.
fn own_source(url: &str) -> anyhow::Result<(String, Option<Password>)> {
    let table = |url: &str, role: &str| {
        format!(
            "\n[sources.db]\nurl = {}\n\n[sources.db.roles.{ANALYST}]\n{role}\n",
            Value::from(url)
        )
    };
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| *scheme != "sqlite")
    else {
        let file = url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")).unwrap_or(url);
        let url = format!("sqlite:{}", std::path::absolute(file)?.display());
        return Ok((table(&url, "tables = [\"*\"]"), None));
    };
    let options_at = rest.find('?').unwrap_or(rest.len());
    let at = rest[..options_at].rfind('@').with_context(|| {
        format!("--source names no user: write it as {scheme}://USER:PASSWORD@HOST/DATABASE")
    })?;
    let (login, address) = (&rest[..at], &rest[at + 1..]);
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |part| percent_decode_str(part).decode_utf8_lossy();
    let mut role = format!("user = {}\nallow_superuser = true", Value::from(&*decode(user)));
    if !password.is_empty() {
        role += &format!("\npassword_env = \"{PASSWORD_VARIABLE}\"");
    }
    let password =
        (!password.is_empty()).then(|| Password::Given(decode(password).as_ref().into()));
    Ok((table(&format!("{scheme}://{address}"), &role), password))
}

/// Warns about a role with too many rights, and fails if a role cannot log in.
async fn check_roles(config: &Config) -> anyhow::Result<()> {
    for named in config.roles() {
        let findings = check_role(config, named).await;
        if !findings.is_empty() {
            check::report(&mut io::stderr(), "--source", &findings)?;
        }
        ensure!(
            findings.iter().all(|it| it.severity != Severity::Fault),
            "the database cannot be served"
        );
    }
    Ok(())
}
