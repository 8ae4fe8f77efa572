//! Checks that the text is one well-formed query, with nothing in it that writes or locks.

use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};
use squawk_parser::SyntaxKind::{self, *};

use super::kinds::{is_part_of_a_query, is_query};
use super::tree::{Node, ParseError, Tree};

const MAX_QUOTED_BYTES: usize = 40;
const AFTER_WITH: &str = "expected SELECT, or a comma and another CTE";

pub fn check(tree: &Tree) -> Result<(), Error> {
    check_continued_strings(tree)?;
    let malformed = [&tree.lexer_error, &tree.parser_error].into_iter().flatten();
    let valid_until = malformed.map(|parse_error| parse_error.offset).min().unwrap_or(usize::MAX);
    let mut statements = 0;
    // A write with a typo in it is still a write, and the caller would waste a call on fixing the typo.
    for node in &tree.nodes {
        if node.kind == ERROR || tree.offset_at(node.tokens.start) > valid_until {
            break;
        }
        let is_statement = tree.is_child_of(node, SOURCE_FILE) && node.kind != EMPTY_STMT;
        statements += usize::from(is_statement);
        if is_statement && statements > 1 {
            return Err(second_statement(tree, node));
        }
        if is_statement && !is_query(node.kind) || is_write(node.kind) {
            return Err(other_statement(tree, node));
        }
        check_clause(tree, node)?;
    }
    if let Some(ParseError { offset, text }) = &tree.lexer_error {
        let message = format!("syntax error: {}", text.to_lowercase());
        return Err(ErrorCode::SyntaxError.because(message).at(tree.sql, *offset));
    }
    if let Some(error) = parser_error(tree) {
        return Err(error);
    }
    if let Some(unknown) = tree.nodes.iter().find(|node| !is_part_of_a_query(node.kind)) {
        return Err(unexpected(tree, unknown.tokens.start, ""));
    }
    if statements == 0 {
        let error = ErrorCode::SyntaxError.because("the SQL holds no statement");
        return Err(tree.point(error.with_hint("send one SELECT"), 0));
    }
    Ok(())
}

/// The server reads backslash escapes in the later lines of an `E'…'` string too. The lexer does
/// not, so the two could disagree on where the string ends.
fn check_continued_strings(tree: &Tree) -> Result<(), Error> {
    let mut escaping = false;
    for token in &tree.tokens {
        let continues = escaping && token.text.starts_with('\'');
        if continues && token.text.contains('\\') {
            let message = "dq cannot tell where an E'…' string ends once it is continued";
            let error = ErrorCode::NotReadOnly.because(message).at(tree.sql, token.offset);
            return Err(error.with_hint("write it as one string, or join its parts with ||"));
        }
        escaping = continues || token.kind == ESC_STRING;
    }
    Ok(())
}

fn is_write(kind: SyntaxKind) -> bool {
    matches!(kind, INSERT | UPDATE | DELETE | MERGE)
}

fn check_clause(tree: &Tree, node: &Node) -> Result<(), Error> {
    let (message, hint) = match node.kind {
        INTO_CLAUSE => ("SELECT INTO creates a table", "leave out INTO; `--out` saves to a file"),
        LOCKING_CLAUSE => ("FOR UPDATE and FOR SHARE lock rows", "leave out the FOR clause"),
        // `TREAT(0 AS pg_sleep)` is `pg_sleep(0)`.
        CAST_EXPR if is_treat(tree, node.tokens.start) => {
            ("TREAT calls whichever function it names", "use CAST")
        }
        _ => return Ok(()),
    };
    Err(tree.point(ErrorCode::NotReadOnly.because(message).with_hint(hint), node.tokens.start))
}

fn is_treat(tree: &Tree, index: usize) -> bool {
    tree.kind_at(index) == TREAT_KW && tree.kind_at(index + 1) == L_PAREN
}

fn second_statement(tree: &Tree, node: &Node) -> Error {
    if !tree.follows(node, SEMICOLON) {
        return unexpected(tree, node.tokens.start, "");
    }
    let error = ErrorCode::NotReadOnly.because("the SQL holds more than one statement");
    tree.point(error.with_hint("send one SELECT at a time"), node.tokens.start)
}

fn other_statement(tree: &Tree, node: &Node) -> Error {
    let with = tree
        .nodes
        .iter()
        .find(|with| with.kind == WITH_CLAUSE && with.tokens.start == node.tokens.start);
    let verb_index = with.map_or(node.tokens.start, |with| with.tokens.end);
    if with.is_some() && !is_write(node.kind) {
        return parser_error(tree).unwrap_or_else(|| unexpected(tree, verb_index, AFTER_WITH));
    }
    let verb = shorten(tree.text_at(verb_index), MAX_QUOTED_BYTES).to_uppercase();
    let error = ErrorCode::NotReadOnly.because(format!("dq runs only SELECT, not {verb}"));
    tree.point(error.with_hint("dq only reads: leave changes to a person"), verb_index)
}

fn parser_error(tree: &Tree) -> Option<Error> {
    let ParseError { offset, text } = tree.parser_error.as_ref()?;
    let index = tree.tokens.partition_point(|token| token.offset < *offset);
    // The parser takes whatever follows a CTE for another one, and asks only for a comma.
    let follows_a_cte = tree.nodes.iter().any(|node| {
        node.kind == WITH_TABLE
            && node.tokens.end == index
            && tree.kind_at(index.saturating_sub(1)) == R_PAREN
    });
    Some(unexpected(tree, index, if follows_a_cte { AFTER_WITH } else { text }))
}

fn unexpected(tree: &Tree, index: usize, parse_error: &str) -> Error {
    let place = match tree.tokens.get(index) {
        Some(token) => format!("at or near \"{}\"", shorten(token.text, MAX_QUOTED_BYTES)),
        None => "at end of input".to_owned(),
    };
    let expectation = match in_plain_words(parse_error) {
        _ if index == 0 => ": expected SELECT, WITH, VALUES or TABLE".to_owned(),
        Some(words) => format!(": {words}"),
        None => String::new(),
    };
    tree.point(ErrorCode::SyntaxError.because(format!("syntax error {place}{expectation}")), index)
}

/// The parser's message, if it can be worded without the parser's internal names.
fn in_plain_words(parse_error: &str) -> Option<String> {
    let expected = parse_error.split(", found").next()?.split(", got").next()?;
    let spellings =
        [("L_PAREN", "("), ("R_PAREN", ")"), ("R_BRACK", "]"), ("COMMA", "a comma"), ("_KW", "")];
    let words =
        spellings.iter().fold(expected.to_owned(), |text, (from, to)| text.replace(from, to));
    (!words.is_empty() && !words.contains('_') && words != "expected command").then_some(words)
}
