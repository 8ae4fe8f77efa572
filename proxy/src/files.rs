//! Writes the operator's files atomically, so that a crash or a full disk never leaves a partial
//! file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

/// Creates a file that only its owner can read. Returns false, and changes nothing, if the file
/// exists.
pub fn create_private(file: &Path, text: &str) -> io::Result<bool> {
    let new = write_temporary(file, text)?;
    new.as_file().sync_all()?;
    match new.persist_noclobber(file) {
        Ok(_) => File::open(folder_of(file))?.sync_all().map(|()| true),
        Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(refused) => Err(refused.error),
    }
}

/// Replaces a file's contents. Its owner, its permissions and symbolic links to it are kept.
pub fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = &file.canonicalize()?;
    let (old, new) = (file.metadata()?, write_temporary(file, text)?);
    // Only root can give a file to another user. For anyone else this may fail, and the new file is
    // then their own.
    let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    new.persist(file)?;
    File::open(folder_of(file))?.sync_all()
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn write_temporary(file: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut new = NamedTempFile::new_in(folder_of(file))?;
    new.write_all(text.as_bytes())?;
    Ok(new)
}
