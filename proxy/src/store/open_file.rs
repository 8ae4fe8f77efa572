//! Notices when the files of a SQLite store are moved, deleted or replaced. SQLite would go on
//! writing to the old files without an error, and those records would be lost.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, ensure};

/// A file's device and inode.
type FileId = (u64, u64);

/// The write-ahead log that a process's connections to one store share.
///
/// SQLite deletes that file when its last connection closes, and makes a new one for the next. So a
/// different file is a fault only if a connection was open in between.
#[derive(Debug, Clone, Default)]
pub struct SharedWal(Arc<Mutex<WalState>>);

#[derive(Debug, Default)]
struct WalState {
    /// Each open connection holds a clone.
    id: Option<Arc<FileId>>,
    /// Whether the file went missing while it was open. No connection is made until it is back,
    /// because a new write-ahead log would not hold the records that are in the old one.
    is_lost: bool,
}

/// The files that one connection has open.
pub struct OpenFile {
    path: PathBuf,
    id: FileId,
    wal_path: PathBuf,
    wal: SharedWal,
    wal_id: Option<Arc<FileId>>,
}

impl OpenFile {
    /// Call this before connecting, and [`Self::pin_wal`] afterwards.
    pub fn at(path: &Path, wal: &SharedWal) -> anyhow::Result<Self> {
        let id = file_id(path)?;
        // SQLite keeps the write-ahead log beside the file that a symbolic link leads to.
        let mut wal_path = path.canonicalize()?.into_os_string();
        wal_path.push("-wal");
        let (path, wal_path) = (path.to_owned(), wal_path.into());
        let file = Self { path, id, wal_path, wal: wal.clone(), wal_id: None };
        let mut state = wal.lock();
        if let Some(&id) = state
            .id
            .as_ref()
            .filter(|id| state.is_lost || Arc::strong_count(id) > 1)
            .map(|id| &**id)
        {
            file.check_wal(id, &mut state)?;
        }
        drop(state);
        Ok(file)
    }

    /// Notes the write-ahead log that the connection has opened. A new store has none yet.
    pub fn pin_wal(&mut self) {
        let Ok(id) = file_id(&self.wal_path) else { return };
        let mut state = self.wal.lock();
        state.id.take_if(|known| **known != id);
        self.wal_id = Some(Arc::clone(state.id.get_or_insert_with(|| id.into())));
    }

    pub fn ensure_not_replaced(&self) -> anyhow::Result<()> {
        ensure!(file_id(&self.path)? == self.id, "{} was replaced", self.path.display());
        self.wal_id.as_ref().map_or(Ok(()), |id| self.check_wal(**id, &mut self.wal.lock()))
    }

    pub fn has_lost_wal(&self) -> bool {
        self.wal.lock().is_lost
    }

    fn check_wal(&self, expected: FileId, state: &mut WalState) -> anyhow::Result<()> {
        state.is_lost = file_id(&self.wal_path).ok() != Some(expected);
        ensure!(
            !state.is_lost,
            "{} was moved or deleted while it held the newest records: put it back, or stop the \
             proxy with SIGTERM and start it again",
            self.wal_path.display()
        );
        Ok(())
    }
}

impl SharedWal {
    fn lock(&self) -> MutexGuard<'_, WalState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn file_id(path: &Path) -> anyhow::Result<FileId> {
    let file = path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
    Ok((file.dev(), file.ino()))
}
