//! `dq-proxy init`. It adds what is missing, and never replaces anything.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use toml_edit::{Array, DocumentMut, InlineTable, Item};

use crate::auth::local;
use crate::config::{self, Config};
use crate::key_file::PrivateKey;
use crate::store::{self, Store};
use crate::{audit, files};

const TEMPLATE: &str = include_str!("init.toml");

pub const ADMINS_GROUP: &str = "dq-admins";
pub const AUDITORS_GROUP: &str = "dq-auditors";

const LOCAL_ISSUER: &str = r#"
# dq's own issuer. Whoever can read its key can sign in as anyone, with `dq-proxy token`.
[[issuers]]
name = "local"
issuer = "dq:local"
signing_key_file = "local.key"
audiences = ["dq"]
manage_audiences = ["dq-manage"]
"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// Also add the issuer `local`, whose tokens `dq-proxy token` signs
    #[arg(long)]
    pub local: bool,
}

pub async fn run(
    config_file: &Path,
    arguments: &Arguments,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let mut done = Vec::new();
    let result = add_what_is_missing(config_file, arguments, &mut done).await;
    if result.is_ok() && done.is_empty() {
        done.push("nothing to do: the configuration, the store and the keys are all there".into());
    }
    done.iter().try_for_each(|step| writeln!(out, "{step}"))?;
    result
}

async fn add_what_is_missing(
    file: &Path,
    arguments: &Arguments,
    done: &mut Vec<String>,
) -> anyhow::Result<()> {
    if !file.try_exists()? {
        create_folder_of(file)?;
        fs::write(file, TEMPLATE).with_context(|| format!("cannot write {}", file.display()))?;
        done.push(format!("wrote the configuration {}", file.display()));
    }
    let mut config = Config::load(file)?;
    if arguments.local && config.issuer(&local::NAME.into()).is_none() {
        config = add_local_issuer(file)?;
        done.push(format!(
            "added the issuer `local`; its group {ADMINS_GROUP} may administer, and {AUDITORS_GROUP} may audit"
        ));
    }
    let store = Store::new(&config.store);
    let key_file = &config.store.signing_key_file;
    if store::with_timeout(store.exists())
        .await
        .with_context(|| format!("cannot open the store {store}"))?
    {
        ensure!(
            key_file.try_exists()?,
            "the store {store} exists, but not its signing key {}: restore the key, since a new one could not extend the log",
            key_file.display()
        );
    } else {
        store.create().await.with_context(|| format!("cannot create the store {store}"))?;
        create_key(key_file, done)?;
        if audit::begin_log(&store, &PrivateKey::load(key_file)?).await? {
            done.push(format!("created the store {store}"));
        }
    }
    // This is checked even for a store that was just created, because another replica may have
    // created it first, with another key.
    audit::open_chain(&config.store).await?;
    let mut own_keys = config.issuers.iter().filter_map(|issuer| issuer.signing_key_file.as_ref());
    own_keys.try_for_each(|key_file| create_key(key_file, done))
}

fn create_folder_of(file: &Path) -> anyhow::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

fn create_key(file: &Path, done: &mut Vec<String>) -> anyhow::Result<()> {
    if !file.try_exists()? {
        create_folder_of(file)?;
        if PrivateKey::create(file)? {
            done.push(format!("created the key {}", file.display()));
        }
    }
    Ok(())
}

/// Adds the `local` issuer to the configuration. It keeps the file's comments and line endings, and
/// writes the file only if the result is valid.
fn add_local_issuer(file: &Path) -> anyhow::Result<Config> {
    let before = config::read_text(file)?;
    let cannot = || {
        format!("cannot add the issuer to {}; add this by hand:\n{LOCAL_ISSUER}", file.display())
    };
    let mut document: DocumentMut =
        format!("{before}{LOCAL_ISSUER}").parse().ok().with_context(cannot)?;
    let access = document.entry("access").or_insert_with(toml_edit::table);
    for (key, group) in [("admins", ADMINS_GROUP), ("auditors", AUDITORS_GROUP)] {
        let entry = InlineTable::from_iter([("issuer", local::NAME), ("group", group)]);
        match access[key].or_insert(toml_edit::value(Array::new())) {
            Item::ArrayOfTables(entries) => entries.push(entry.into_table()),
            entries => entries.as_array_mut().with_context(cannot)?.push(entry),
        }
    }
    let ending = if before.contains("\r\n") { "\r\n" } else { "\n" };
    let after = document.to_string().replace("\r\n", "\n").replace('\n', ending);
    let config = Config::parse(&after, file)?;
    files::replace(file, &after).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(config)
}
