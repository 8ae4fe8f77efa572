//! The one place where SQLite does not scope a CTE as the standard does.
//!
//! To sort a UNION, INTERSECT or EXCEPT with COLLATE, SQLite moves it into a subquery together with
//! its WITH clause. The LIMIT stays outside, so there a CTE's name means the real table.

use std::collections::HashSet;

use dq_api::TableName;

use crate::sql::{Lexeme, Reading};

/// The names of CTEs that are used in a LIMIT which may be of that kind.
pub fn tables(lexemes: &[Lexeme], reading: &Reading) -> Vec<TableName> {
    let key = |name: &Lexeme| name.unquoted().to_ascii_lowercase();
    let from_compound =
        lexemes.iter().skip_while(|it| !it.is_any(&["UNION", "INTERSECT", "EXCEPT"]));
    let from_collate = from_compound.skip_while(|it| !it.is("COLLATE"));
    // Inside a LIMIT, the number of parentheses that it has opened.
    let mut depth = None::<usize>;
    let in_limit = from_collate.filter(|lexeme| {
        depth = match depth {
            None => lexeme.is("LIMIT").then_some(0),
            Some(depth) if lexeme.is(")") => depth.checked_sub(1),
            Some(depth) => Some(depth + usize::from(lexeme.is("("))),
        };
        depth.is_some()
    });
    let ctes: HashSet<_> =
        lexemes.iter().filter(|it| reading.aliases.contains(&it.at)).map(key).collect();
    let names = in_limit.filter(|name| ctes.contains(&key(name)));
    names.map(|name| TableName::bare(name.unquoted().into())).collect()
}
