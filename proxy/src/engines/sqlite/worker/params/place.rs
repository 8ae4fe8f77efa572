//! Finds what a statement does with a placeholder. This reads syntax only, and guesses no type.

use std::ops::Range;

use crate::sql::{Kind, Lexeme, begins};

pub enum Place {
    /// It is one whole side of a comparison. `operand` has the lexemes of the other side.
    Compared {
        operand: Range<usize>,
        form: Form,
    },
    Cast,
    CastToBlob,
    /// An operator or a function converts it to the type that it needs.
    Converted,
    Unknown,
}

pub enum Form {
    /// `operand = ?` or `operand <> ?`.
    Equality {
        negated: bool,
    },
    /// `operand IN (…, ?, …)`.
    ListItem,
    Other,
}

/// An operator comes before any other that is a part of it.
#[rustfmt::skip]
const COMPARISONS: &[&[&str]] = &[
    &["IS", "NOT", "DISTINCT", "FROM"], &["IS", "DISTINCT", "FROM"], &["IS", "NOT"], &["IS"],
    &["NOT", "BETWEEN"], &["BETWEEN"], &["="], &["=="], &["<>"], &["!="], &["<"], &["<="], &[">"],
    &[">="],
];
const PATTERN_OPERATORS: &[&str] = &["LIKE", "GLOB", "REGEXP", "MATCH", "ESCAPE"];
const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "%", "||", "&", "|", "<<", ">>", "~"];
const JSON_OPERATORS: &[&str] = &["->", "->>"];
/// An expression starts after each of these.
#[rustfmt::skip]
const BOUNDARIES: &[&str] = &[
    "(", ",", "SELECT", "DISTINCT", "ALL", "WHERE", "HAVING", "ON", "BY", "AND", "OR", "NOT", "CASE",
    "WHEN", "THEN", "ELSE", "LIMIT", "VALUES",
];
/// These functions compare or return an argument as it is. So do the JSON functions.
const TYPE_KEEPING: &[&str] =
    &["coalesce", "ifnull", "nullif", "iif", "if", "min", "max", "lag", "lead", "quote"];

/// The lexemes of a statement that SQLite has compiled, with their nesting.
pub struct Syntax<'a> {
    lexemes: &'a [Lexeme<'a>],
    /// Links `(` with `)`, CASE with END, and BETWEEN with AND, in both directions.
    partners: Vec<Option<usize>>,
    /// The innermost `(`, CASE or BETWEEN that is open at each lexeme.
    parents: Vec<Option<usize>>,
}

impl Place {
    pub fn operand(&self) -> Option<&Range<usize>> {
        if let Self::Compared { operand, .. } = self { Some(operand) } else { None }
    }
}

impl<'a> Syntax<'a> {
    pub fn of(lexemes: &'a [Lexeme<'a>]) -> Self {
        let (mut partners, mut parents) = (vec![None; lexemes.len()], Vec::new());
        let (mut open, mut after_value) = (Vec::<usize>::new(), false);
        for (index, lexeme) in lexemes.iter().enumerate() {
            // A column may be called `end`.
            let closes = |start: &Lexeme| {
                (start.is("(") && lexeme.is(")"))
                    || (start.is("BETWEEN") && lexeme.is("AND"))
                    || (start.is("CASE") && lexeme.is("END") && after_value)
            };
            parents.push(open.last().copied());
            if let Some(start) = open.pop_if(|start| closes(&lexemes[*start])) {
                (partners[start], partners[index]) = (Some(index), Some(start));
            } else if lexeme.is_any(&["(", "CASE", "BETWEEN"]) {
                open.push(index);
            }
            after_value =
                lexeme.is(")") || !(lexeme.kind == Kind::Symbol || lexeme.is_any(BOUNDARIES));
        }
        Self { lexemes, partners, parents }
    }

    /// The place of the placeholder at index `at`, which is never the first lexeme.
    pub fn place(&self, at: usize) -> Place {
        let touches = |words| self.is(at - 1, words) || self.is(at + 1, words);
        let is_count = self.is(at - 1, &["LIMIT", "OFFSET"])
            || (self.is(at - 1, &[","]) && self.is(at.saturating_sub(3), &["LIMIT"]))
            || self.is(at + 1, &["PRECEDING", "FOLLOWING"]);
        if is_count || touches(ARITHMETIC) || touches(PATTERN_OPERATORS) {
            return Place::Converted;
        }
        let place = match (self.comparison_before(at), self.comparison_after(at + 1)) {
            _ if touches(JSON_OPERATORS) => None,
            (Some(_), Some(_)) => None,
            (Some(operator), None) => self.compared(self.operand_before(operator), self.form(at)),
            (None, Some(operand)) if self.is(at - 1, BOUNDARIES) => {
                self.compared(self.operand_after(operand), Form::Other)
            }
            (None, _) => self.in_parentheses(at),
        };
        place.unwrap_or(Place::Unknown)
    }

    fn form(&self, at: usize) -> Form {
        let negated = self.is(at - 1, &["<>", "!="]);
        let is_equality = negated || self.is(at - 1, &["=", "=="]);
        if is_equality && !self.is(at + 1, &["COLLATE"]) {
            Form::Equality { negated }
        } else {
            Form::Other
        }
    }

    /// Another placeholder has no type to give.
    fn compared(&self, operand: Option<Range<usize>>, form: Form) -> Option<Place> {
        match self.lexemes.get(operand.clone()?)? {
            [] | [Lexeme { kind: Kind::Placeholder, .. }] => None,
            _ => Some(Place::Compared { operand: operand?, form }),
        }
    }

    /// The place of a placeholder that is an argument or an item of a list.
    fn in_parentheses(&self, at: usize) -> Option<Place> {
        let open = (*self.parents.get(at)?).filter(|open| self.is(*open, &["("]))?;
        let head = self.lexemes.get(open.checked_sub(1)?)?;
        if head.is("CAST") && open == at - 1 && self.is(at + 1, &["AS"]) {
            return Some(if self.is(at + 2, &["BLOB"]) { Place::CastToBlob } else { Place::Cast });
        }
        let is_item = self.is(at - 1, &["(", ","]) && self.is(at + 1, &[")", ","]);
        if !is_item || self.is(open + 1, &["SELECT", "VALUES", "WITH"]) {
            return None;
        }
        if head.is("IN") {
            let operator = open - 1 - usize::from(self.is(open.checked_sub(2)?, &["NOT"]));
            return self.compared(self.operand_before(operator), Form::ListItem);
        }
        let is_function =
            head.is_name() && !head.is_any(BOUNDARIES) && self.comparison_before(open).is_none();
        let keeps_type =
            head.is_any(TYPE_KEEPING) || head.text.to_ascii_lowercase().starts_with("json");
        (is_function && !keeps_type).then_some(Place::Converted)
    }

    /// The start of the comparison operator whose right side starts at `index`.
    fn comparison_before(&self, index: usize) -> Option<usize> {
        let between = self.partner(index.checked_sub(1)?).filter(|_| self.is(index - 1, &["AND"]));
        let end = between.map_or(index, |between| between + 1);
        COMPARISONS.iter().find_map(|words| {
            let start = end.checked_sub(words.len())?;
            begins(self.lexemes.get(start..)?, words).then_some(start)
        })
    }

    /// The end of the comparison operator that starts at `index`.
    fn comparison_after(&self, index: usize) -> Option<usize> {
        let rest = self.lexemes.get(index..)?;
        COMPARISONS.iter().find(|words| begins(rest, words)).map(|words| index + words.len())
    }

    /// The left side of the operator at `end`, unless it follows another comparison.
    fn operand_before(&self, end: usize) -> Option<Range<usize>> {
        let mut start = end;
        loop {
            let previous = start.checked_sub(1)?;
            if self.comparison_before(start).is_some()
                || self.is(previous, PATTERN_OPERATORS)
                || self.is(previous, &["IN"])
            {
                return None;
            }
            if self.is(previous, BOUNDARIES) {
                return Some(start..end);
            }
            start = self.partner(previous).unwrap_or(previous).min(previous);
        }
    }

    /// The right side that starts at `start`, unless another comparison follows it.
    fn operand_after(&self, start: usize) -> Option<Range<usize>> {
        let skip = |index| self.partner(index).unwrap_or(index).max(index) + 1;
        let mut end = start;
        loop {
            while self.is(end, &["+", "-", "~", "NOT"]) {
                end += 1;
            }
            end = skip(end);
            // A function's arguments, filter and window.
            while self.is(end, &["(", "FILTER", "OVER"]) {
                end = skip(end + usize::from(!self.is(end, &["("])));
            }
            if ![ARITHMETIC, JSON_OPERATORS, &[".", "COLLATE"]].iter().any(|it| self.is(end, it)) {
                return self.comparison_after(end).is_none().then_some(start..end);
            }
            end += 1;
        }
    }

    fn is(&self, index: usize, words: &[&str]) -> bool {
        self.lexemes.get(index).is_some_and(|lexeme| lexeme.is_any(words))
    }

    fn partner(&self, index: usize) -> Option<usize> {
        *self.partners.get(index)?
    }
}
