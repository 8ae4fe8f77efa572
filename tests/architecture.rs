//! Holds the proxy's source to what docs/architecture.md says of it.

use std::fs;
use std::path::{Path, PathBuf};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/proxy/src");

/// The modules in the order of the page's table.
fn layers() -> Vec<&'static str> {
    let (_, rest) = include_str!("../docs/architecture.md").split_once("| Module |").unwrap();
    let rows = rest.lines().skip(2).take_while(|line| line.starts_with('|'));
    rows.map(|row| row.split('`').nth(1).unwrap()).collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter((path.extension().unwrap() == "rs").then(|| path.to_owned())),
    }
}

/// The first name of each path that starts with `crate::`, also in `crate::{a, b}`.
fn imported_modules(text: &str) -> Vec<&str> {
    let paths = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split_once('}').unwrap().0.split(',').collect(),
        None => vec![rest],
    });
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    paths.filter_map(|path| path.trim_start().split(|c| !is_in_name(c)).next()).collect()
}

#[test]
fn a_module_imports_only_the_modules_below_it() {
    let layers = layers();
    let position = |module: &str| {
        let position = layers.iter().position(|layer| *layer == module);
        position.unwrap_or_else(|| panic!("docs/architecture.md lacks the module `{module}`"))
    };
    for file in rust_files(SOURCE.as_ref()).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let top = file.strip_prefix(SOURCE).unwrap().iter().next().unwrap().to_str().unwrap();
        let own = position(top.trim_end_matches(".rs"));
        for imported in imported_modules(&fs::read_to_string(&file).unwrap()) {
            assert!(position(imported) >= own, "{} imports {imported}", file.display());
        }
    }
}
