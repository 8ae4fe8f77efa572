//! Finds every place where a query may call a function by name.

use std::collections::HashMap;

use dq_api::{Error, ErrorCode};
use squawk_parser::SyntaxKind::*;
use squawk_parser::{is_col_name_keyword, is_reserved_keyword};

use super::names;
use super::tree::{Node, Tree};

#[derive(Debug)]
pub struct Call {
    /// The function's name, without its schema.
    pub name: String,
    /// The schema, if the call names one.
    pub schema: Option<String>,
    pub form: Form,
    pub offset: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// `name(x, y)`
    Plain { arguments: usize },
    /// `COALESCE(x)` or `JSON_VALUE(x)`: syntax, unless this server takes it for a function.
    Keyword,
    /// `x.name`, which the server reads as `name(x)` if `x` has no such column.
    Field,
}

impl Call {
    pub fn needs_a_function(&self) -> bool {
        matches!(self.form, Form::Plain { .. })
    }
}

pub fn find(tree: &Tree) -> Result<Vec<Call>, Error> {
    let list_lengths = list_lengths(tree);
    let resolve = |index| {
        let error = || tree.point(ErrorCode::SyntaxError.because("invalid Unicode escape"), index);
        names::resolve(tree, index).ok_or_else(error)
    };
    let mut calls = Vec::new();
    for node in &tree.nodes {
        let Some(form) = form(tree, node, &list_lengths) else { continue };
        let start = node.tokens.start;
        let schema = qualifier(tree, node).filter(|_| form != Form::Field);
        let (name, schema) = (resolve(start)?, schema.map(resolve).transpose()?);
        calls.push(Call { name, schema, form, offset: tree.offset_at(start) });
    }
    Ok(calls)
}

/// The first token of the name before the dot that precedes `node`.
fn qualifier(tree: &Tree, node: &Node) -> Option<usize> {
    let last = node.tokens.start.checked_sub(2).filter(|_| tree.follows(node, DOT))?;
    // `U&"name" UESCAPE '!'` is three tokens.
    let has_escape = tree.text_at(last).ends_with(['\'', '$'])
        && last.checked_sub(1).is_some_and(|before| tree.kind_at(before) == UESCAPE_KW);
    if has_escape { last.checked_sub(2) } else { Some(last) }
}

/// The number of items in each pair of brackets, by the token that opens it. An aggregate's
/// `ORDER BY a, b` adds to the number, which is harmless: the server allows it in no other call.
fn list_lengths(tree: &Tree) -> HashMap<usize, usize> {
    let (mut lengths, mut open) = (HashMap::new(), Vec::new());
    for (index, token) in tree.tokens.iter().enumerate() {
        match token.kind {
            L_PAREN | L_BRACK => {
                let next = (tree.kind_at(index + 1), tree.kind_at(index + 2));
                let is_empty = matches!(next, (R_PAREN, _) | (STAR, R_PAREN));
                open.push((index, usize::from(!is_empty)));
            }
            COMMA => open.last_mut().into_iter().for_each(|(_, length)| *length += 1),
            R_PAREN | R_BRACK => lengths.extend(open.pop()),
            _ => {}
        }
    }
    lengths
}

fn form(tree: &Tree, node: &Node, list_lengths: &HashMap<usize, usize>) -> Option<Form> {
    if !matches!(node.kind, NAME_REF | CALL_EXPR | JSON_TABLE) {
        return None;
    }
    let (first, qualified) = (tree.kind_at(node.tokens.start), tree.follows(node, DOT));
    if !qualified && (is_col_name_keyword(first) || is_reserved_keyword(first)) {
        return (tree.kind_at(node.tokens.start + 1) == L_PAREN).then_some(Form::Keyword);
    }
    match (node.kind, tree.kind_at(node.tokens.end)) {
        (NAME_REF, L_PAREN) => {
            let arguments = list_lengths.get(&node.tokens.end).copied().unwrap_or_default();
            Some(Form::Plain { arguments })
        }
        (NAME_REF, _) if qualified => Some(Form::Field),
        _ => None,
    }
}
