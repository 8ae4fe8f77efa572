//! The files of `dqctl`. Everything that an agent must not read is in the state folder, so that a
//! sandbox has only one path to deny.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use dq_api::{Error, ErrorCode};
use dq_common::root_cause;
use tempfile::NamedTempFile;

use crate::client::Address;
use crate::output::cannot_write;

const OWNER_ONLY: u32 = 0o700;
const REMEMBERED_URL: &str = "url";

/// `$XDG_STATE_HOME/dq`, or `~/.local/state/dq`. It may not exist until [`save`] has run.
pub fn state_folder() -> Result<PathBuf, Error> {
    xdg_folder(&["XDG_STATE_HOME"], ".local/state")
}

/// The folder for sockets. It is never inside the state folder, since a sandbox must be able to
/// reach it.
pub fn runtime_folder() -> Result<PathBuf, Error> {
    xdg_folder(&["XDG_RUNTIME_DIR", "XDG_CACHE_HOME"], ".cache")
}

fn xdg_folder(variables: &[&str], under_home: &str) -> Result<PathBuf, Error> {
    // A relative path would put a login into whatever project the person is in.
    let named = variables.iter().filter_map(std::env::var_os).map(PathBuf::from);
    let home = std::env::home_dir().map(|home| home.join(under_home));
    let base = named.chain(home).find(|path| path.is_absolute());
    base.map(|base| base.join("dq")).ok_or_else(|| {
        ErrorCode::BadRequest
            .because("there is no home folder to keep files in")
            .with_hint("set HOME")
    })
}

/// A file name that identifies one proxy, whatever characters its address holds.
pub fn name_for(proxy: &Address) -> String {
    hex::encode(digest(&SHA256, proxy.expose().as_bytes())).chars().take(32).collect()
}

/// `DQ_URL`, or else the proxy of the last login.
pub fn proxy_address() -> Result<Address, Error> {
    if let Some(address) = Address::from_env()? {
        return Ok(address);
    }
    let remembered = read(&state_folder()?.join(REMEMBERED_URL))?.ok_or_else(|| {
        ErrorCode::BadRequest
            .because("the proxy's URL is not known yet")
            .with_hint("run `dqctl login URL`, or set DQ_URL")
    })?;
    String::from_utf8_lossy(&remembered).trim().parse()
}

pub fn remember(proxy: &Address) -> Result<(), Error> {
    save(&state_folder()?.join(REMEMBERED_URL), format!("{}\n", proxy.expose()).as_bytes())
}

/// Reads a file. Returns `None` if it does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot_read(path, &error)),
    }
}

/// A file that the user named, or standard input for `-`.
pub fn open_input(path: &Path) -> Result<Box<dyn io::Read>, Error> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(fs::File::open(path).map_err(|error| cannot_read(path, &error))?))
}

pub fn cannot_read(path: &Path, error: &io::Error) -> Error {
    ErrorCode::BadRequest.because(format!("cannot read {}: {}", path.display(), root_cause(error)))
}

/// Replaces a file in the state folder, durably and atomically. Only its owner can read it.
pub fn save(path: &Path, content: &[u8]) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        create_folder(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(OWNER_ONLY))?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        fs::File::open(folder)?.sync_all()
    };
    write().map_err(|error| cannot_write(&path.display().to_string(), &error))
}

/// Creates `folder` and its missing parents, accessible only to their owner.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(folder)
}
