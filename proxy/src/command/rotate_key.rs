//! `dq-proxy rotate-key` has three steps: add a new key to the key file, switch the log to it, and
//! remove the old key. The file holds the log's current key after every step, so an interrupted run
//! can be resumed by running it again.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::config::Config;
use crate::key_file::PrivateKey;
use crate::{audit, files};

const PREPARE_FIRST: &str = "every replica needs the new key before the log changes to it. Run \
    `dq-proxy rotate-key --prepare`, give the key file to each replica, and run this again";

#[derive(clap::Args)]
pub struct Arguments {
    /// Only add the next key to the key file, so that it can first be given to every replica
    #[arg(long)]
    prepare: bool,
}

pub async fn run(config_file: &Path, arguments: &Arguments) -> anyhow::Result<()> {
    let settings = Config::load(config_file)?.store;
    let (file, mut out) = (&settings.signing_key_file, io::stdout());
    // The folder is locked, because two runs at once could each drop the other's key from the file.
    let lock = File::open(files::folder_of(file)).with_context(|| file.display().to_string())?;
    ensure!(
        !matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock)),
        "another `dq-proxy rotate-key` is running"
    );
    let (store, current) = audit::open_chain(&settings).await?;
    let used = audit::keys_used(&store, file).await?;
    let (mut old, mut unused): (Vec<_>, Vec<_>) =
        PrivateKey::load_all(file)?.into_iter().partition(|key| used.contains(&key.public_key()));
    ensure!(unused.len() <= 1, "{} holds several unused keys: leave one", file.display());

    let next = match unused.pop() {
        Some(next) => next,
        None if old.len() > 1 && !arguments.prepare => {
            writeln!(out, "the log was already changed to the key {}", id(&current))?;
            old.retain(|key| key.public_key() != current.public_key());
            return retire(&old, &current);
        }
        None if arguments.prepare || store.is_sqlite() => add_key(file, &old)?,
        None => bail!(PREPARE_FIRST),
    };
    if arguments.prepare {
        writeln!(out, "{} holds the next key, {}", file.display(), id(&next))?;
        return Ok(writeln!(
            out,
            "give that file to every replica, then run `dq-proxy rotate-key`"
        )?);
    }
    let changed = audit::change_key(&store, &current, &next).await;
    let seq =
        changed.context("the change was not confirmed: keep both keys, and run this again")?;
    writeln!(out, "record {seq} changes the log's key from {} to {}", id(&current), id(&next))?;
    writeln!(out, "its public key is {}", next.public_key())?;
    retire(&old, &next)
}

fn id(key: &PrivateKey) -> String {
    key.public_key().id()
}

fn add_key(file: &Path, held: &[PrivateKey]) -> anyhow::Result<PrivateKey> {
    let next = PrivateKey::generate(file)?;
    let text: String =
        held.iter().chain([&next]).map(PrivateKey::to_pem).collect::<Result<_, _>>()?;
    files::replace(file, &text).with_context(|| {
        format!(
            "cannot add a key to {}. Append the output of `openssl genpkey -algorithm ed25519` to \
             it where it is kept, and run `dq-proxy rotate-key` once every replica sees that",
            file.display()
        )
    })?;
    Ok(next)
}

/// Moves the old keys out of the key file. Each is kept beside it, because a backup from before the
/// change needs it.
fn retire(old: &[PrivateKey], current: &PrivateKey) -> anyhow::Result<()> {
    let (file, mut out) = (current.file(), io::stdout());
    let retired_file = |key| PathBuf::from(format!("{}.{}.retired", file.display(), id(key)));
    let remove_old = || -> anyhow::Result<()> {
        for key in old {
            files::create_private(&retired_file(key), &key.to_pem()?)?;
        }
        Ok(files::replace(file, &current.to_pem()?)?)
    };
    if remove_old().is_err() {
        writeln!(
            out,
            "{} cannot be written here: take the old key out of it yourself",
            file.display()
        )?;
        return Ok(writeln!(out, "keep the old key as long as any backup from before the change")?);
    }
    for key in old {
        writeln!(
            out,
            "moved the old key to {}: keep it with older backups",
            retired_file(key).display()
        )?;
    }
    Ok(writeln!(out, "back up {} now", file.display())?)
}
