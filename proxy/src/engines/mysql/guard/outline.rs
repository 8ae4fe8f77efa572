//! Reduces a statement to an outline without expressions, which sqlparser then parses. The text
//! that runs is never changed.
//!
//! The two servers have dozens of expression forms and table options that sqlparser lacks, and none
//! of them can name a table except in a subquery. So each query keeps its CTEs, its tables and its
//! subqueries, and the server finds any mistake in the rest. Function calls are checked on the
//! lexemes.

use sqlparser::keywords::Keyword::{self, AS, FROM, RECURSIVE, SELECT, UNION, WITH};
use sqlparser::tokenizer::TokenWithSpan;

use super::nodes::{Node, Select, begins, nest};
use crate::sql::{Kind, Lexeme, token};

const KEYWORDS: &[Keyword] = &[SELECT, FROM, UNION, WITH, RECURSIVE, AS];

pub fn of(lexemes: &[Lexeme]) -> Vec<TokenWithSpan> {
    let mut outline = Outline(Vec::new());
    outline.query(&nest(lexemes));
    outline.0
}

struct Outline(Vec<TokenWithSpan>);

impl Outline {
    fn put(&mut self, place: &Lexeme, texts: &[&'static str]) {
        self.0.extend(texts.iter().map(|text| token(&place.standing_for(text), KEYWORDS)));
    }

    fn name(&mut self, name: &Lexeme) {
        self.0.push(token(&Lexeme { kind: Kind::Name, ..*name }, &[]));
    }

    /// Makes the parse fail at `node`. Text that was not understood must be refused, not skipped.
    fn reject(&mut self, node: &Node) {
        self.put(node, &["}"]);
    }

    fn query(&mut self, mut nodes: &[Node]) {
        if let [with, rest @ ..] = nodes
            && with.is("WITH")
        {
            nodes = self.ctes(with, rest, !has_operand_with_ctes(nodes));
        }
        for operand in nodes.split_inclusive(Node::is_set_operator) {
            match operand {
                [operand @ .., operator] if operator.is_set_operator() => {
                    self.operand(operand);
                    self.put(operator, &["UNION"]);
                }
                _ => self.operand(operand),
            }
        }
    }

    /// Writes a WITH clause, and returns the nodes that follow it. Unless `hides_tables` is true,
    /// the CTEs lose their names, so that every reference to one is reported as a table.
    fn ctes<'n, 'a>(
        &mut self,
        with: &Node,
        mut rest: &'n [Node<'a>],
        hides_tables: bool,
    ) -> &'n [Node<'a>] {
        self.put(with, &["WITH"]);
        if begins(rest, &["RECURSIVE"]) {
            self.put(with, &["RECURSIVE"]);
            rest = &rest[1..];
        }
        loop {
            let (name, body, tail) = match rest {
                [name, word, body, tail @ ..] if word.is("AS") => (name, body, tail),
                [name, _columns, word, body, tail @ ..] if word.is("AS") => (name, body, tail),
                _ => return rest,
            };
            self.name(&if hides_tables { **name } else { name.standing_for("``") });
            self.put(name, &["AS"]);
            self.subquery(body);
            rest = tail;
            if begins(rest, &["CYCLE"]) {
                let end = rest.iter().position(|node| node.is_any(&["RESTRICT", "("]));
                rest =
                    &rest[end.filter(|end| rest[*end].is("RESTRICT")).map_or(0, |end| end + 1)..];
            }
            match rest {
                [comma, more @ ..] if comma.is(",") => {
                    self.put(comma, &[","]);
                    rest = more;
                }
                _ => return rest,
            }
        }
    }

    /// Writes `SELECT x, (subquery), … FROM table, …`.
    fn operand(&mut self, nodes: &[Node]) {
        let nodes = match nodes {
            [first, rest @ ..] if first.is_any(&["ALL", "DISTINCT"]) => rest,
            _ => nodes,
        };
        let [first, rest @ ..] = nodes else { return };
        let select = match first {
            _ if first.is("SELECT") => Select::of(rest),
            _ if first.is("TABLE") => Select::from(rest),
            _ if first.is_any(&["VALUES", "("]) => Select::without_tables(rest),
            _ => return self.reject(first),
        };
        self.put(first, &["SELECT", "x"]);
        if first.is("(") {
            self.put(first, &[","]);
            self.subquery(first);
        }
        select.expressions.iter().for_each(|nodes| self.subqueries_in(nodes));
        for (index, table) in select.tables.iter().enumerate() {
            self.put(first, &[if index == 0 { "FROM" } else { "," }]);
            for node in table {
                match node {
                    _ if node.is("(") => self.subquery(node),
                    _ if node.is(".") => self.put(node, &["."]),
                    _ => self.name(node),
                }
            }
        }
    }

    fn subqueries_in(&mut self, nodes: &[Node]) {
        for node in nodes {
            if node.is_query() {
                self.put(node, &[","]);
                self.subquery(node);
            } else if node.is_any(&["SELECT", "TABLE"]) {
                self.reject(node);
            } else {
                self.subqueries_in(&node.inside);
            }
        }
    }

    fn subquery(&mut self, group: &Node) {
        if !group.is("(") {
            return self.reject(group);
        }
        self.put(group, &["("]);
        self.query(&group.inside);
        group.close.iter().for_each(|close| self.put(close, &[")"]));
    }
}

/// Whether an operand of this query has its own WITH clause, as in `(WITH b AS …) UNION SELECT …`.
/// MySQL lets that clause replace the query's own, in the other operands too.
fn has_operand_with_ctes(nodes: &[Node]) -> bool {
    nodes.iter().enumerate().any(|(index, node)| {
        // An operand follows the last CTE's body or CYCLE clause, a set operator, or nothing.
        let is_operand = nodes[..index].last().is_none_or(|previous| {
            previous.is_set_operator()
                || previous.is_any(&["ALL", "DISTINCT", "RESTRICT"])
                || previous.is_query()
        });
        is_operand && (begins(&node.inside, &["WITH"]) || has_operand_with_ctes(&node.inside))
    })
}
