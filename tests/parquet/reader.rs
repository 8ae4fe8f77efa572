//! PyArrow, in a virtual environment under `target`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::support::process;

const REQUIREMENTS: &str = include_str!("requirements.txt");

/// The environment's interpreter, once its packages are there.
static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pyarrow");
    let (python, installed) = (folder.join("bin/python"), folder.join("requirements.txt"));
    fs::create_dir_all(&folder).unwrap();
    // Some test runners give each test a process of its own.
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !python.exists() || !fs::read_to_string(&installed).is_ok_and(|it| it == REQUIREMENTS) {
        let run = |command: &mut Command| {
            let output = command.output().expect("Python is installed");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        };
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder));
        let pip = ["-m", "pip", "install", "--no-compile", "--only-binary", ":all:"];
        run(Command::new(&python).args(pip).args(REQUIREMENTS.lines()));
        fs::write(installed, REQUIREMENTS).unwrap();
    }
    python
});

#[derive(Deserialize)]
pub struct ParquetFile {
    pub row_groups: usize,
    pub columns: Vec<Column>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Column {
    pub name: String,
    pub arrow_type: String,
    pub values: Vec<Option<String>>,
}

pub async fn read(file: &Path) -> ParquetFile {
    let mut command = Command::new(tokio::task::spawn_blocking(|| &*PYTHON).await.unwrap());
    command.args(["-c", include_str!("read.py")]).arg(file);
    serde_json::from_str(&process::run(command).await.ok()).unwrap()
}
