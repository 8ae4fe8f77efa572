//! Runs sqlparser with a limit on its work, and rewords its errors.

use std::any::TypeId;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use sqlparser::ast::Query;
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use super::depth::{MAX_NESTING, too_complex};
use super::{Kind, Lexeme, Objection};

/// A subquery costs sqlparser up to three levels.
const RECURSION_LIMIT: usize = 3 * MAX_NESTING;
/// A step is one call from the parser to its dialect.
const BASE_STEPS: usize = 300_000;
const STEPS_PER_TOKEN: usize = 40;

/// The token for `lexeme`. sqlparser knows the keywords of a dozen dialects, and would misread a
/// column named `top` or `interval`, so only the words in `keywords` are keywords to it.
pub fn token(lexeme: &Lexeme, keywords: &[Keyword]) -> TokenWithSpan {
    let name =
        || Word { value: lexeme.unquoted().into(), quote_style: None, keyword: Keyword::NoKeyword };
    let token = match lexeme.kind {
        Kind::Word => match Token::make_word(lexeme.text, None) {
            Token::Word(word) if keywords.contains(&word.keyword) => Token::Word(word),
            _ => Token::Word(name()),
        },
        Kind::Name => Token::Word(name()),
        Kind::String => Token::SingleQuotedString(lexeme.unquoted().into()),
        Kind::Number => Token::Number("1".into(), false),
        Kind::Placeholder | Kind::Variable => Token::Placeholder("?".into()),
        Kind::Symbol | Kind::Flawed(_) => symbol(lexeme.text),
    };
    // The whole text counts as one line, so that a column is a byte.
    let place = |offset: usize| Location::new(1, offset as u64 + 1);
    TokenWithSpan::new(token, Span::new(place(lexeme.at), place(lexeme.end())))
}

/// The byte of the SQL at which `span` starts.
pub fn offset(span: Span) -> usize {
    usize::try_from(span.start.column).unwrap_or_default().saturating_sub(1)
}

/// The guard needs a statement's structure and not its value, so one token stands for many
/// operators.
fn symbol(text: &str) -> Token {
    match text {
        "(" => Token::LParen,
        ")" => Token::RParen,
        "{" => Token::LBrace,
        "}" => Token::RBrace,
        "," => Token::Comma,
        "." => Token::Period,
        "*" => Token::Mul,
        "+" | "-" | "~" | "!" => Token::Minus,
        "=" | "==" | "<" | "<=" | ">" | ">=" | "<>" | "!=" | "<=>" => Token::Eq,
        _ => Token::Div,
    }
}

pub fn query(
    dialect: &'static dyn Dialect,
    tokens: Vec<TokenWithSpan>,
    lexemes: &[Lexeme],
) -> Result<Box<Query>, Objection> {
    let metered =
        Metered { dialect, steps: Cell::new(BASE_STEPS + STEPS_PER_TOKEN * tokens.len()) };
    let mut parser = Parser::new(&metered)
        .with_recursion_limit(RECURSION_LIMIT)
        .with_tokens_with_locations(tokens);
    let parsed = catch_unwind(AssertUnwindSafe(|| {
        let query = parser.parse_query()?;
        match parser.peek_token_ref() {
            end if end.token == Token::EOF => Ok(query),
            more => parser.expected_ref("the end of the statement", more),
        }
    }));
    match parsed {
        Ok(Ok(query)) => Ok(query),
        Ok(Err(ParserError::ParserError(message))) => Err(reword(&message, lexemes)),
        _ => Err(too_complex(offset(parser.peek_token_ref().span))),
    }
}

/// Rewrites sqlparser's message, which would quote the substituted tokens and not the caller's
/// text.
fn reword(message: &str, lexemes: &[Lexeme]) -> Objection {
    let column = message.rsplit_once(", Column: ").and_then(|(_, column)| column.parse().ok());
    let found = lexemes.iter().find(|lexeme| Some(lexeme.at + 1) == column);
    let expected = message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found"));
    let expected = expected.map(|(what, _)| format!(": expected {what}")).unwrap_or_default();
    match found {
        Some(found) => {
            Objection::syntax_at(found.at, format!("syntax error at `{}`{expected}", found.shown()))
        }
        None => {
            let end = lexemes.last().map_or(0, Lexeme::end);
            Objection::syntax_at(end, format!("syntax error at the end of the SQL{expected}"))
        }
    }
}

/// A dialect that ends the parse when its steps run out. sqlparser backtracks, at worst
/// exponentially, and swallows errors to do so: only unwinding stops it everywhere.
#[derive(Debug)]
struct Metered {
    dialect: &'static dyn Dialect,
    steps: Cell<usize>,
}

impl Metered {
    fn step(&self) -> &'static dyn Dialect {
        match self.steps.get().checked_sub(1) {
            Some(left) => self.steps.set(left),
            // Unlike `panic!`, this prints nothing.
            None => resume_unwind(Box::new(())),
        }
        self.dialect
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $answer:ty;)*) => {
        $(fn $method(&self, $($argument: $kind),*) -> $answer {
            self.step().$method($($argument),*)
        })*
    };
    ($($flag:ident),*) => { forward! { $($flag() -> bool;)* } };
}

impl Dialect for Metered {
    fn is_table_factor_alias(
        &self,
        explicit: bool,
        keyword: &Keyword,
        parser: &mut Parser,
    ) -> bool {
        // None of the databases reserves END.
        *keyword == Keyword::END || self.step().is_table_factor_alias(explicit, keyword, parser)
    }

    forward! {
        dialect() -> TypeId;
        is_identifier_start(character: char) -> bool;
        is_identifier_part(character: char) -> bool;
        prec_value(precedence: Precedence) -> u8;
        between_low_bound_precedence() -> u8;
        is_column_alias(keyword: &Keyword, parser: &mut Parser) -> bool;
        is_table_factor(keyword: &Keyword, parser: &mut Parser) -> bool;
        supports_string_literal_table_alias(explicit: bool) -> bool;
    }
    forward! {
        require_interval_qualifier, supports_aggregate_order_by_with_empty_args,
        supports_cast_empty_data_type_to_unspecified, supports_comma_join_constraint,
        supports_cross_join_constraint, supports_filter_during_aggregation,
        supports_group_by_with_modifier, supports_in_empty_list, supports_in_table_expression,
        supports_indexed_by, supports_is_operator, supports_left_associative_joins_without_parens,
        supports_limit_comma, supports_notnull_operator, supports_over_keyword_as_column_alias,
        supports_parens_around_table_factor, supports_string_literal_column_names,
        supports_string_literal_concatenation, supports_table_hints, supports_table_partitions
    }
}
