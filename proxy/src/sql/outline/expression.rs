//! Finds the names and the subqueries in an expression.

use super::tokens::{Token, Tokens, ends, list, starts, starts_subquery, take, take_group};
use super::{Expression, FromItem, Operand, Output, Query, Reader, Reference, Select, Source};
use crate::sql::Kind;

/// No dialect takes one of these for a name, unless it is quoted.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "AND", "AS", "BETWEEN", "CASE", "DISTINCT", "ELSE", "FROM", "GROUP", "HAVING", "IN", "IS", "NOT",
    "NULL", "ON", "OR", "ORDER", "THEN", "USING", "WHEN", "WHERE",
];
/// Each of these is a keyword if it follows an operand, and can be a name elsewhere.
#[rustfmt::skip]
pub const AFTER_OPERAND: &[&str] = &[
    "ASC", "BY", "DESC", "END", "FIRST", "ISNULL", "LAST", "LIKE", "NOTNULL", "NULLS",
];

/// A dotted name.
pub struct Path {
    pub parts: Vec<String>,
    /// It ends in `.*`.
    pub has_star: bool,
}

impl Reader<'_> {
    pub(super) fn expression(&mut self, tokens: Tokens) -> Option<Expression> {
        let mut expression = Expression::default();
        self.add_expression(tokens, &mut expression).map(|()| expression)
    }

    pub(super) fn add_expression(&mut self, tokens: Tokens, into: &mut Expression) -> Option<()> {
        let mut rest = tokens;
        while let [first, after @ ..] = rest {
            let before = &tokens[..tokens.len() - rest.len()];
            if starts_subquery(rest) {
                into.subqueries.push(self.query(take_group(&mut rest)?)?);
            } else if first.is("SELECT") {
                return None;
            } else if first.is("COLUMNS") && starts(after, &["("]) {
                // These are the columns that a table function defines.
                rest = after;
                take_group(&mut rest);
            } else if ends(before, &["IN"]) && self.starts_table(rest) {
                into.subqueries.push(select_all_from(self.source(&mut rest)?));
            } else {
                if ends(before, &["IN"]) && first.is_name_or_string() && !starts(after, &["."]) {
                    let source = Source::Cte((self.name_of)(first));
                    into.subqueries
                        .push(select_all_from(FromItem { source, ..Default::default() }));
                }
                let Some(Path { parts, has_star }) = self.take_path(&mut rest) else {
                    rest = after;
                    continue;
                };
                if has_star {
                    into.references.insert(Reference::Row(parts));
                } else if !starts(rest, &["("]) && may_be_column(before, first, parts.len()) {
                    into.references.insert(Reference::Column(parts));
                }
            }
        }
        Some(())
    }

    /// For GROUP BY and ORDER BY, where a number can stand for an output column.
    pub(super) fn add_terms(&mut self, tokens: Tokens, into: &mut Expression) -> Option<()> {
        for number in tokens.iter().filter(|token| token.kind == Kind::Number) {
            let digits = number.text.to_ascii_lowercase().replace('_', "");
            let (digits, radix) = digits.strip_prefix("0x").map_or((&*digits, 10), |it| (it, 16));
            into.positions.extend(usize::from_str_radix(digits, radix));
        }
        self.add_expression(tokens, into)
    }

    pub(super) fn take_path(&self, tokens: &mut Tokens) -> Option<Path> {
        let (first, mut rest) = tokens.split_first()?;
        if !(first.is_name() || first.kind == Kind::String && starts(rest, &["."])) {
            return None;
        }
        let mut parts = vec![(self.name_of)(first)];
        while let [dot, name, more @ ..] = rest
            && dot.is(".")
            && name.is_name_or_string()
        {
            parts.push((self.name_of)(name));
            rest = more;
        }
        let has_star = take(&mut rest, &[".", "*"]);
        *tokens = rest;
        Some(Path { parts, has_star })
    }

    /// Takes a list of columns in parentheses, if there is one. Each may be followed by its type.
    pub(super) fn take_column_names(&self, tokens: &mut Tokens) -> Vec<String> {
        let items = list(take_group(tokens).unwrap_or_default());
        items.filter_map(|item| item.first()).map(|name| (self.name_of)(name)).collect()
    }
}

/// Whether the name that starts with `first`, and has this many parts, can be a column's.
fn may_be_column(before: Tokens, first: &Token, parts: usize) -> bool {
    let follows_operand = before.last().is_some_and(Token::may_end_operand);
    match before {
        // A field of a value.
        [.., value, dot] if dot.is(".") && value.is_any(&[")", "]"]) => false,
        _ if parts > 1 || first.kind != Kind::Word => !ends(before, &["AS", "COLLATE"]),
        // A type, a collation or a unit of time.
        [.., word] if word.is_any(&["AS", "COLLATE"]) => false,
        [.., function, open] if function.is("EXTRACT") && open.is("(") => false,
        // The value of an ODBC escape, as in `{d last}`.
        [.., open, _kind] if open.is("{") => true,
        // Two operands are never next to each other.
        [.., value] if value.is(")") || matches!(value.kind, Kind::String | Kind::Number) => false,
        _ => !(first.is_any(RESERVED) || follows_operand && first.is_any(AFTER_OPERAND)),
    }
}

pub fn select_all_from(item: FromItem) -> Query {
    let (outputs, from) = (vec![Output::Star(Vec::new())], vec![item]);
    let select = Select { outputs, from, ..Select::default() };
    Query { operands: vec![Operand::Select(select)], ..Query::default() }
}
