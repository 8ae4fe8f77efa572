//! Finds every place where a query may call a function by name.

use dq_api::{Error, ErrorCode};
use squawk_parser::SyntaxKind::*;
use squawk_parser::{is_col_name_keyword, is_reserved_keyword};

use super::names;
use super::tree::{Node, Tree};

#[derive(Debug)]
pub struct Call {
    /// The function's name, without its schema.
    pub name: String,
    pub form: Form,
    pub offset: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// `name()`
    NoArguments,
    /// `name(x)`
    WithArguments,
    /// `COALESCE(x)` or `JSON_VALUE(x)`: syntax, unless this server takes it for a function.
    Keyword,
    /// `x.name`, which the server reads as `name(x)` if `x` has no such column.
    Field,
}

impl Call {
    pub fn needs_a_function(&self) -> bool {
        matches!(self.form, Form::NoArguments | Form::WithArguments)
    }
}

pub fn find(tree: &Tree) -> Result<Vec<Call>, Error> {
    let calls = tree.nodes.iter().filter_map(|node| Some((node.tokens.start, form(tree, node)?)));
    let resolve = |(index, form)| match names::resolve(tree, index) {
        Some(name) => Ok(Call { name, form, offset: tree.offset_at(index) }),
        None => Err(tree.point(ErrorCode::SyntaxError.because("invalid Unicode escape"), index)),
    };
    calls.map(resolve).collect()
}

fn form(tree: &Tree, node: &Node) -> Option<Form> {
    if !matches!(node.kind, NAME_REF | CALL_EXPR | JSON_TABLE) {
        return None;
    }
    let (first, qualified) = (tree.kind_at(node.tokens.start), tree.follows(node, DOT));
    if !qualified && (is_col_name_keyword(first) || is_reserved_keyword(first)) {
        return (tree.kind_at(node.tokens.start + 1) == L_PAREN).then_some(Form::Keyword);
    }
    match (node.kind, tree.kind_at(node.tokens.end), tree.kind_at(node.tokens.end + 1)) {
        (NAME_REF, L_PAREN, R_PAREN) => Some(Form::NoArguments),
        (NAME_REF, L_PAREN, _) => Some(Form::WithArguments),
        (NAME_REF, ..) if qualified => Some(Form::Field),
        _ => None,
    }
}
