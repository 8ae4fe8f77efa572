//! A statement in which lexemes are being replaced.

use std::borrow::Cow;
use std::ops::Range;

use crate::sql::Lexeme;

/// A replacement can copy an operand that holds other replacements, so their total is limited.
const MAX_ADDED_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Draft<'a> {
    /// Each lexeme, after the white space and comments that precede it.
    pieces: Vec<(&'a str, Cow<'a, str>)>,
    added_bytes: usize,
}

impl<'a> Draft<'a> {
    pub fn of(sql: &'a str, lexemes: &[Lexeme<'a>]) -> Self {
        let gap_starts = std::iter::once(0).chain(lexemes.iter().map(Lexeme::end));
        let pieces = gap_starts.zip(lexemes).map(|(start, lexeme)| {
            (sql.get(start..lexeme.at).unwrap_or_default(), lexeme.text.into())
        });
        Self { pieces: pieces.collect(), added_bytes: 0 }
    }

    /// Returns `None` once the statement has grown too large.
    pub fn replace(&mut self, index: usize, sql: &str) -> Option<()> {
        self.added_bytes += sql.len();
        self.pieces.get_mut(index)?.1 = format!(" {sql} ").into();
        (self.added_bytes <= MAX_ADDED_BYTES).then_some(())
    }

    /// Puts text before and after some lexemes.
    pub fn surround(&mut self, lexemes: &Range<usize>, before: &str, after: &str) {
        let pieces = self.pieces.get_mut(lexemes.clone()).unwrap_or_default();
        if let Some((_, first)) = pieces.first_mut() {
            first.to_mut().insert_str(0, before);
        }
        if let Some((_, last)) = pieces.last_mut() {
            last.to_mut().push_str(after);
        }
    }

    pub fn part(&self, lexemes: &Range<usize>) -> String {
        let pieces = self.pieces.get(lexemes.clone()).unwrap_or_default();
        pieces.iter().flat_map(|(gap, lexeme)| [*gap, lexeme]).collect()
    }

    pub fn text(&self) -> String {
        self.part(&(0..self.pieces.len()))
    }
}
