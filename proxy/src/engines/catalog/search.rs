//! `dq schema --search`: finds the tables and terms whose names and comments hold every word.

use std::cell::LazyCell;

use dq_api::schema::Table;

use crate::config::Term;

pub struct Search(Vec<Word>);

/// A word of a search, in lower case.
struct Word {
    text: String,
    without_underscores: String,
}

/// The texts of one table or term, in lower case. Each is on a line of its own, so that no word
/// matches across two of them.
struct Texts {
    names_and_comments: String,
    /// Underscores and spaces in a name do not count: `invoiceline` finds `invoice_line`, and the
    /// other way round.
    joined_names: String,
}

impl Search {
    pub fn new<'a>(typed_words: impl Iterator<Item = &'a str>) -> Self {
        Self(typed_words.map(Word::new).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finds(&self, table: &Table) -> bool {
        let columns = table.columns.iter().map(|column| (&column.name, &column.comment));
        let own = LazyCell::new(|| Texts::of(columns.chain([(&table.name, &table.comment)])));
        let full_name = LazyCell::new(|| Texts::of([(&table.full_name.to_string(), &None)]));
        self.0.iter().all(|word| own.hold(word) || word.text.contains('.') && full_name.hold(word))
    }

    pub fn finds_term(&self, term: &Term) -> bool {
        let texts = LazyCell::new(|| Texts::of([(&term.name, &term.note)]));
        self.0.iter().all(|word| texts.hold(word))
    }
}

impl Word {
    fn new(typed: &str) -> Self {
        // Callers add `*` and `%` as wildcards, but a word matches any part of a name without them.
        let text = typed.trim_matches(['*', '%']).to_lowercase();
        Self { without_underscores: text.replace('_', ""), text }
    }
}

impl Texts {
    fn of<'a>(items: impl IntoIterator<Item = (&'a String, &'a Option<String>)>) -> Self {
        let (names, comments): (Vec<_>, Vec<_>) = items
            .into_iter()
            .map(|(name, comment)| (name.as_str(), comment.as_deref().unwrap_or_default()))
            .unzip();
        let [names, comments] = [names, comments].map(|lines| lines.join("\n").to_lowercase());
        Self {
            joined_names: names.replace(['_', ' '], ""),
            names_and_comments: names + "\n" + &comments,
        }
    }

    fn hold(&self, Word { text, without_underscores: joined }: &Word) -> bool {
        self.names_and_comments.contains(text)
            || !joined.is_empty() && self.joined_names.contains(joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_matches_within_one_name_or_comment() {
        let names = ["Invoice_Line", "unit price"].map(String::from);
        let comments = [Some("Net of tax".into()), None];
        let texts = Texts::of(names.iter().zip(&comments));
        for word in ["invoiceline", "%LINE*", "unit_price", "_", "net"] {
            assert!(texts.hold(&Word::new(word)), "{word}");
        }
        for word in ["lineunit", "line_unit", "pricenet", "netof", "__"] {
            assert!(!texts.hold(&Word::new(word)), "{word}");
        }
    }
}
