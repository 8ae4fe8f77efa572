//! Finds the tables and the table functions of a query.
//!
//! In Trino's grammar a table can only follow FROM, JOIN or TABLE, which are reserved words, or a
//! comma or an opening parenthesis in a FROM clause. So one pass over the lexemes finds them all,
//! whatever expressions stand between them.

use std::collections::HashMap;
use std::rc::Rc;

use dq_api::TableName;

use super::words::name_of;
use crate::sql::{Lexeme, begins};

/// Reserved words after which a comma no longer separates tables.
const AFTER_TABLES: &[&str] =
    &["SELECT", "VALUES", "WHERE", "HAVING", "ORDER", "UNION", "INTERSECT", "EXCEPT"];
/// In the arguments of these functions, a value follows FROM.
const WITH_OWN_FROM: &[&str] = &["EXTRACT", "OVERLAY", "SUBSTRING", "TRIM"];

/// Each name comes with its offset in the SQL.
#[derive(Default)]
pub struct Found {
    pub tables: Vec<(TableName, usize)>,
    pub functions: Vec<(TableName, usize)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    FromClause,
    WithClause,
    ArgumentsWithFrom,
    #[default]
    Elsewhere,
}

/// What is known of the text between one pair of brackets.
#[derive(Default)]
struct Group {
    place: Place,
    is_recursive: bool,
    /// The CTE whose name has been read, and whose query has not ended.
    open_cte: Option<Rc<str>>,
    /// Whether the group is the query of the enclosing group's open CTE.
    defines_cte: bool,
    ctes: Vec<Rc<str>>,
    /// The recursive CTE that this text is a part of. Under another WITH clause, Trino can take its
    /// name for a table's, so there it counts as one.
    enclosing_cte: Option<Rc<str>>,
}

#[derive(Default)]
struct Scanner {
    group: Group,
    outer: Vec<Group>,
    /// How many of the open groups define each name.
    ctes: HashMap<Rc<str>, usize>,
    expects_table: bool,
    found: Found,
}

pub fn find(lexemes: &[Lexeme]) -> Found {
    let mut scanner = Scanner::default();
    for index in 0..lexemes.len() {
        let (before, rest) = lexemes.split_at(index);
        // A word after a dot is a part of a name.
        if !before.last().is_some_and(|previous| previous.is(".")) {
            scanner.step(before, &rest[0], rest);
        }
    }
    scanner.found
}

impl Scanner {
    /// `rest` starts with `lexeme`.
    fn step(&mut self, before: &[Lexeme], lexeme: &Lexeme, rest: &[Lexeme]) {
        let follows = |words| before.last().is_some_and(|previous| previous.is_any(words));
        let expects_table = std::mem::take(&mut self.expects_table);
        let place = self.group.place;
        if lexeme.is_any(&["(", "[", "{"]) {
            let place = match expects_table {
                true => Place::FromClause,
                false if follows(WITH_OWN_FROM) => Place::ArgumentsWithFrom,
                false => Place::Elsewhere,
            };
            self.open(place, follows(&["AS"]));
            self.expects_table = expects_table;
        } else if lexeme.is_any(&[")", "]", "}"]) {
            self.close();
        } else if lexeme.is("WITH") && (before.is_empty() || follows(&["("])) {
            (self.group.place, self.group.enclosing_cte) = (Place::WithClause, None);
            self.group.is_recursive = begins(rest, &["WITH", "RECURSIVE"]);
        } else if lexeme.is("FROM") {
            let compares = matches!(before, [.., word, last]
                if last.is("DISTINCT") && word.is_any(&["IS", "NOT"]));
            if !compares && place != Place::ArgumentsWithFrom {
                (self.group.place, self.expects_table) = (Place::FromClause, true);
            }
        } else if lexeme.is_any(&["JOIN", "TABLE"]) {
            self.expects_table = true;
        } else if lexeme.is(",") {
            self.expects_table = place == Place::FromClause;
        } else if lexeme.is_any(AFTER_TABLES) || begins(rest, &["GROUP", "BY"]) {
            self.group.place = Place::Elsewhere;
        } else if expects_table && lexeme.is_name() {
            let is_invoked = matches!(before, [.., word, open] if word.is("TABLE") && open.is("("));
            self.add_name(rest, is_invoked);
        } else if place == Place::WithClause && follows(&["WITH", "RECURSIVE", ","]) {
            self.group.open_cte = Some(name_of(lexeme).into());
        } else if starts_windows(rest) {
            self.group.place = Place::Elsewhere;
        }
    }

    fn open(&mut self, place: Place, follows_as: bool) {
        let defines_cte = follows_as && self.group.place == Place::WithClause;
        let enclosing_cte = match defines_cte && self.group.is_recursive {
            true => self.group.open_cte.clone(),
            false => self.group.enclosing_cte.clone(),
        };
        let inner = Group { place, defines_cte, enclosing_cte, ..Group::default() };
        self.outer.push(std::mem::replace(&mut self.group, inner));
    }

    fn close(&mut self) {
        let closed = std::mem::replace(&mut self.group, self.outer.pop().unwrap_or_default());
        for name in closed.ctes {
            self.ctes.entry(name).and_modify(|count| *count -= 1);
        }
        if let Some(name) = self.group.open_cte.take_if(|_| closed.defines_cte) {
            *self.ctes.entry(Rc::clone(&name)).or_default() += 1;
            self.group.ctes.push(name);
        }
    }

    /// `rest` starts with a name that stands where a table can.
    fn add_name(&mut self, rest: &[Lexeme], is_invoked: bool) {
        let (name, after) = dotted_name(rest);
        let (is_bare, is_call) = (name.schema.is_none(), begins(after, &["("]));
        let is_cte = self.group.enclosing_cte.as_deref() == Some(&name.name)
            || self.ctes.get(&*name.name).is_some_and(|count| *count > 0);
        if is_call && is_invoked {
            self.found.functions.push((name, rest[0].at));
        } else if !(is_bare && (is_call || is_cte)) {
            // A bare name before a parenthesis is a keyword, such as UNNEST or LATERAL.
            self.found.tables.push((name, rest[0].at));
        }
    }
}

/// The name that `lexemes` starts with, and what follows it.
fn dotted_name<'s, 'a>(lexemes: &'s [Lexeme<'a>]) -> (TableName, &'s [Lexeme<'a>]) {
    let (mut name, mut rest) = (TableName::bare(name_of(&lexemes[0])), &lexemes[1..]);
    while let [dot, part, more @ ..] = rest
        && dot.is(".")
        && part.is_name()
    {
        (name, rest) = (name.followed_by(name_of(part)), more);
    }
    (name, rest)
}

/// WINDOW is not reserved, so it starts a clause only if a window's definition follows.
fn starts_windows(rest: &[Lexeme]) -> bool {
    matches!(rest, [word, name, link, open, ..]
        if word.is("WINDOW") && name.is_name() && link.is("AS") && open.is("("))
}
