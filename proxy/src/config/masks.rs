//! A role's `masks` and `hidden_columns`, and a source's `[reveal]`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use dq_api::TableName;
use dq_api::mapping::Selector;
use dq_api::masks::Domain;
use serde::{Deserialize, Serialize};

use super::password::{CommandLine, Password};
use super::{Checked, Problem, Within, ensure};

/// One entry of `masks` or of `hidden_columns`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnRule {
    pub column: ColumnPath,
    /// `None` if the column is hidden.
    pub domain: Option<Domain>,
}

/// A column as the file names it: `table.column` or `schema.table.column`.
///
/// A name can itself hold a dot, so the text is never split. It is compared with each way to write
/// a real column. Quotes are optional, and are ignored.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnPath(String);

/// Who may turn the source's pseudonyms back into values, and the login that does it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reveal {
    pub who: Vec<Selector>,
    /// It is empty for an engine that has no logins.
    #[serde(default)]
    pub user: String,
    password_env: Option<String>,
    password_file: Option<PathBuf>,
    password_command: Option<CommandLine>,
    #[serde(skip)]
    pub password: Option<Password>,
}

impl ColumnRule {
    pub(super) fn list(
        masks: &BTreeMap<String, toml::Value>,
        hidden_columns: &[String],
    ) -> Checked<Vec<Self>> {
        let mut rules = Vec::new();
        for (column, domain) in masks {
            let form = "write each as `\"table.column\" = \"domain\"`, with the quotes";
            let domain =
                domain.as_str().filter(|_| column.contains('.')).ok_or_else(|| form.into());
            let domain = domain.and_then(str::parse).map_err(Problem::new);
            let domain = domain.within(column).within("masks")?;
            rules.push(Self { column: ColumnPath(column.clone()), domain: Some(domain) });
        }
        for column in hidden_columns {
            ensure(column.contains('.'), "hidden_columns", "write each as `table.column`")?;
            let both = format!("{column} is in `masks` too: keep one of the two");
            ensure(!masks.contains_key(column), "hidden_columns", both)?;
            rules.push(Self { column: ColumnPath(column.clone()), domain: None });
        }
        rules.sort();
        Ok(rules)
    }

    /// The key of the configuration that holds this rule.
    pub fn key(&self) -> &'static str {
        if self.domain.is_some() { "masks" } else { "hidden_columns" }
    }
}

impl ColumnPath {
    /// Whether this is the column's name, with or without its schema. `fold` is applied to both
    /// sides first, for example to ignore letter case.
    pub fn names(&self, table: &TableName, column: &str, fold: impl Fn(&str) -> String) -> bool {
        let bare = format!("{}.{column}", table.name);
        let qualified = table.schema.as_ref().map(|schema| format!("{schema}.{bare}"));
        let own = fold(&without_quotes(&self.0));
        qualified.into_iter().chain([bare]).any(|it| fold(&without_quotes(&it)) == own)
    }

    /// Every part of the text that could be the name of the table.
    pub fn table_names(&self) -> Vec<String> {
        let text = without_quotes(&self.0);
        let dots = || text.match_indices('.').map(|(at, _)| at);
        let starts = dots().map(|dot| dot + 1).chain([0]);
        let spans = starts.flat_map(|start| dots().map(move |end| start..end));
        spans.filter_map(|span| text.get(span)).map(String::from).collect()
    }
}

fn without_quotes(text: &str) -> String {
    text.replace(['"', '`'], "")
}

impl From<String> for ColumnPath {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Display for ColumnPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Reveal {
    pub fn has_login(&self) -> bool {
        !self.user.is_empty() || self.password.is_some()
    }

    pub(super) fn resolve(&mut self, folder: &Path) -> Checked {
        self.password = Password::from_keys(
            self.password_env.take(),
            self.password_file.take(),
            self.password_command.take(),
            folder,
        )?;
        ensure(!self.who.is_empty(), "who", "list who may reveal, or remove this table")
    }
}
