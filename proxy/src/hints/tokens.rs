//! Splits SQL into rough tokens, even if it does not parse. That is good enough for a hint, and
//! must not be used to decide what runs.

use dq_api::limits::MAX_SQL_BYTES;
use dq_api::text::prefix;

use super::DialectHints;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token<'a> {
    /// A word, a number, a quoted text or name with its quotes, or one other character.
    pub text: &'a str,
    pub offset: usize,
}

impl<'a> Token<'a> {
    /// `pattern` is a word in any letter case, `#` for a number, `@` for a name or `'` for a text.
    pub fn is(&self, pattern: &str) -> bool {
        match pattern {
            "#" => self.text.starts_with(|c: char| c.is_ascii_digit()),
            "@" => self.text.starts_with(|c: char| c.is_alphabetic() || "_\"`".contains(c)),
            "'" | "`" | "\"" => self.text.starts_with(pattern),
            _ => self.text.eq_ignore_ascii_case(pattern),
        }
    }

    pub fn unquoted(&self) -> &'a str {
        self.text.trim_matches(['"', '`'])
    }
}

pub struct Tokens<'a> {
    pub dialect: &'a dyn DialectHints,
    sql: &'a str,
    all: Vec<Token<'a>>,
}

impl<'a> Tokens<'a> {
    pub fn of(sql: &'a str, dialect: &'a dyn DialectHints) -> Self {
        let sql = prefix(sql, MAX_SQL_BYTES);
        let (mut all, mut rest) = (Vec::new(), sql.trim_ascii_start());
        while let Some(first) = rest.chars().next() {
            let through = |open: usize, close: &str| {
                rest[open..].find(close).map_or(rest.len(), |at| open + at + close.len())
            };
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let (length, is_comment) = match first {
                '-' if rest.starts_with("--") => (through(2, "\n"), true),
                '#' if dialect.has_hash_comments() => (through(1, "\n"), true),
                '/' if rest.starts_with("/*") => (through(2, "*/"), true),
                '$' if rest.starts_with("$$") => (through(2, "$$"), false),
                '\'' | '"' | '`' => (through(1, &rest[..1]), false),
                _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), false),
                _ => (first.len_utf8(), false),
            };
            if !is_comment {
                all.push(Token { text: &rest[..length], offset: sql.len() - rest.len() });
            }
            rest = rest[length..].trim_ascii_start();
        }
        Self { dialect, sql, all }
    }

    pub fn all(&self) -> &[Token<'a>] {
        &self.all
    }

    /// Each run of tokens that matches `patterns`, which are separated by spaces.
    pub fn runs(&self, patterns: &str) -> impl Iterator<Item = &[Token<'a>]> {
        let patterns: Vec<_> = patterns.split(' ').collect();
        let runs = self.all.windows(patterns.len());
        runs.filter(move |run| run.iter().zip(&patterns).all(|(token, pattern)| token.is(pattern)))
    }

    pub fn has(&self, patterns: &str) -> bool {
        self.runs(patterns).next().is_some()
    }

    /// The tokens before an error's position, which counts characters from 1.
    pub fn before(&self, position: u32) -> &[Token<'a>] {
        let index = position.checked_sub(1);
        let offset = index.and_then(|index| self.sql.char_indices().nth(index as usize));
        let offset = offset.map_or(self.sql.len(), |(offset, _)| offset);
        &self.all[..self.all.partition_point(|token| token.offset < offset)]
    }

    /// The name at an error's position, such as `a.b.c`, if there is one.
    pub fn dotted_name_at(&self, position: u32) -> Option<String> {
        let mut parts = Vec::new();
        for pair in self.all[self.before(position).len()..].chunks(2) {
            parts.push(pair.first().filter(|part| part.is("@") || part.is("*"))?.unquoted());
            if !pair.get(1).is_some_and(|next| next.is(".")) {
                return Some(parts.join("."));
            }
        }
        None
    }
}
