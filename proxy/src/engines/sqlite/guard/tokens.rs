//! Translates SQLite's grammar into tokens that sqlparser accepts. Only the guard sees the result.

use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::sql::{Kind, Lexeme, begins, token};

#[rustfmt::skip]
const KEYWORDS: &[Keyword] = &[
    SELECT, FROM, WHERE, AND, OR, NOT, AS, ON, JOIN, GROUP, ORDER, BY, HAVING, LIMIT, OFFSET, ALL,
    ASC, BETWEEN, CASE, CAST, CROSS, CURRENT, DELETE, DESC, DISTINCT, ELSE, END, ESCAPE,
    EXCEPT, EXISTS, FILTER, FIRST, FOLLOWING, FULL, GROUPS, IN, INDEXED, INNER, INSERT, INTERSECT,
    INTO, IS, LAST, LEFT, LIKE, NATURAL, NOTNULL, NULL, NULLS, OUTER, OVER, PARTITION,
    PRECEDING, RANGE, RECURSIVE, RIGHT, ROW, ROWS, THEN, UNBOUNDED, UNION, UPDATE, USING, VALUES,
    WHEN, WINDOW, WITH,
];

const FRAME_EXCLUSIONS: &[&[&str]] = &[
    &["EXCLUDE", "NO", "OTHERS", ")"],
    &["EXCLUDE", "CURRENT", "ROW", ")"],
    &["EXCLUDE", "GROUP", ")"],
    &["EXCLUDE", "TIES", ")"],
];
const JOIN_WORDS: &[&str] = &["NATURAL", "LEFT", "RIGHT", "FULL", "OUTER", "INNER", "CROSS"];

pub fn of(lexemes: &[Lexeme]) -> Vec<TokenWithSpan> {
    let mut tokens = Vec::with_capacity(lexemes.len());
    // For each open parenthesis, whether it is a CAST's.
    let mut casts = Vec::new();
    let (mut index, mut has_limit) = (0, false);
    while let Some((before, rest @ [lexeme, after @ ..])) = lexemes.split_at_checked(index) {
        let follows = |words| before.last().is_some_and(|previous| previous.is_any(words));
        index += 1;
        if lexeme.is("(") {
            casts.push(follows(&["CAST"]));
        } else if lexeme.is(")") {
            casts.pop();
        } else if lexeme.is("AS") && casts.last() == Some(&true) {
            index += type_length(after);
        } else if let Some(words) = FRAME_EXCLUSIONS.iter().find(|words| begins(rest, words)) {
            index += words.len() - 2;
            continue;
        } else if lexeme.is("COLLATE")
            || is_number_amid_a_list(rest)
            || (follows(&["AS"]) && begins(rest, &["NOT", "MATERIALIZED"]))
        {
            index += 1;
            continue;
        } else if (follows(&["AS"]) && begins(rest, &["MATERIALIZED", "("]))
            || (!follows(&[".", "AS"]) && is_join_word(rest))
        {
            continue;
        }
        has_limit |= lexeme.is("LIMIT");
        let is_stray_offset = lexeme.is("OFFSET") && !has_limit;
        tokens.push(if is_stray_offset || is_only_a_name(before, lexeme, after) {
            token(&Lexeme { kind: Kind::Name, ..*lexeme }, &[])
        } else if lexeme.is_any(&["GLOB", "MATCH", "REGEXP"]) {
            read_as(lexeme, LIKE)
        } else if lexeme.is("ISNULL") {
            read_as(lexeme, NOTNULL)
        } else {
            token(lexeme, KEYWORDS)
        });
    }
    tokens
}

fn read_as(lexeme: &Lexeme, keyword: Keyword) -> TokenWithSpan {
    let mut token = token(lexeme, &[]);
    if let Token::Word(word) = &mut token.token {
        word.keyword = keyword;
    }
    token
}

/// The guard skips these numbers: they name nothing, and a long list would make a large tree.
fn is_number_amid_a_list(rest: &[Lexeme]) -> bool {
    matches!(rest, [comma, item, next, ..] if item.kind == Kind::Number && comma.is(",") && next.is(","))
}

/// The number of lexemes in a type name: any words, and then optional numbers in parentheses.
fn type_length(lexemes: &[Lexeme]) -> usize {
    let words =
        lexemes.iter().take_while(|next| next.is_name() || next.kind == Kind::String).count();
    let rest = lexemes.get(words..).unwrap_or_default();
    let is_size = |next: &&Lexeme| next.kind == Kind::Number || next.is_any(&["+", "-", ","]);
    let size =
        if begins(rest, &["("]) { 2 + rest.iter().skip(1).take_while(is_size).count() } else { 0 };
    words + size
}

/// SQLite accepts up to three of [`JOIN_WORDS`] before JOIN, in any order.
fn is_join_word(rest: &[Lexeme]) -> bool {
    let words = rest.iter().take(3).take_while(|next| next.is_any(JOIN_WORDS)).count();
    words > 0 && rest.get(words).is_some_and(|next| next.is("JOIN"))
}

/// Most keywords can be names too, and so can a string where only a name may stand.
fn is_only_a_name(before: &[Lexeme], lexeme: &Lexeme, after: &[Lexeme]) -> bool {
    let follows = |words| before.last().is_some_and(|previous| previous.is_any(words));
    let qualified = follows(&["."]) || begins(after, &["."]);
    match lexeme.kind {
        Kind::String => qualified || follows(&["IN"]),
        Kind::Word => {
            let is_clause = !lexeme.is("PARTITION") || begins(after, &["BY"]);
            qualified || lexeme.is_any(JOIN_WORDS) || !is_clause
        }
        _ => false,
    }
}
