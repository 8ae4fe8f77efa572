//! The formats of an answer, and how one is recognised.

use super::{delimited, json, markdown};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Markdown,
    /// With commas, semicolons or tabs between the cells.
    Csv,
    /// One document, or one on each line.
    Json,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Text, Self::Markdown, Self::Csv, Self::Json];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Markdown => "markdown",
            Self::Csv => "csv",
            Self::Json => "json",
        }
    }

    /// The format with this name, file extension or label of a code block.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "text" => Some(Self::Text),
            "markdown" | "md" => Some(Self::Markdown),
            "csv" | "tsv" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        }
    }

    /// The strictest test comes first, because a cell or a string can itself hold Markdown.
    pub(super) fn of_text(text: &str) -> Self {
        if json::is_json(text) {
            Self::Json
        } else if delimited::has_header_and_rows(text) || delimited::has_rows(text) {
            Self::Csv
        } else if !is_aligned_table(text) && markdown::has_markup(text) {
            Self::Markdown
        } else {
            Self::Text
        }
    }
}

/// What `dq query` prints at a terminal: a header, a line of dashes for each column, and rows.
fn is_aligned_table(text: &str) -> bool {
    let is_rule = |line: &str| line.contains("-  -") && line.chars().all(|it| "- ".contains(it));
    text.lines().nth(1).is_some_and(is_rule) && !text.starts_with(['`', '~'])
}
