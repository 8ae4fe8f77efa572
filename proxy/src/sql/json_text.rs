//! Finds a parameter that spells a number, and that the database orders as text because the other
//! side is a value taken out of JSON. In `j->>'count' > $1`, the text `9` is greater than `10`.

use dq_api::query::Param;

use super::{Kind, Lexeme};

const ORDERINGS: &[&str] = &["<", "<=", ">", ">=", "BETWEEN"];
/// A whole operand starts after each of these.
const BOUNDARIES: &[&str] =
    &["(", ",", "SELECT", "WHERE", "HAVING", "ON", "AND", "OR", "NOT", "WHEN"];
/// The operand is looked for in this many lexemes, so that the work stays linear.
const MAX_OPERAND_LEXEMES: usize = 64;
/// A parameter is parsed for each of its placeholders, so a longer one is not taken for a number.
const MAX_NUMBER_BYTES: usize = 400;

/// How a dialect takes text out of JSON.
pub struct JsonText {
    pub operators: &'static [&'static str],
    pub functions: &'static [&'static str],
}

impl JsonText {
    /// If this is false, the statement gets no note and need not be lexed.
    pub fn may_be_in(&self, sql: &str) -> bool {
        let mut texts = self.operators.iter().chain(self.functions).map(|it| it.as_bytes());
        texts.any(|text| sql.as_bytes().windows(text.len()).any(|it| it.eq_ignore_ascii_case(text)))
    }

    /// The note on the first such parameter. `number_of` is given each placeholder in turn, and
    /// returns the number of its parameter, counted from 1.
    pub fn note(
        &self,
        lexemes: &[Lexeme],
        params: &[Param],
        mut number_of: impl FnMut(&Lexeme) -> Option<usize>,
    ) -> Option<String> {
        let placeholders =
            lexemes.iter().enumerate().filter(|(_, it)| it.kind == Kind::Placeholder);
        let mut in_doubt = placeholders.filter_map(|(index, placeholder)| {
            let number = number_of(placeholder)?;
            let Param::Value(Some(text)) = params.get(number.checked_sub(1)?)? else { return None };
            let is_number =
                text.len() <= MAX_NUMBER_BYTES && text.parse().is_ok_and(f64::is_finite);
            let is_whole_side =
                lexemes.get(index + 1).is_none_or(|it| it.is_name() || it.is_any(&[")", ",", ";"]));
            let before = &lexemes[index.saturating_sub(MAX_OPERAND_LEXEMES)..index];
            (is_number && is_whole_side && self.ends(left_side(before)?)).then_some(number)
        });
        Some(format!(
            "parameter {} was compared with text from JSON, so 9 comes after 10. To compare \
             numbers, write CAST(… AS DECIMAL(30,10)) around the JSON value",
            in_doubt.next()?
        ))
    }

    /// Whether `lexemes` end with an operand that is text from JSON.
    fn ends(&self, lexemes: &[Lexeme]) -> bool {
        let [inside @ .., last] = lexemes else { return false };
        if !last.is(")") {
            return inside.last().is_some_and(|it| it.is_any(self.operators));
        }
        let mut depth = 1;
        let open = inside.iter().rposition(|it| {
            depth += i32::from(it.is(")")) - i32::from(it.is("("));
            depth == 0
        });
        match open.map(|open| &inside[..open]) {
            Some([.., head]) if head.is_any(BOUNDARIES) => self.ends(inside),
            Some([.., start, head]) => start.is_any(BOUNDARIES) && head.is_any(self.functions),
            _ => false,
        }
    }
}

/// What precedes the ordering that `lexemes` end with.
fn left_side<'s, 'a>(lexemes: &'s [Lexeme<'a>]) -> Option<&'s [Lexeme<'a>]> {
    let left = match lexemes {
        [left @ .., operator] if operator.is_any(ORDERINGS) => left,
        [left @ .., between, _, and] if between.is("BETWEEN") && and.is("AND") => left,
        _ => return None,
    };
    match left {
        [left @ .., not] if not.is("NOT") => Some(left),
        _ => Some(left),
    }
}
