//! Databases accept a list of tables in parentheses, as in `LEFT JOIN (a, b)`, but sqlparser does
//! not.

use super::Lexeme;

const AFTER_TABLES: &[&str] =
    &["SELECT", "WITH", "VALUES", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "WINDOW"];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    FromClause,
    NestedTables,
    Elsewhere,
}

/// Replaces each comma of such a list with JOIN.
pub fn without_nested_commas<'a>(lexemes: &[Lexeme<'a>]) -> Vec<Lexeme<'a>> {
    let (mut place, mut outer) = (Place::Elsewhere, Vec::new());
    let mut changed: Vec<Lexeme> = Vec::with_capacity(lexemes.len());
    for mut lexeme in lexemes.iter().copied() {
        let follows = |words| changed.last().is_some_and(|previous| previous.is_any(words));
        if lexeme.is("(") {
            let holds_tables = place != Place::Elsewhere && follows(&["FROM", "JOIN", ",", "("]);
            outer.push(place);
            place = if holds_tables { Place::NestedTables } else { Place::Elsewhere };
        } else if lexeme.is(")") {
            place = outer.pop().unwrap_or(Place::Elsewhere);
        } else if lexeme.is(",") {
            if place == Place::NestedTables {
                lexeme = lexeme.standing_for("JOIN");
            }
        } else if lexeme.is("FROM") && !follows(&["DISTINCT"]) {
            place = Place::FromClause;
        } else if place != Place::Elsewhere && lexeme.is_any(AFTER_TABLES) {
            place = Place::Elsewhere;
        }
        changed.push(lexeme);
    }
    changed
}
