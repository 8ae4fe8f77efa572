//! Writes the operator's files so that a crash or a full disk never leaves half of one.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

/// Makes a file that only its owner can read. False if there is one already, which is left alone.
pub fn create_private(file: &Path, text: &str) -> io::Result<bool> {
    let new = draft(file, text)?;
    new.as_file().sync_all()?;
    match new.persist_noclobber(file) {
        Ok(_) => File::open(folder_of(file))?.sync_all().map(|()| true),
        Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(refused) => Err(refused.error),
    }
}

/// Keeps the file's owner and permissions, and any link to it.
pub fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = &file.canonicalize()?;
    let (old, new) = (file.metadata()?, draft(file, text)?);
    // Only root can keep another's ownership, and anyone else keeps their own.
    let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    new.persist(file)?;
    File::open(folder_of(file))?.sync_all()
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn draft(file: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut new = NamedTempFile::new_in(folder_of(file))?;
    new.write_all(text.as_bytes())?;
    Ok(new)
}
