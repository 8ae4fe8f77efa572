//! Says where in the file a mistake is. It never quotes the line, which may hold a password.

use std::fmt::Display;
use std::path::Path;

use anyhow::anyhow;
use toml::de::{DeTable, DeValue};

#[derive(Debug)]
pub struct Problem {
    /// The path to the setting, outermost first. A number is a position in a list.
    keys: Vec<String>,
    message: String,
}

pub type Checked<T = ()> = Result<T, Problem>;

pub fn ensure(holds: bool, key: &str, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Problem::new(otherwise)).within(key) }
}

pub trait Within {
    /// Notes that the problem, if there is one, lies under `key`.
    #[must_use]
    fn within(self, key: impl Display) -> Self;
}

impl<T> Within for Checked<T> {
    fn within(self, key: impl Display) -> Self {
        self.map_err(|mut problem| {
            problem.keys.insert(0, key.to_string());
            problem
        })
    }
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { keys: Vec::new(), message: message.into() }
    }

    /// `keys` is the path to the setting, outermost first.
    pub fn at(keys: &[&str], message: impl Into<String>) -> Self {
        Self { keys: keys.iter().map(|key| (*key).to_owned()).collect(), message: message.into() }
    }

    pub(super) fn locate(self, text: &str, path: &Path) -> anyhow::Error {
        let named: Vec<&str> = self.keys.iter().map(String::as_str).collect();
        let place = place(text, path, self.offset(text));
        anyhow!("{place}: {}: {}", named.join("."), self.message)
    }

    /// The offset of the setting in `text`, or of the innermost table around it that the file has.
    fn offset(&self, text: &str) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
        let (mut value, mut offset) = (&root, None);
        for key in &self.keys {
            let by_position = || value.get(key.parse::<usize>().ok()?);
            let Some(inner) = value.get(key.as_str()).or_else(by_position) else { break };
            (value, offset) = (inner.get_ref(), Some(inner.span().start));
        }
        offset
    }
}

pub fn of_syntax(error: &toml::de::Error, text: &str, path: &Path) -> anyhow::Error {
    let offset = error.span().map(|span| span.start);
    let complaint = dq_api::text::explain_toml_error(error.message(), text, error.span());
    anyhow!("{}: {complaint}", place(text, path, offset))
}

fn place(text: &str, path: &Path, offset: Option<usize>) -> String {
    match offset {
        Some(offset) => {
            let line = 1 + dq_api::text::prefix(text, offset).matches('\n').count();
            format!("{}, line {line}", path.display())
        }
        None => path.display().to_string(),
    }
}
