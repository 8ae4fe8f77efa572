//! An agent's answer: finds its pseudonyms, and puts values in their place, quoted for its format.
//!
//! Each format has one function, `rewrite`, which copies a text and offers each pseudonym to a
//! lookup. Finding uses it too, so exactly what is asked for can be replaced.

mod delimited;
mod format;
mod json;
mod markdown;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use dq_api::masks::Pseudonym;
use dq_api::text::escape_controls;
use dq_api::{Error, ErrorCode};

pub use self::format::Format;

pub struct Answer<'a> {
    pub text: &'a str,
    pub format: Format,
    /// Whether a CSV cell that a spreadsheet would run is left without its apostrophe.
    pub keep_formulas: bool,
}

struct Rewriter<'a, 'v> {
    lookup: &'a mut dyn FnMut(Pseudonym) -> Option<&'v str>,
    keep_formulas: bool,
}

impl<'a> Answer<'a> {
    /// Without a format, it is taken from the text.
    pub fn new(text: &'a str, format: Option<Format>) -> Self {
        Self { text, format: format.unwrap_or_else(|| Format::of_text(text)), keep_formulas: false }
    }

    pub fn pseudonyms(&self) -> BTreeSet<Pseudonym> {
        let mut found = BTreeSet::new();
        self.rewrite(&mut |pseudonym| {
            found.insert(pseudonym);
            None
        });
        found
    }

    /// The text with `values` in place of their pseudonyms. A pseudonym can occur any number of
    /// times, so it fails once the values that were put in add up to more than `max_bytes`.
    pub fn with_values(
        &self,
        values: &BTreeMap<Pseudonym, String>,
        max_bytes: usize,
    ) -> Result<String, Error> {
        let mut bytes = 0_usize;
        let text = self.rewrite(&mut |pseudonym| {
            let value = values.get(&pseudonym)?;
            bytes = bytes.saturating_add(value.len());
            (bytes <= max_bytes).then_some(value)
        });
        (bytes <= max_bytes).then_some(text).ok_or_else(|| {
            ErrorCode::TooLarge
                .because(format!("the values in this text are over {} MiB", max_bytes >> 20))
                .with_hint("reveal a part at a time")
        })
    }

    fn rewrite<'v>(&self, lookup: &mut dyn FnMut(Pseudonym) -> Option<&'v str>) -> String {
        Rewriter { lookup, keep_formulas: self.keep_formulas }.rewrite(self.text, self.format)
    }
}

impl Rewriter<'_, '_> {
    fn rewrite(&mut self, text: &str, format: Format) -> String {
        match format {
            Format::Text => self.plain(text),
            Format::Markdown => markdown::rewrite(self, text),
            Format::Csv => delimited::rewrite(self, text),
            Format::Json => json::rewrite(self, text),
        }
    }

    /// A value stays on its line, and cannot send a command to a terminal.
    fn plain(&mut self, text: &str) -> String {
        self.replace(text, |_, value| escape_controls(value).into_owned())
    }

    /// Replaces each known pseudonym with what `quote` makes of the output so far and its value.
    fn replace(&mut self, text: &str, quote: impl Fn(&str, &str) -> String) -> String {
        let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
        for (place, pseudonym) in scan::pseudonyms(text) {
            if let Some(value) = (self.lookup)(pseudonym) {
                out += &text[copied..place.start];
                out += &quote(&out, value);
                copied = place.end;
            }
        }
        out + &text[copied..]
    }
}
