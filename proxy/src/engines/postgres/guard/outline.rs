//! Makes the outline of a statement. The tree says which words are names, so none is in doubt.

use dq_api::TableName;
use squawk_parser::SyntaxKind::*;
use squawk_parser::is_reserved_keyword;

use super::names;
use super::tree::{Node, Tree};
use crate::sql::outline::{NameRules, Outline};
use crate::sql::{Kind, Lexeme};

const RULES: NameRules =
    NameRules { ignores_case: false, has_row_values: true, ..NameRules::STANDARD };

/// The operators in `pg_catalog`. Any other calls a function that dq cannot see.
const BUILT_IN_OPERATORS: &str = "
    !! !~ !~* !~~ !~~* # ## #- #> #>> % & && &< &<| &> * *< *<= *<> *= *> *>= + - -> ->> -|- / <
    <-> << <<= <<| <= <> <@ <^ = > >= >> >>= >^ ? ?# ?& ?- ?-| ?| ?|| @ @-@ @> @? @@ @@@ ^ ^@ |
    |&> |/ |>> || ||/ ~ ~* ~<=~ ~<~ ~= ~>=~ ~>~ ~~ ~~* !=";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A keyword, a literal or punctuation.
    Syntax,
    /// The name of a table, a column or a function, or an alias.
    Name,
    /// An output column's alias that has no AS before it.
    BareAlias,
    /// Any other name, such as a type's. It could be taken for a column or for a keyword.
    OtherName,
    /// OFFSET or FETCH.
    Limit,
    Ignored,
}

/// `tables` are the statement's, each with the offset of its name.
pub fn read(tree: &Tree, tables: &[(TableName, usize)]) -> Outline {
    let mut roles = vec![Role::Syntax; tree.tokens.len()];
    // A node comes before its children, so an inner node has the last word.
    tree.nodes.iter().for_each(|node| assign_roles(tree, node, &mut roles));
    let mut lexemes = Vec::with_capacity(roles.len());
    for (token, role) in tree.tokens.iter().zip(roles) {
        let lexeme = |kind, text| Lexeme { kind, text, at: token.offset };
        match role {
            Role::Syntax if token.kind == SEMICOLON => {}
            Role::Syntax if token.kind == INT_NUMBER => {
                lexemes.push(lexeme(Kind::Number, token.text))
            }
            Role::Syntax => lexemes.push(lexeme(Kind::Symbol, token.text)),
            Role::Name => lexemes.push(lexeme(Kind::Name, token.text)),
            Role::BareAlias => {
                lexemes.extend([lexeme(Kind::Symbol, "AS"), lexeme(Kind::Name, token.text)])
            }
            Role::OtherName => lexemes.push(lexeme(Kind::Symbol, "?")),
            Role::Limit => lexemes.push(lexeme(Kind::Symbol, "LIMIT")),
            Role::Ignored => {}
        }
    }
    let name_of = |lexeme: &Lexeme| {
        let index = tree.tokens.partition_point(|token| token.offset < lexeme.at);
        names::resolve(tree, index).unwrap_or_else(|| lexeme.text.into())
    };
    let calls_opaque_function = tree.nodes.iter().any(|node| is_users_operator(tree, node));
    Outline { calls_opaque_function, ..Outline::read(&lexemes, tables, &RULES, &name_of) }
}

#[rustfmt::skip]
fn assign_roles(tree: &Tree, node: &Node, roles: &mut [Role]) {
    let (start, end) = (node.tokens.start, node.tokens.end);
    let is_in = |kind| tree.is_child_of(node, kind);
    let (tokens, role) = match node.kind {
        _ if roles.get(start) == Some(&Role::Ignored) => return,
        // `current_user` and its like.
        NAME_REF if is_reserved_keyword(tree.kind_at(start)) && !tree.follows(node, DOT) => return,
        COLUMN_NAME if is_in(AS_NAME) && !tree.follows(node, AS_KW) => return name(roles, node, Role::BareAlias),
        COLUMN_NAME if [XML_TABLE_COLUMN, JSON_TABLE_VALUE_COLUMN, JSON_TABLE_EXISTS_COLUMN].map(is_in).contains(&true) => {
            (start..end, Role::OtherName)
        }
        NAME_REF | COLUMN_NAME | COLUMN_NAME_REF | CTE_NAME | TABLE_ALIAS => return name(roles, node, Role::Name),
        PATH_SEGMENT_REF if is_in_relation_name(tree, node) => return name(roles, node, Role::Name),
        PATH_SEGMENT_REF | OPERATOR_CALL | PARAM_NAME_REF | WINDOW | WINDOW_REF | EXTRACT_FIELD_NAME
        | ELEMENT_TAG | XML_ATTR | XML_PI_TARGET | XML_NAMESPACE_PREFIX | JSON_VARIABLE_NAME
        | JSON_PATH_NAME | JSON_PATH_NAME_REF => (start..end, Role::OtherName),
        // These name only the CTE's own columns.
        SEARCH_CLAUSE | CYCLE_CLAUSE => (start..end, Role::Ignored),
        // `orders *` is `orders`.
        RELATION_NAME_REF if tree.kind_at(end) == STAR => (end..end + 1, Role::Ignored),
        // Without its FROM, `ROWS FROM (…)` reads as a function call.
        ROWS_FROM_ITEM => {
            let from = node.tokens.clone().find(|at| tree.kind_at(*at) == FROM_KW).unwrap_or(end);
            (from..from + 1, Role::Ignored)
        }
        OFFSET_CLAUSE | FETCH_CLAUSE => (start..start + 1, Role::Limit),
        _ => return,
    };
    roles.get_mut(tokens).unwrap_or_default().fill(role);
}

/// A name is one token, which `UESCAPE '!'` may follow.
fn name(roles: &mut [Role], node: &Node, role: Role) {
    if let Some([first, rest @ ..]) = roles.get_mut(node.tokens.clone()) {
        *first = role;
        rest.fill(Role::Ignored);
    }
}

fn is_in_relation_name(tree: &Tree, segment: &Node) -> bool {
    let mut ancestors = std::iter::successors(tree.parent(segment), |node| tree.parent(node));
    ancestors.find(|node| node.kind != PATH_REF).is_some_and(|node| node.kind == RELATION_NAME_REF)
}

fn is_users_operator(tree: &Tree, node: &Node) -> bool {
    let text = || node.tokens.clone().map(|at| tree.text_at(at)).collect::<String>();
    match node.kind {
        CUSTOM_OP => {
            let text = text();
            !BUILT_IN_OPERATORS.split_whitespace().any(|built_in| built_in == text)
        }
        OPERATOR_CALL => !text().to_lowercase().starts_with("operator(pg_catalog."),
        _ => false,
    }
}
