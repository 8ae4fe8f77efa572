//! The file, device or stream that `--out` writes to.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::stdout;

/// The mode that a shell's `>` creates a file with, before the umask is applied.
const NEW_FILE_MODE: u32 = 0o666;
const MAX_SYMLINKS: usize = 40;
const WRITE_BACK_BYTES: u64 = 8 << 20;

pub enum Destination {
    Stdout,
    /// A device or a named pipe, which must not be replaced.
    Special(File),
    /// A hidden file in the folder of `target`. It is renamed to `target` when complete, and
    /// removed if it is dropped before that.
    Temporary {
        temporary: NamedTempFile,
        target: PathBuf,
    },
}

impl Destination {
    pub fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            return Ok(Self::Stdout);
        }
        let existing = match fs::metadata(path) {
            Ok(found) if !found.is_file() => {
                return File::options().write(true).open(path).map(Self::Special);
            }
            Ok(found) if found.permissions().readonly() => {
                return Err(io::Error::other("the file is read-only"));
            }
            Ok(found) => Some(found.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let target = resolve_symlinks(path);
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        if !folder.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::Error::other("its folder does not exist"));
        }
        let permissions = existing.clone().unwrap_or(Permissions::from_mode(NEW_FILE_MODE));
        let mut builder = tempfile::Builder::new();
        let temporary = builder.prefix(".dq-").suffix(".part").permissions(permissions);
        // Only the error's kind is kept, because its message names the temporary file.
        let temporary = temporary.tempfile_in(folder).map_err(|error| error.kind())?;
        if let Some(permissions) = existing {
            temporary.as_file().set_permissions(permissions)?;
        }
        Ok(Self::Temporary { temporary, target })
    }

    pub fn is_terminal(&self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Special(file) => file.is_terminal(),
            Self::Temporary { .. } => false,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdout => stdout::print(bytes),
            Self::Special(file) => file.write_all(bytes),
            Self::Temporary { temporary, .. } => {
                let file = temporary.as_file_mut();
                file.write_all(bytes)?;
                let end = file.stream_position()?;
                if end % WRITE_BACK_BYTES < bytes.len() as u64 {
                    start_write_back(file, end.saturating_sub(WRITE_BACK_BYTES));
                }
                Ok(())
            }
        }
    }

    pub fn complete(self) -> io::Result<()> {
        if let Self::Temporary { temporary, target } = self {
            // Some file systems report a full disk only now.
            temporary.as_file().sync_data()?;
            temporary.persist(target)?;
        }
        Ok(())
    }
}

/// Has Linux start writing the newest bytes to disk, so that little is left to wait for at the end.
/// Despite the advice's name, pages that are not yet on disk stay in the cache.
fn start_write_back(_file: &File, _offset: u64) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_file, _offset, None, rustix::fs::Advice::DontNeed);
}

/// The file that a write to `path` would reach, whether or not it exists yet.
fn resolve_symlinks(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MAX_SYMLINKS).last().unwrap_or_default()
}
