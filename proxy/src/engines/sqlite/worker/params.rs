//! Binds parameters, which arrive as text.
//!
//! SQLite converts a value that is compared with a table's column, and no other: `count(*) > '5'`
//! is always false, and so is `strftime('%Y', day) = 2024`. So text that spells a number is bound
//! as one, unless what it is compared with is known to be text.

use std::collections::{HashMap, HashSet};

use rusqlite::Statement;
use rusqlite::types::Value;

use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::protocol::{OwnedStatement, WorkerError};
use crate::sql::{Kind, Lexeme};

#[rustfmt::skip]
const TEXT_FUNCTIONS: &[&str] = &[
    "char", "concat", "concat_ws", "date", "datetime", "format", "group_concat", "hex", "lower",
    "ltrim", "printf", "quote", "replace", "rtrim", "strftime", "string_agg", "substr", "substring",
    "time", "trim", "upper",
];
const EQUALITIES: &[&str] = &["=", "==", "<>", "!=", "IS", "IN"];
const ORDERINGS: &[&str] = &["<", "<=", ">", ">=", "BETWEEN"];
const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "%"];

/// What a placeholder is compared with.
#[derive(Clone, Copy, PartialEq)]
enum Peer {
    Text,
    /// Something computed, or anything by order.
    Quantity,
    Unknown,
}

pub fn bind(statement: &mut Statement, query: &OwnedStatement) -> Result<(), WorkerError> {
    let OwnedStatement { sql, params } = query;
    crate::query::Statement { sql, params }
        .expect_params(statement.parameter_count(), "give one --param for each `?`")?;
    let peers = if params.is_empty() { HashMap::new() } else { peers(statement, sql) };
    for (number, param) in (1..).zip(params) {
        let peer = peers.get(&number).copied().unwrap_or(Peer::Unknown);
        statement.raw_bind_parameter(number, param.as_deref().map(|text| value(text, peer)))?;
    }
    Ok(())
}

fn value(text: &str, peer: Peer) -> Value {
    let integer = text.parse::<i64>().ok();
    let real = text.parse::<f64>().ok().filter(|real| real.is_finite());
    match (peer, integer, real) {
        (Peer::Text, ..) => Value::Text(text.to_owned()),
        // `007` and `1.10` may be codes. A column of numbers converts them by itself.
        (_, Some(integer), _) if integer.to_string() == text => Value::Integer(integer),
        (_, None, Some(real)) if format!("{real:?}") == text && !text.contains('e') => {
            Value::Real(real)
        }
        (Peer::Quantity, None, Some(real)) => Value::Real(real),
        _ => Value::Text(text.to_owned()),
    }
}

/// By the parameter's number.
fn peers(statement: &Statement, sql: &str) -> HashMap<usize, Peer> {
    let lexemes = lexemes(sql);
    let mut reader = Reader::default();
    let (mut peers, mut highest) = (HashMap::new(), 0);
    for (index, lexeme) in lexemes.iter().enumerate() {
        let (before, rest) = lexemes.split_at(index);
        reader.read(before, lexeme);
        if lexeme.kind == Kind::Placeholder {
            let named = statement.parameter_index(lexeme.text).ok().flatten();
            let number =
                named.or_else(|| lexeme.text.get(1..)?.parse().ok()).unwrap_or(highest + 1);
            highest = highest.max(number);
            if let Some(peer) = reader.peer(before, rest.get(1..).unwrap_or_default()) {
                peers.entry(number).or_insert(peer);
            }
        }
    }
    peers
}

/// Follows the statement from left to right, noting what kind of operand ended last.
#[derive(Default)]
struct Reader {
    /// For each open parenthesis: whether it is a text function's, and the comparison around it.
    groups: Vec<(bool, Option<Peer>)>,
    text_aliases: HashSet<String>,
    operand: Option<Peer>,
    comparison: Option<Peer>,
}

impl Reader {
    fn read(&mut self, before: &[Lexeme], lexeme: &Lexeme) {
        let follows = |words| before.last().is_some_and(|previous| previous.is_any(words));
        if lexeme.is("(") {
            self.groups.push((follows(TEXT_FUNCTIONS), self.comparison));
            self.comparison = self.comparison.filter(|_| follows(&["IN"]));
        } else if lexeme.is(")") {
            let (is_text, comparison) = self.groups.pop().unwrap_or_default();
            self.comparison = comparison;
            self.operand = Some(if is_text { Peer::Text } else { Peer::Quantity });
        } else if lexeme.is_any(EQUALITIES) {
            self.comparison = self.operand;
        } else if lexeme.is_any(ORDERINGS) {
            self.comparison =
                self.operand.filter(|peer| *peer == Peer::Text).or(Some(Peer::Quantity));
        } else if lexeme.is_any(&["NOT", "AND", "AS", ","]) || lexeme.kind == Kind::Placeholder {
            // These stand inside `x NOT BETWEEN ? AND ?`, `x IN (?, ?)` and `x AS alias`.
        } else {
            let name = lexeme.unquoted().to_ascii_lowercase();
            if self.operand == Some(Peer::Text) && lexeme.is_name() && follows(&["AS"]) {
                self.text_aliases.insert(name.clone());
            }
            self.operand = Some(match () {
                () if follows(&["||"]) || self.text_aliases.contains(&name) => Peer::Text,
                () if follows(ARITHMETIC) => Peer::Quantity,
                () => Peer::Unknown,
            });
            self.comparison = None;
        }
    }

    fn peer(&self, before: &[Lexeme], after: &[Lexeme]) -> Option<Peer> {
        let is_comparison = |lexeme: &Lexeme| lexeme.is_any(EQUALITIES) || lexeme.is_any(ORDERINGS);
        match after {
            [sign, function, open, ..] if is_comparison(sign) && open.is("(") => {
                Some(if function.is_any(TEXT_FUNCTIONS) { Peer::Text } else { Peer::Quantity })
            }
            [sign, ..] if sign.is_any(ORDERINGS) => Some(Peer::Quantity),
            [cast, ..] if cast.is("AS") && before.last().is_some_and(|open| open.is("(")) => {
                Some(Peer::Text)
            }
            _ => self.comparison,
        }
    }
}
