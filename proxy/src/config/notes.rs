//! A source's notes file: what agents should know about its tables, columns and business terms.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::problem::{self, Checked, Problem, Within, ensure};

const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Notes {
    pub tables: Vec<TableNotes>,
    pub terms: Vec<Term>,
    /// The file's path and text, for the line numbers in errors.
    origin: (PathBuf, String),
}

#[derive(Debug)]
pub struct TableNotes {
    /// The keys below `tables`: a name, after any catalog and schema.
    pub keys: Vec<String>,
    pub note: Option<String>,
    /// Each column's name as it was written, and its note.
    pub columns: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Term {
    pub name: String,
    pub note: Option<String>,
    pub sql: Option<String>,
}

impl Notes {
    pub(super) fn parse(text: String, path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(text.len() <= MAX_FILE_BYTES, "{} is over 1 MiB", path.display());
        let root = text.parse().map_err(|error| problem::of_syntax(&error, &text, path))?;
        let mut notes = Self { origin: (path.to_owned(), text), ..Self::default() };
        notes.read(&root).map_err(|problem| notes.locate(problem))?;
        Ok(notes)
    }

    /// The error for `problem`, with the file and the line of its key.
    pub fn locate(&self, problem: Problem) -> anyhow::Error {
        let (path, text) = &self.origin;
        problem.locate(text, path)
    }

    fn read(&mut self, root: &Table) -> Checked {
        only_keys(root, ["tables", "terms"])?;
        for_each_in(root, "tables", |name, entry| self.read_table(vec![name.into()], entry))?;
        for_each_in(root, "terms", |name, entry| {
            self.terms.push(Term::read(name, as_table(entry)?)?);
            Ok(())
        })
    }

    /// TOML reads `[tables.shop.orders]` as `orders` inside `shop`, so an entry that holds only
    /// other entries is a schema or a catalog.
    fn read_table(&mut self, keys: Vec<String>, entry: &Value) -> Checked {
        let entry = as_table(entry)?;
        let holds_tables = !entry.contains_key("columns") && entry.values().all(Value::is_table);
        if holds_tables && keys.len() < 3 {
            return entry.iter().try_for_each(|(name, entry)| {
                self.read_table([&keys[..], std::slice::from_ref(name)].concat(), entry)
                    .within(name)
            });
        }
        only_keys(entry, ["note", "columns"])?;
        let mut columns = Vec::new();
        for_each_in(entry, "columns", |name, note| {
            columns.push((name.to_owned(), one_line(as_text(note)?)));
            Ok(())
        })?;
        self.tables.push(TableNotes { keys, note: text_at(entry, "note")?.map(one_line), columns });
        Ok(())
    }
}

impl TableNotes {
    pub fn name(&self) -> String {
        self.keys.join(".")
    }
}

impl Term {
    fn read(name: &str, entry: &Table) -> Checked<Self> {
        only_keys(entry, ["note", "sql"])?;
        let note = text_at(entry, "note")?.map(one_line);
        let sql = text_at(entry, "sql")?.map(|sql| sql.replace("\r\n", "\n"));
        ensure(note.is_some() || sql.is_some(), "note", "a term needs a `note`, `sql` or both")?;
        Ok(Self { name: name.into(), note, sql })
    }
}

fn only_keys(table: &Table, [first, second]: [&str; 2]) -> Checked {
    table.keys().try_for_each(|key| {
        let message = format!("unknown key, expected `{first}` or `{second}`");
        ensure(key == first || key == second, key, message)
    })
}

fn for_each_in(table: &Table, key: &str, mut read: impl FnMut(&str, &Value) -> Checked) -> Checked {
    let entries = table.get(key).map(as_table).transpose().within(key)?;
    let mut entries = entries.into_iter().flatten();
    entries.try_for_each(|(name, entry)| read(name, entry).within(name)).within(key)
}

fn as_table(value: &Value) -> Checked<&Table> {
    value.as_table().ok_or_else(|| {
        Problem::new("expected a table, as in [tables.NAME], [terms.NAME] or columns.NAME = \"…\"")
    })
}

fn as_text(value: &Value) -> Checked<&str> {
    value.as_str().map(str::trim).ok_or_else(|| Problem::new("expected text in quotes"))
}

/// Empty text counts as none.
fn text_at<'a>(table: &'a Table, key: &str) -> Checked<Option<&'a str>> {
    Ok(table.get(key).map(as_text).transpose().within(key)?.filter(|text| !text.is_empty()))
}

fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}
