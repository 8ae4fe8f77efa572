//! PyArrow, in a virtual environment under `target`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::support::{process, python};

static PYTHON: LazyLock<PathBuf> =
    LazyLock::new(|| python::with_packages("pyarrow", include_str!("requirements.txt")));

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
