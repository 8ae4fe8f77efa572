//! Outlines a query: its CTEs, its operands, and the clauses of each SELECT.

use super::expression::{AFTER_OPERAND, Path};
use super::tokens::{
    SET_OPERATORS, Token, Tokens, ends, is_in_index_hint, list, outside_brackets, split, starts,
    take, take_group,
};
use super::{Cte, Operand, Output, Query, Reader, Reference, Select};
use crate::sql::Kind;

const DISTINCT: &[&str] = &["DISTINCT", "DISTINCTROW", "UNIQUE"];
const DIRECTIONS: &[&str] = &["ASC", "DESC", "NULLS", "FIRST", "LAST"];

impl Reader<'_> {
    pub(super) fn query(&mut self, mut tokens: Tokens) -> Option<Query> {
        self.nested(|reader| {
            let mut query = Query::default();
            if take(&mut tokens, &["WITH"]) {
                reader.take_ctes(&mut tokens, &mut query)?;
            }
            while let (operand, [operator, rest @ ..]) =
                split(tokens, |_, rest| starts(rest, SET_OPERATORS))
            {
                query.operands.push(reader.operand(operand)?);
                tokens = rest;
                query.compares_rows |= !(take(&mut tokens, &["ALL"]) && operator.is("UNION"));
                take(&mut tokens, &["DISTINCT"]);
            }
            let is_parenthesized = starts(tokens, &["("]);
            let (last, order) = split(tokens, |before, rest| match is_parenthesized {
                true => !before.is_empty(),
                false => starts(rest, &["ORDER", "LIMIT"]) && !is_in_index_hint(before),
            });
            query.operands.push(reader.operand(last)?);
            reader.add_order(order, &mut query).map(|()| query)
        })
    }

    fn take_ctes(&mut self, tokens: &mut Tokens, query: &mut Query) -> Option<()> {
        query.is_recursive = take(tokens, &["RECURSIVE"]);
        loop {
            let name = (self.name_of)(tokens.split_off_first()?);
            let columns = self.take_column_names(tokens);
            for word in ["AS", "NOT", "MATERIALIZED"] {
                take(tokens, &[word]);
            }
            query.ctes.push(Cte { name, columns, query: self.query(take_group(tokens)?)? });
            if take(tokens, &["CYCLE"]) {
                *tokens = split(tokens, |_, rest| starts(rest, &["RESTRICT"])).1.get(1..)?;
            }
            if !take(tokens, &[","]) {
                return Some(());
            }
        }
    }

    fn add_order(&mut self, tokens: Tokens, query: &mut Query) -> Option<()> {
        let (mut terms, limit) = split(tokens, |_, rest| starts(rest, &["LIMIT"]));
        take(&mut terms, &["ORDER", "BY"]);
        for term in list(terms) {
            match term {
                [name, rest @ ..]
                    if name.is_name() && rest.iter().all(|it| it.is_any(DIRECTIONS)) =>
                {
                    query.order_names.push(Reference::Column(vec![(self.name_of)(name)]));
                }
                _ => self.add_terms(term, &mut query.order)?,
            }
        }
        self.add_expression(limit.get(1..).unwrap_or_default(), &mut query.order)
    }

    fn operand(&mut self, mut tokens: Tokens) -> Option<Operand> {
        if let Some(inside) = take_group(&mut tokens) {
            return self.query(inside).filter(|_| tokens.is_empty()).map(Operand::Parenthesized);
        }
        let mut select = Select::default();
        if take(&mut tokens, &["SELECT"]) {
            self.add_select(tokens, &mut select)?;
        } else if take(&mut tokens, &["TABLE"]) {
            select.outputs.push(Output::Star(Vec::new()));
            select.from = self.items(tokens)?;
        } else {
            take(&mut tokens, &["VALUES"]).then_some(())?;
            select.outputs.push(Output::Columns(self.expression(tokens)?));
        }
        Some(Operand::Select(select))
    }

    /// `tokens` follow the word SELECT.
    fn add_select(&mut self, mut tokens: Tokens, select: &mut Select) -> Option<()> {
        if take(&mut tokens, &["DISTINCT", "ON"]) {
            self.add_terms(take_group(&mut tokens)?, &mut select.clauses)?;
        }
        while starts(tokens, &["ALL", "DISTINCT"]) || starts(tokens, self.rules.select_options) {
            select.outputs_affect_rows |= tokens.split_off_first()?.is_any(DISTINCT);
        }
        let (outputs, mut rest) =
            split(tokens, |before, rest| starts_from(before, rest) || starts_clause(before, rest));
        select.outputs = list(outputs).map(|it| self.output(it)).collect::<Option<_>>()?;
        select.outputs_affect_rows |= self.rules.row_picking_aggregates.iter().any(|aggregate| {
            outputs.iter().any(|it| it.is_name() && it.unquoted().eq_ignore_ascii_case(aggregate))
        });
        if take(&mut rest, &["FROM"]) {
            let items;
            (items, rest) =
                split(rest, |before, rest| starts_clause(before, rest) || skips_rows(rest));
            select.from = self.items(items)?;
        }
        while let [word, after @ ..] = rest {
            let mut clause;
            (clause, rest) = split(after, starts_clause);
            if word.is("GROUP") && take(&mut clause, &["BY"]) {
                self.add_terms(clause, &mut select.clauses)?;
            } else if word.is("HAVING") {
                self.add_expression(clause, &mut select.having)?;
            } else {
                self.add_expression(clause, &mut select.clauses)?;
            }
        }
        Some(())
    }

    fn output(&mut self, tokens: Tokens) -> Option<Output> {
        let mut after_path = tokens;
        let path = self.take_path(&mut after_path).filter(|_| after_path.is_empty());
        let (value, name) = match (tokens, path) {
            ([star], _) if star.is("*") => return Some(Output::Star(Vec::new())),
            (_, Some(Path { parts, has_star: true })) => return Some(Output::Star(parts)),
            (_, Some(Path { mut parts, .. })) => (tokens, parts.pop()),
            _ if outside_brackets(tokens).any(|at| take(&mut &tokens[at..], &[".", "*"])) => {
                return self.expression(tokens).map(Output::Columns);
            }
            ([value @ .., word, alias], _) if word.is("AS") => (value, self.output_name(alias)),
            ([value @ .., alias], _) if ends_in_alias(tokens) => (value, self.output_name(alias)),
            _ => (tokens, None),
        };
        Some(Output::Column { name, value: self.expression(value)? })
    }

    /// `None` if a server may change the alias, by trimming its start or by reading its escapes.
    fn output_name(&self, alias: &Token) -> Option<String> {
        let name = (self.name_of)(alias);
        let may_change = name.starts_with(|it: char| it.is_whitespace() || it.is_control())
            || alias.kind == Kind::String && name.contains('\\');
        (!may_change).then_some(name)
    }
}

/// Whether an output column ends in an alias without AS. The unit of an interval is not one.
fn ends_in_alias(tokens: Tokens) -> bool {
    let [.., before, last] = tokens else { return false };
    (last.is_name() || last.kind == Kind::String && before.kind != Kind::String)
        && before.may_end_operand()
        && !last.is_any(AFTER_OPERAND)
        && !outside_brackets(tokens).any(|at| tokens[at].is("INTERVAL"))
}

/// FROM also appears in `IS DISTINCT FROM` and in `nth_value(x, 2) FROM FIRST OVER w`.
fn starts_from(before: Tokens, rest: Tokens) -> bool {
    let is_in_window_call = matches!(rest, [_, end, next, ..]
        if end.is_any(&["FIRST", "LAST"]) && next.is_any(&["OVER", "RESPECT", "IGNORE"]));
    starts(rest, &["FROM"]) && !ends(before, &["DISTINCT"]) && !is_in_window_call
}

fn starts_clause(before: Tokens, rest: Tokens) -> bool {
    match rest {
        [word, ..] if word.is_any(&["WHERE", "HAVING"]) => true,
        [word, by, ..] if word.is("GROUP") => by.is("BY") && !is_in_index_hint(before),
        [word, _name, link, open, ..] => word.is("WINDOW") && link.is("AS") && open.is("("),
        _ => false,
    }
}

/// Whether OFFSET or FETCH starts here. Some dialects also allow those words as names.
fn skips_rows(rest: Tokens) -> bool {
    let [word, next, ..] = rest else { return false };
    word.is("OFFSET") && matches!(next.kind, Kind::Number | Kind::Placeholder)
        || word.is("FETCH") && next.is_any(&["FIRST", "NEXT"])
}
