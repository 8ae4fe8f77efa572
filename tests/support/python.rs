//! Python packages, in virtual environments under `target`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The interpreter of the environment `name`, once it has the lines of `requirements`.
pub fn with_packages(name: &str, requirements: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let (python, installed) = (folder.join("bin/python"), folder.join("requirements.txt"));
    fs::create_dir_all(&folder).unwrap();
    // Some test runners give each test a process of its own.
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !python.exists() || !fs::read_to_string(&installed).is_ok_and(|it| it == requirements) {
        let run = |command: &mut Command| {
            let output = command.output().expect("Python is installed");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        };
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder));
        let pip = ["-m", "pip", "install", "--no-compile", "--only-binary", ":all:"];
        run(Command::new(&python).args(pip).args(requirements.lines()));
        fs::write(installed, requirements).unwrap();
    }
    python
}
