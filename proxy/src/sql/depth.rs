//! Limits the height of the syntax tree before it is built. sqlparser builds `a + b + …` and a
//! chain of UNIONs in a loop, but code that walks or drops the tree recurses once for each
//! operator.

use dq_api::ErrorCode;

use super::{Kind, Lexeme, Objection};

pub const MAX_NESTING: usize = 600;
const MAX_HEIGHT: usize = 6_000;
/// The limit on names and strings. Each can take a kilobyte or more in the tree.
const MAX_TERMS: usize = 64_000;
const TERMS_PER_SUBQUERY: usize = 10;
/// sqlparser reads a run of `(` again from each of them. It does not call its dialect meanwhile, so
/// the step limit in `parse.rs` does not cover that work.
const MAX_REREAD_PARENTHESES: usize = 600_000;

const SET_OPERATORS: &[&str] = &["UNION", "INTERSECT", "EXCEPT"];
/// Every keyword that can join an expression or a table to the one before it.
#[rustfmt::skip]
const OPERATOR_WORDS: &[&str] = &[
    "AND", "BETWEEN", "COLLATE", "DIV", "GLOB", "IN", "IS", "ISNULL", "LIKE", "MATCH", "MEMBER",
    "MOD", "NOT", "NOTNULL", "OR", "REGEXP", "RLIKE", "XOR", "JOIN", "STRAIGHT_JOIN",
];

/// What is known of the text between one pair of parentheses.
#[derive(Default)]
struct Group {
    set_operators: usize,
    /// The number of operators in the current list item.
    operators: usize,
    /// The height of the highest group in the current list item.
    inner: usize,
    highest_item: usize,
}

impl Group {
    fn end_item(&mut self) {
        self.highest_item = self.highest_item.max(self.operators + self.inner);
        (self.operators, self.inner) = (0, 0);
    }

    fn height(&self) -> usize {
        1 + self.set_operators + self.highest_item.max(self.operators + self.inner)
    }
}

pub fn check(lexemes: &[Lexeme]) -> Result<(), Objection> {
    let (mut group, mut outer) = (Group::default(), Vec::new());
    let (mut run, mut reread, mut terms) = (0, 0, 0);
    for lexeme in lexemes {
        run = if lexeme.is("(") { run + 1 } else { 0 };
        reread += run;
        terms += usize::from(lexeme.is_name() || lexeme.kind == Kind::String);
        terms += TERMS_PER_SUBQUERY * usize::from(lexeme.is_any(&["SELECT", "VALUES"]));
        if lexeme.is("(") {
            outer.push(std::mem::take(&mut group));
        } else if lexeme.is(")") {
            let closed = std::mem::replace(&mut group, outer.pop().unwrap_or_default());
            group.inner = group.inner.max(closed.height());
        } else if lexeme.is(",") {
            group.end_item();
        } else if lexeme.is_any(SET_OPERATORS) {
            group.end_item();
            group.set_operators += 1;
        } else if (lexeme.kind == Kind::Symbol && !lexeme.is(".")) || lexeme.is_any(OPERATOR_WORDS)
        {
            group.operators += 1;
        }
        if outer.len() > MAX_NESTING
            || group.height() > MAX_HEIGHT
            || terms > MAX_TERMS
            || reread > MAX_REREAD_PARENTHESES
        {
            return Err(too_complex(lexeme.at));
        }
    }
    Ok(())
}

pub fn too_complex(at: usize) -> Objection {
    let message = "the query is nested too deeply, or chains too many terms";
    let hint = "use an IN list for many values, or split the query";
    Objection::new(ErrorCode::TooLarge, at, message, hint)
}
