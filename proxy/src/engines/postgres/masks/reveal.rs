//! Turns pseudonyms into values and back, as the source's revealing login.

use std::collections::{BTreeMap, BTreeSet};

use dq_api::Error;
use dq_api::masks::{Domain, Pseudonym};
use dq_api::query::Param;
use postgres_protocol::escape::escape_identifier;

use super::reveal_schema;
use crate::engines::masks::{MaskedSource, Revealed, key_is_missing, no_reveal_login, not_set_up};
use crate::engines::postgres::Postgres;
use crate::engines::postgres::request::{Purpose, Request};
use crate::query::{Deadline, Row, Statement};

pub async fn values(
    source: &MaskedSource,
    wanted: &BTreeSet<Pseudonym>,
    deadline: Deadline,
) -> Result<BTreeMap<Pseudonym, String>, Error> {
    // The first condition spares the columns of other domains their scan.
    let sql = format!(
        "SELECT DISTINCT pseudonym, value FROM {}.pseudonyms
         WHERE domain = ANY ($1::text[]) AND pseudonym = ANY ($2::text[])",
        escape_identifier(&reveal_schema(source))
    );
    let domains: BTreeSet<_> = wanted.iter().map(Pseudonym::domain).collect();
    let statement = Statement { sql: &sql, params: &[array(domains), array(wanted)] };
    let mut revealed = Revealed::default();
    read(source, statement, deadline, |row| revealed.add(row)).await?;
    Ok(revealed.values)
}

pub async fn pseudonym(
    source: &MaskedSource,
    domain: &Domain,
    value: &str,
    deadline: Deadline,
) -> Result<Pseudonym, Error> {
    let sql = format!(
        "SELECT $1::text || '_' || left(encode(sha256(outer_key || sha256(
             inner_key || convert_to($1::text || ':' || $2::text, getdatabaseencoding()))), 'hex'), 16)
         FROM {}.key",
        escape_identifier(&reveal_schema(source))
    );
    let (params, mut found) = ([domain.to_string(), value.into()].map(Param::from), None);
    let keep = |row: &Row| {
        found = row.cells().flatten().next().and_then(|text| text.parse().ok());
        Ok(())
    };
    read(source, Statement { sql: &sql, params: &params }, deadline, keep).await?;
    found.ok_or_else(key_is_missing)
}

async fn read(
    source: &MaskedSource,
    statement: Statement<'_>,
    deadline: Deadline,
    take: impl FnMut(&Row) -> Result<(), Error>,
) -> Result<(), Error> {
    let engine = source.reveal.as_ref().and_then(|login| Postgres::for_one_statement(login).ok());
    let engine = engine.ok_or_else(no_reveal_login)?;
    let request =
        Request { purpose: Purpose::Reveal, ..Request::fixed(statement.sql, deadline.at) };
    engine.read_request(request, statement, deadline, take).await.map_err(|error| {
        match error.sqlstate.as_deref() {
            // The view does not exist, or was made for another login.
            Some("42P01" | "42501") => not_set_up(),
            _ => error,
        }
    })
}

/// Domains and pseudonyms hold no character that needs an escape.
fn array(items: impl IntoIterator<Item = impl std::fmt::Display>) -> Param {
    Param::List(items.into_iter().map(|item| item.to_string()).collect())
}
