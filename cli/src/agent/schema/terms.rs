//! What a listing shows of the source's notes, above its tables.

use dq_api::schema::{SchemaReply, Term};
use dq_api::text::shorten;

use crate::agent::budget::Budget;
use crate::agent::counted;

/// The terms take at most half of the budget, so that the tables are still shown.
pub fn lines(reply: &SchemaReply, budget: Budget) -> Vec<String> {
    let share = budget.quarter();
    let (mut lines, mut names, mut bytes) = (Vec::new(), Vec::new(), 0);
    for term in &reply.terms {
        let text = in_full(term);
        bytes += text.iter().map(String::len).sum::<usize>();
        let has_text = term.note.is_some() || term.sql.is_some();
        if has_text && (bytes <= share || reply.terms.len() == 1) {
            lines.extend(text);
        } else {
            names.push(term.name.as_str());
        }
    }
    if !names.is_empty() {
        let (count, names) = (counted(names.len(), "term"), names.join(", "));
        lines.push(format!("{count}, defined by `dq schema TERM`: {}", shorten(&names, share)));
    }
    if let Some(count) = reply.tables_with_notes {
        let count = counted(count, "table");
        lines.push(format!("notes on {count}: read `dq schema TABLE` before you query one"));
    }
    lines
}

fn in_full(Term { name, note, sql }: &Term) -> Vec<String> {
    let note = note.as_ref().map_or(String::new(), |note| format!(" -- {note}"));
    let sql = sql.iter().flat_map(|sql| sql.lines()).map(|line| line.replace('\t', " "));
    [format!("term {name}{note}")].into_iter().chain(sql.map(|it| format!("  {it}"))).collect()
}
