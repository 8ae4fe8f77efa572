//! Lexemes nested by their parentheses, and the places where a SELECT names its tables.

use std::ops::Deref;

use crate::sql::{Kind, Lexeme};

/// A lexeme. If it is `(`, it stands for the whole group.
pub struct Node<'a> {
    lexeme: Lexeme<'a>,
    pub inside: Vec<Node<'a>>,
    pub close: Option<Lexeme<'a>>,
}

impl<'a> Deref for Node<'a> {
    type Target = Lexeme<'a>;

    fn deref(&self) -> &Lexeme<'a> {
        &self.lexeme
    }
}

pub fn nest<'a>(lexemes: &[Lexeme<'a>]) -> Vec<Node<'a>> {
    fn read<'a>(rest: &mut &[Lexeme<'a>], nested: bool) -> (Vec<Node<'a>>, Option<Lexeme<'a>>) {
        let mut nodes = Vec::new();
        while let Some(&lexeme) = rest.split_off_first() {
            if nested && lexeme.is(")") {
                return (nodes, Some(lexeme));
            }
            let (inside, close) = if lexeme.is("(") { read(rest, true) } else { (vec![], None) };
            nodes.push(Node { lexeme, inside, close });
        }
        (nodes, None)
    }
    read(&mut &*lexemes, false).0
}

pub fn begins(nodes: &[Node], texts: &[&str]) -> bool {
    nodes.len() >= texts.len() && nodes.iter().zip(texts).all(|(node, text)| node.is(text))
}

impl Node<'_> {
    pub fn is_set_operator(&self) -> bool {
        self.is_any(&["UNION", "INTERSECT", "EXCEPT"])
    }

    pub fn is_query(&self) -> bool {
        self.inside
            .first()
            .is_some_and(|first| first.is_any(&["SELECT", "WITH", "TABLE", "VALUES"]))
            || self.inside.iter().any(Self::is_set_operator)
    }

    /// For a group in a FROM clause: whether it holds a query, as opposed to a list of tables.
    fn is_derived_table(&self) -> bool {
        self.is_query()
            || match &self.inside[..] {
                [only] => only.is_derived_table(),
                [first, next, ..] => first.is("(") && next.is_any(&["ORDER", "LIMIT"]),
                [] => false,
            }
    }
}

/// The text after the word SELECT, divided into tables and everything else.
pub struct Select<'n, 'a> {
    /// Each is `name`, `database . name`, or a derived table and perhaps its alias.
    pub tables: Vec<Vec<&'n Node<'a>>>,
    /// Everything that is not a table. It can still hold subqueries.
    pub expressions: Vec<&'n [Node<'a>]>,
}

impl<'n, 'a> Select<'n, 'a> {
    pub fn of(nodes: &'n [Node<'a>]) -> Self {
        let (list, rest) = split_where(nodes, starts_tables);
        let mut select = Self::from(rest.get(1..).unwrap_or_default());
        select.expressions.push(list);
        select
    }

    pub fn from(nodes: &'n [Node<'a>]) -> Self {
        let (tables, clauses) = split_where(nodes, ends_tables);
        let mut select = Self::without_tables(clauses);
        select.add_tables(tables);
        select
    }

    pub fn without_tables(nodes: &'n [Node<'a>]) -> Self {
        Self { tables: Vec::new(), expressions: vec![nodes] }
    }

    fn add_tables(&mut self, mut nodes: &'n [Node<'a>]) {
        while !nodes.is_empty() {
            let (table, rest) =
                split_where(nodes, |rest| rest[0].is_any(&[",", "JOIN", "STRAIGHT_JOIN"]));
            let options = self.add_table(table);
            self.expressions.push(options);
            nodes = rest.get(1..).unwrap_or_default();
        }
    }

    /// Returns what follows the table: its alias, index hints, join condition and the like.
    fn add_table(&mut self, mut nodes: &'n [Node<'a>]) -> &'n [Node<'a>] {
        loop {
            nodes = match nodes {
                [brace, _odbc, rest @ ..] if brace.is("{") => rest,
                [first, rest @ ..] if first.is(".") || begins(nodes, &["LATERAL", "("]) => rest,
                _ => break,
            };
        }
        match nodes {
            [group, rest @ ..] if group.is_derived_table() => {
                let alias = rest.iter().take(2).find(|node| !node.is("AS"));
                let alias = alias.filter(|alias| alias.is_name());
                self.tables.push([group].into_iter().chain(alias).collect());
                rest
            }
            [group, rest @ ..] if group.is("(") => {
                self.add_tables(&group.inside);
                rest
            }
            [database, dot, name, rest @ ..] if dot.is(".") && name.is_name() => {
                self.tables.push(vec![database, dot, name]);
                rest
            }
            // This is JSON_TABLE, which is checked as a function call.
            [_, arguments, ..] if arguments.is("(") => nodes,
            [name, rest @ ..] if name.is_name() && !name.is_any(&["DUAL", "SELECT", "TABLE"]) => {
                self.tables.push(vec![name]);
                rest
            }
            _ => nodes,
        }
    }
}

/// Splits before the first position where `fits` is true. A position after FOR, as in `USE INDEX
/// FOR JOIN`, is skipped.
fn split_where<'n, 'a>(
    nodes: &'n [Node<'a>],
    fits: impl Fn(&[Node]) -> bool,
) -> (&'n [Node<'a>], &'n [Node<'a>]) {
    let follows_for = |at: usize| at > 0 && nodes[at - 1].is("FOR");
    let found = (0..nodes.len()).find(|at| fits(&nodes[*at..]) && !follows_for(*at));
    nodes.split_at(found.unwrap_or(nodes.len()))
}

/// Whether a FROM clause starts here. The FROM in `nth_value(x, 2) FROM FIRST OVER w` starts none.
fn starts_tables(rest: &[Node]) -> bool {
    match rest {
        [from, end, next, more @ ..] if from.is("FROM") && end.is_any(&["FIRST", "LAST"]) => {
            !(next.is("OVER") || next.is_any(&["RESPECT", "IGNORE"]) && begins(more, &["NULLS"]))
        }
        _ => begins(rest, &["FROM"]),
    }
}

/// Whether the FROM clause ends here. A wrong "yes" would hide the tables that follow, so a word
/// that can also be a name is not enough.
fn ends_tables(rest: &[Node]) -> bool {
    match rest {
        [word, ..] if word.is_any(&["WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "FETCH"]) => true,
        [word, name, next, ..] if word.is("WINDOW") && name.kind != Kind::Symbol => next.is("AS"),
        _ => false,
    }
}
