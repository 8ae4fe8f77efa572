//! The pieces of a statement, and the tools that a dialect's lexer is made of.

use std::borrow::Cow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name that cannot be a keyword, because of its quotes or its position.
    Name,
    String,
    /// A number, or bytes in hex.
    Number,
    Placeholder,
    Variable,
    Symbol,
    Flawed(Flaw),
}

/// Text that is refused wherever it stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    Unclosed,
    Unknown,
    ExecutableComment,
    OptimizerHint,
    AmbiguousComment,
}

#[derive(Debug, Clone, Copy)]
pub struct Lexeme<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The offset of its first byte in the SQL.
    pub at: usize,
}

impl<'a> Lexeme<'a> {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        self.text.len() == text.len() && self.is_any(&[text])
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        let (Kind::Word | Kind::Symbol) = self.kind else { return false };
        // This runs dozens of times for each lexeme, and comparing lengths first rules out most
        // texts.
        let length = self.text.len();
        for text in texts {
            if text.len() == length && text.eq_ignore_ascii_case(self.text) {
                return true;
            }
        }
        false
    }

    /// A keyword or symbol that replaces this lexeme at the same offset. Only the parser sees it.
    pub fn standing_for(&self, text: &'static str) -> Self {
        let is_word = text.bytes().all(is_name_byte);
        Self { kind: if is_word { Kind::Word } else { Kind::Symbol }, text, at: self.at }
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Name)
    }

    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    /// Its text without the quotes.
    pub fn unquoted(&self) -> Cow<'a, str> {
        let inside = self.text.get(1..self.text.len().saturating_sub(1)).unwrap_or_default();
        match self.text.get(..1) {
            Some("[") => inside.into(),
            Some(quote @ ("'" | "\"" | "`")) => inside.replace(&quote.repeat(2), quote).into(),
            _ => self.text.into(),
        }
    }

    /// Its text, short enough for a message.
    pub fn shown(&self) -> Cow<'a, str> {
        const MAX_SHOWN_BYTES: usize = 64;
        dq_api::text::shorten(self.text, MAX_SHOWN_BYTES)
    }
}

/// Whether `lexemes` starts with these keywords or symbols.
pub fn begins(lexemes: &[Lexeme], texts: &[&str]) -> bool {
    lexemes.len() >= texts.len() && lexemes.iter().zip(texts).all(|(lexeme, text)| lexeme.is(text))
}

/// What follows the parenthesised group that `lexemes` starts with, if it starts with one.
pub fn after_group<'s, 'a>(lexemes: &'s [Lexeme<'a>]) -> &'s [Lexeme<'a>] {
    let (mut rest, mut depth) = (lexemes, 0_usize);
    while let [first, tail @ ..] = rest
        && (depth > 0 || first.is("("))
    {
        depth = depth + usize::from(first.is("(")) - usize::from(first.is(")"));
        rest = tail;
        if depth == 0 {
            break;
        }
    }
    rest
}

/// The databases treat every character beyond ASCII as part of a name, even a no-break space.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Whether a server may treat the two names as equal. Some ignore accents as well as letter
/// case, so an accented Latin letter matches any letter.
pub fn may_be_same(one: &str, other: &str) -> bool {
    let is_accented = |letter| matches!(letter, 'À'..='ɏ' | 'Ḁ'..='ỿ' | '\u{212A}' | '\u{212B}');
    let may_be = |(a, b): (char, char)| {
        a.to_lowercase().eq(b.to_lowercase()) || is_accented(a) || is_accented(b)
    };
    // This reads no further than the shorter name, which bounds the work.
    let mut others = other.chars();
    one.chars().all(|a| others.next().is_some_and(|b| may_be((a, b)))) && others.next().is_none()
}

/// A position in the SQL.
pub struct Cursor<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    pub fn take(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Takes bytes while they are `wanted`, and returns whether it took any.
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let count = self.rest().iter().take_while(|byte| wanted(**byte)).count();
        self.at += count;
        count > 0
    }

    /// Takes everything up to and including `end`, or else all that is left. Returns whether `end`
    /// was found.
    pub fn take_through(&mut self, end: &str) -> bool {
        let found = self.rest().windows(end.len()).position(|window| window == end.as_bytes());
        self.at = found.map_or(self.bytes.len(), |before| self.at + before + end.len());
        found.is_some()
    }

    /// Takes the quoted text that starts here, in which a doubled quote stands for one.
    pub fn take_quoted(&mut self, kind: Kind, backslash_escapes: bool) -> Kind {
        let quote = self.rest().first().copied();
        self.at += 1;
        loop {
            match *self.rest() {
                [] => return Kind::Flawed(Flaw::Unclosed),
                [b'\\', _, ..] if backslash_escapes => self.at += 2,
                [first, second, ..] if Some(first) == quote && first == second => self.at += 2,
                [byte, ..] => {
                    self.at += 1;
                    if Some(byte) == quote {
                        return kind;
                    }
                }
            }
        }
    }

    /// Takes `e5` or `E-5`.
    pub fn take_exponent(&mut self) -> bool {
        self.at += match self.rest() {
            [b'e' | b'E', b'0'..=b'9', ..] => 1,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2,
            _ => return false,
        };
        self.take_while(|byte| byte.is_ascii_digit())
    }

    /// Takes the first of `symbols` that stands here, or else one ASCII character.
    pub fn take_symbol(&mut self, symbols: &[&str]) -> Kind {
        if symbols.iter().any(|symbol| self.take(symbol)) {
            return Kind::Symbol;
        }
        self.at += 1;
        Kind::Flawed(Flaw::Unknown)
    }
}

/// The lexemes of `sql`, without white space and comments. `scan` must always advance.
pub fn split(sql: &str, scan: fn(&mut Cursor, Option<&Lexeme>) -> Option<Kind>) -> Vec<Lexeme<'_>> {
    let mut cursor = Cursor { bytes: sql.as_bytes(), at: 0 };
    let mut lexemes = Vec::new();
    while cursor.at < sql.len() {
        let at = cursor.at;
        if let Some(kind) = scan(&mut cursor, lexemes.last()) {
            lexemes.push(Lexeme { kind, text: sql.get(at..cursor.at).unwrap_or_default(), at });
        }
    }
    lexemes
}
