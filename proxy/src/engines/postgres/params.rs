//! The note on a parameter that the server reads as text, where the caller may mean a number.

use squawk_lexer::TokenKind;

use crate::query::Statement;
use crate::sql::{JsonText, Kind, Lexeme};

const JSON_TEXT: JsonText = JsonText {
    operators: &["->>", "#>>"],
    functions: &["json_extract_path_text", "jsonb_extract_path_text"],
};

pub fn note(Statement { sql, params }: Statement<'_>) -> Option<String> {
    if params.is_empty() || !JSON_TEXT.may_be_in(sql) {
        return None;
    }
    JSON_TEXT.note(&lexemes(sql), params, |placeholder| placeholder.text.get(1..)?.parse().ok())
}

fn lexemes(sql: &str) -> Vec<Lexeme<'_>> {
    let is_operator = |text: &str| text.bytes().all(|byte| b"-#<>=".contains(&byte));
    let (mut lexemes, mut end) = (Vec::<Lexeme>::new(), 0);
    for token in squawk_lexer::tokenize(sql) {
        let start = end;
        end += token.len as usize;
        let kind = match token.kind {
            TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment { .. } => {
                continue;
            }
            TokenKind::Ident => Kind::Word,
            TokenKind::PositionalParam { .. } => Kind::Placeholder,
            _ => Kind::Symbol,
        };
        // The lexer gives each character of an operator as a token of its own.
        let continues = |last: &mut Lexeme| {
            let seam = start.checked_sub(1).and_then(|before| sql.get(before..end));
            last.end() == start && seam.is_some_and(is_operator)
        };
        let at = lexemes.pop_if(continues).map_or(start, |first| first.at);
        lexemes.push(Lexeme { kind, text: sql.get(at..end).unwrap_or_default(), at });
    }
    lexemes
}
