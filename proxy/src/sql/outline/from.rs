//! Outlines a FROM clause.

use dq_api::TableName;

use super::tokens::{
    Token, Tokens, is_in_index_hint, outside_brackets, split, starts, starts_subquery, take,
    take_group,
};
use super::{FromItem, Join, Reader, Source};

const SEPARATORS: &[&str] = &[",", "JOIN", "STRAIGHT_JOIN"];
const JOIN_KINDS: &[&str] = &["NATURAL", "LEFT", "RIGHT", "FULL", "OUTER", "INNER", "CROSS"];
/// What can follow a table in place of an alias.
#[rustfmt::skip]
const OPTIONS: &[&[&str]] = &[
    &["ON"], &["USING"], &["NOT"], &["INDEXED", "BY"], &["TABLESAMPLE"], &["USE", "INDEX"],
    &["USE", "KEY"], &["FORCE", "INDEX"], &["FORCE", "KEY"], &["IGNORE", "INDEX"], &["IGNORE", "KEY"],
];

impl<'r> Reader<'r> {
    pub(super) fn items(&mut self, mut tokens: Tokens) -> Option<Vec<FromItem>> {
        let (mut items, mut join) = (Vec::new(), Join::default());
        loop {
            let (item, rest) =
                split(tokens, |before, rest| starts(rest, SEPARATORS) && !is_in_index_hint(before));
            let Some((separator, rest)) = rest.split_first() else {
                items.push(self.item(item, join)?);
                return Some(items);
            };
            let follows_comma = separator.is(",");
            let kinds = item.iter().skip(1).rev().take_while(|word| word.is_any(JOIN_KINDS));
            let kinds = if follows_comma { 0 } else { kinds.count() };
            let (bare, kinds) = item.split_at(item.len() - kinds);
            // Where an operand is missing, the first of these words is a name.
            let is_whole = bare.last().is_some_and(Token::may_end_operand);
            items.push(self.item(if is_whole { bare } else { item }, join)?);
            let is_natural = kinds.iter().any(|word| word.is("NATURAL"));
            // Such a join stays open until its condition comes.
            let may_nest =
                !(follows_comma || is_natural || kinds.iter().any(|word| word.is("CROSS")));
            (tokens, join) =
                (rest, Join { follows_comma, is_natural, may_nest, ..Join::default() });
        }
    }

    fn item(&mut self, mut tokens: Tokens, mut join: Join) -> Option<FromItem> {
        let mut item = self.source(&mut tokens)?;
        take(&mut tokens, &["WITH", "ORDINALITY"]);
        if matches!(tokens, [word, open, ..] if word.is("PARTITION") && open.is("(")) {
            take(&mut tokens, &["PARTITION"]);
            take_group(&mut tokens);
        }
        // A period, as in FOR SYSTEM_TIME, is an expression with no clear end before the alias.
        if matches!(tokens, [word, period, ..] if word.is("FOR") && period.is_name()) {
            return None;
        }
        let is_option = |mut rest: Tokens| {
            starts(rest, JOIN_KINDS) || OPTIONS.iter().any(|words| take(&mut rest, words))
        };
        if (take(&mut tokens, &["AS"]) || take(&mut tokens, &["="]) || !is_option(tokens))
            && let Some(alias) = tokens.first().filter(|it| it.is_name_or_string())
        {
            (item.alias, tokens) = (Some((self.name_of)(alias)), &tokens[1..]);
        }
        item.columns = self.take_column_names(&mut tokens);

        let mut conditions = 0;
        for mut rest in outside_brackets(tokens).map(|at| &tokens[at..]) {
            conditions += usize::from(starts(rest, &["ON", "USING"]));
            if take(&mut rest, &["USING"]) {
                join.using.extend(self.take_column_names(&mut rest));
                let alias = take(&mut rest, &["AS"]).then(|| rest.first()).flatten();
                join.using_alias = alias.map(|alias| (self.name_of)(alias));
            }
        }
        join.may_nest = conditions > 1 || join.may_nest && conditions == 0;
        join.condition = self.expression(tokens)?;
        Some(FromItem { join, ..item })
    }

    /// Takes a table, a CTE, a subquery, a function call or a join in parentheses.
    pub(super) fn source(&mut self, tokens: &mut Tokens) -> Option<FromItem> {
        let mut take_word = |word| {
            let is_keyword = tokens.len() > 1 && !self.starts_table(tokens);
            is_keyword && take(tokens, &[word])
        };
        let (is_lateral, is_only, _) = (take_word("LATERAL"), take_word("ONLY"), take_word("."));
        let mut item = FromItem::default();
        if starts_subquery(tokens) {
            item.source = Source::Subquery { query: self.query(take_group(tokens)?)?, is_lateral };
            return Some(item);
        }
        let is_odbc_escape = starts(tokens, &["{"]);
        if let Some(inside) = take_group(tokens) {
            let inside = inside.get(is_odbc_escape.into()..)?;
            item.source = Source::Nested(self.nested(|reader| reader.items(inside))?);
            return Some(item);
        }
        let table = self.place_table(tokens);
        let mut name = match self.take_path(tokens) {
            Some(mut path) => path.parts.pop()?,
            None => (self.name_of)(tokens.split_off_first()?),
        };
        let arguments = take_group(tokens);
        item.arguments = self.expression(arguments.unwrap_or_default())?;
        item.source = match (table, arguments.is_some()) {
            (Some(table), has_arguments) => {
                name.clone_from(&table.name);
                Source::Table { name: table.clone(), is_only, has_arguments }
            }
            (None, true) => Source::Function,
            (None, false) => Source::Cte(name.clone()),
        };
        Some(FromItem { alias: Some(name), ..item })
    }

    /// Whether `tokens` start with the name of one of the guard's tables.
    pub(super) fn starts_table(&self, tokens: Tokens) -> bool {
        offsets_of_parts(tokens).any(|at| self.unplaced.contains_key(&at))
    }

    fn place_table(&mut self, tokens: Tokens) -> Option<&'r TableName> {
        offsets_of_parts(tokens).find_map(|at| self.unplaced.remove(&at))
    }
}

/// The offset of each part of the dotted name that `tokens` start with.
fn offsets_of_parts(tokens: Tokens) -> impl Iterator<Item = usize> {
    let later = tokens.get(1..).unwrap_or_default().as_chunks().0.iter();
    let later = later.take_while(|[dot, _]| dot.is(".")).map(|[_, part]| part);
    tokens.first().into_iter().chain(later).map(|part| part.at)
}
