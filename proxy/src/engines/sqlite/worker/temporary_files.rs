//! Limits the files that SQLite spills sorts and intermediate results into. The kernel can limit
//! only each file, and one query can make hundreds, so a thread adds up their sizes.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::errors;
use super::output::FrameWriter;
use crate::engines::Finding;
use crate::engines::sqlite::protocol::WorkerReply;

/// The variables in which SQLite looks for its temporary folder, in that order.
pub const FOLDER_VARIABLES: [&str; 2] = ["SQLITE_TMPDIR", "TMPDIR"];

const MAX_BYTES: u64 = 4 << 30;
const INTERVAL: Duration = Duration::from_millis(20);

/// Ends the process with `too_large` once its temporary files are over the limit, or take more space
/// than their disk has left. The second rule keeps queries from filling a disk that the log needs.
///
/// The source's own files must be open already, so that they are not counted if someone deletes them.
pub fn limit(output: FrameWriter) -> std::io::Result<()> {
    let max = getrlimit(Resource::Fsize).current.map_or(MAX_BYTES, |set| set.min(MAX_BYTES));
    setrlimit(Resource::Fsize, Rlimit { current: Some(max), maximum: Some(max) })?;
    let own: HashSet<_> = open_files().map(|(_, file)| (file.dev(), file.ino())).collect();
    let is_over_limit = move || {
        // SQLite deletes a temporary file as soon as it has opened it.
        let temporary = open_files()
            .filter(|(_, file)| file.nlink() == 0 && !own.contains(&(file.dev(), file.ino())));
        let (paths, sizes): (Vec<_>, Vec<_>) = temporary.map(|(path, it)| (path, it.len())).unzip();
        let disk = paths.iter().find_map(|path| rustix::fs::statvfs(path).ok());
        let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        sizes.iter().sum::<u64>() > max.min(free)
    };
    std::thread::Builder::new().spawn(move || {
        loop {
            std::thread::sleep(INTERVAL);
            if is_over_limit() {
                output.finish(&WorkerReply::Failed(errors::out_of_temporary_space().into()));
            }
        }
    })?;
    Ok(())
}

fn open_files() -> impl Iterator<Item = (PathBuf, Metadata)> {
    let paths = fs::read_dir("/dev/fd").into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| fs::metadata(&path).ok().filter(Metadata::is_file).map(|it| (path, it)))
}

/// SQLite passes over a folder that it cannot write in, and says nothing.
pub fn finding() -> Option<Finding> {
    let (variable, folder) =
        FOLDER_VARIABLES.iter().find_map(|name| Some((name, std::env::var_os(name)?)))?;
    let cause = tempfile::tempfile_in(&folder).err()?.kind();
    Some(Finding::warning(
        format!("{variable} is {}, where dq cannot write: {cause}", folder.display()),
        "let dq's user write there; until then SQLite's temporary files go to /var/tmp or /tmp",
    ))
}
