//! A file that holds the record after which the next export continues.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dq_api::{Error, ErrorCode, text};
use tempfile::NamedTempFile;

use crate::control::files;
use crate::output::cannot_write;

pub struct PositionFile {
    path: PathBuf,
    /// The file that will replace `path`. It is created first, so that nothing is exported if the
    /// position cannot be saved.
    draft: NamedTempFile,
    pub after: u64,
}

impl PositionFile {
    /// Opens the file. If it does not exist, the export begins at the start of the log.
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let number = |bytes: Vec<u8>| {
            text::decode(&bytes).ok().and_then(|text| text.trim().parse().ok()).ok_or_else(|| {
                ErrorCode::BadRequest
                    .because(format!("{} does not hold the number of a record", path.display()))
            })
        };
        let after = files::read(&path)?.map_or(Ok(0), number)?;
        let folder =
            path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let draft = NamedTempFile::new_in(folder)
            .map_err(|cause| unwritable(&path, &cause.kind().into()))?;
        Ok(Self { path, draft, after })
    }

    pub fn save(mut self, after: u64) -> Result<(), Error> {
        let written =
            writeln!(self.draft, "{after}").and_then(|()| self.draft.as_file().sync_all());
        let saved =
            written.and_then(|()| self.draft.persist(&self.path).map_err(|cause| cause.error));
        saved.map(drop).map_err(|cause| unwritable(&self.path, &cause))
    }
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    cannot_write(&path.display().to_string(), cause)
}
