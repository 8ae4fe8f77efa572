//! Refuses what is plainly not one query, so that the reason does not depend on whether sqlparser
//! knows every form of every write. The tree is checked as well.

use super::{Flaw, Kind, Lexeme, Objection, after_group, begins};

const QUERIES: &[&str] = &["SELECT", "VALUES", "TABLE"];
const DESCRIPTIONS: &[&str] = &["SHOW", "DESCRIBE", "DESC", "PRAGMA"];
#[rustfmt::skip]
const OTHER_STATEMENTS: &[&str] = &[
    "ALTER", "ANALYZE", "ATTACH", "BACKUP", "BEGIN", "BINLOG", "CACHE", "CALL", "CHANGE", "CHECK",
    "CHECKSUM", "CLONE", "COMMENT", "COMMIT", "COPY", "CREATE", "DEALLOCATE", "DECLARE", "DELETE",
    "DENY", "DETACH", "DO", "DROP", "END", "EXECUTE", "FLUSH", "GET", "GRANT", "HANDLER", "HELP", "IMPORT",
    "INSERT", "INSTALL", "KILL", "LOAD", "LOCK", "MERGE", "OPTIMIZE", "PREPARE", "PURGE", "REFRESH",
    "REINDEX", "RELEASE", "RENAME", "REPAIR", "REPLACE", "RESET", "RESIGNAL", "RESTART", "REVOKE", "ROLLBACK",
    "SAVEPOINT", "SET", "SHUTDOWN", "SIGNAL", "START", "STOP", "TRUNCATE", "UNINSTALL", "UNLOCK",
    "UPDATE", "USE", "VACUUM", "XA",
];

pub const ONLY_READS: &str = "dq only reads: send one SELECT";
const NO_LOCKS: (&str, &str) = ("the query locks rows", "leave the locking clause out");
const NO_SEQUENCES: (&str, &str) = ("the query uses a sequence", "leave the sequence out");

/// Refused clauses, each with its message and hint. Each includes a reserved word or a symbol, so
/// it cannot match ordinary names.
const CLAUSES: &[(&[&str], (&str, &str))] = &[
    (&["INTO"], ("INTO stores the result", "leave INTO out; `--out FILE` saves a result")),
    (&[":="], ("`:=` sets a variable", "use a CTE or a window function instead")),
    (&["FOR", "UPDATE"], NO_LOCKS),
    (&["FOR", "SHARE"], NO_LOCKS),
    (&["LOCK", "IN", "SHARE"], NO_LOCKS),
    (&["NEXT", "VALUE", "FOR"], NO_SEQUENCES),
    (&["PREVIOUS", "VALUE", "FOR"], NO_SEQUENCES),
    (&["PROCEDURE", "ANALYSE"], ("PROCEDURE runs a procedure", ONLY_READS)),
    (&["(", "UPDATE"], ("the query holds an UPDATE", ONLY_READS)),
    (&["(", "DELETE"], ("the query holds a DELETE", ONLY_READS)),
];

/// Checks that the SQL is one query, and returns it without its closing semicolon.
pub fn one_query<'s, 'a>(lexemes: &'s [Lexeme<'a>]) -> Result<&'s [Lexeme<'a>], Objection> {
    let mut statements = lexemes.split(|lexeme| lexeme.is(";")).filter(|part| !part.is_empty());
    let statement = statements.next().unwrap_or_default();
    let verb = verb(statement);
    verb.map_or(Ok(()), refuse_other_statement)?;
    if let Some([second, ..]) = statements.next() {
        let message = "the SQL holds more than one statement";
        return Err(Objection::unsafe_at(second.at, message, "send one SELECT at a time"));
    }
    statement.iter().try_for_each(refuse_flaw)?;
    if let Some(first) = lexemes.first().filter(|first| first.is(";") && verb.is_some()) {
        return Err(Objection::syntax_at(first.at, "syntax error at `;`: expected SELECT"));
    }
    match (statement.first(), verb) {
        (None, _) => Err(Objection::syntax_at(0, "the SQL holds no statement")),
        (Some(first), Some(verb)) if !first.is("WITH") && !verb.is_any(QUERIES) => {
            let message = format!("syntax error at `{}`: expected SELECT", verb.shown());
            Err(Objection::syntax_at(verb.at, message))
        }
        _ => refuse_clauses(statement).map(|()| statement),
    }
}

/// The word that says what the statement does, which comes after its CTEs.
fn verb<'s, 'a>(statement: &'s [Lexeme<'a>]) -> Option<&'s Lexeme<'a>> {
    let mut rest = statement;
    if begins(rest, &["WITH"]) {
        while !rest.is_empty() {
            rest = after_group(rest.get(rest.iter().position(|next| next.is("("))?..)?);
            if begins(rest, &["CYCLE"]) {
                rest = rest.get(rest.iter().position(|next| next.is("RESTRICT"))? + 1..)?;
            }
            if !rest.first()?.is_any(&["AS", ","]) {
                break;
            }
        }
    }
    rest.iter().find(|lexeme| !lexeme.is("(")).filter(|lexeme| !lexeme.is("WITH"))
}

fn refuse_other_statement(verb: &Lexeme) -> Result<(), Objection> {
    let hint = match verb {
        _ if verb.is("EXPLAIN") => "`dq explain SQL` shows the plan of a SELECT",
        _ if verb.is_any(DESCRIPTIONS) => "`dq schema` lists the tables and their columns",
        _ if verb.is_any(OTHER_STATEMENTS) => ONLY_READS,
        _ => return Ok(()),
    };
    let message = format!("{} is not a SELECT", verb.text.to_ascii_uppercase());
    Err(Objection::unsafe_at(verb.at, message, hint))
}

fn refuse_flaw(lexeme: &Lexeme) -> Result<(), Objection> {
    let Kind::Flawed(flaw) = lexeme.kind else { return Ok(()) };
    let refusal = |message, hint| Objection::unsafe_at(lexeme.at, message, hint);
    Err(match flaw {
        Flaw::Unclosed => Objection::syntax_at(lexeme.at, "this quote or comment is never closed"),
        Flaw::Unknown => {
            Objection::syntax_at(lexeme.at, format!("syntax error at `{}`", lexeme.shown()))
        }
        Flaw::ExecutableComment => {
            refusal("the server would run this comment", "write it as plain SQL, or leave it out")
        }
        Flaw::OptimizerHint => refusal("an optimizer hint can lift dq's limits", "leave it out"),
        Flaw::AmbiguousComment => {
            refusal("this `--` only looks like a comment", "put a plain space after it")
        }
    })
}

fn refuse_clauses(mut rest: &[Lexeme]) -> Result<(), Objection> {
    while let [first, tail @ ..] = rest {
        if let Some((_, (message, hint))) = CLAUSES.iter().find(|(words, _)| begins(rest, words)) {
            return Err(Objection::unsafe_at(first.at, *message, hint));
        }
        rest = tail;
    }
    Ok(())
}
