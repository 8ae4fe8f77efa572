//! `dq schema --values`: asks for each table's sample, and writes what its columns hold.

use dq_api::query::QueryRequest;
use dq_api::schema::{SchemaReply, SchemaRequest, Table, TableColumn};
use dq_api::values::{ColumnValues, Counted, MAX_DISTINCT, Sample, ValuesReply};
use dq_api::{Error, ErrorCode};
use serde::Serialize;

use crate::agent::counted;
use crate::client::Client;

#[derive(Serialize)]
pub struct TableValues {
    table: String,
    sample: Coverage,
    #[serde(flatten)]
    reply: ValuesReply,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Coverage {
    All,
    First,
    Spread,
}

/// Runs the samples that the listing offers, as the role that it was made for.
pub async fn read(
    client: &Client,
    request: &SchemaRequest,
    listing: &mut SchemaReply,
    reason: Option<String>,
) -> Result<Vec<TableValues>, Error> {
    let mut all = Vec::new();
    for Sample { table, sql, max_rows, is_first_rows } in std::mem::take(&mut listing.samples) {
        let query = QueryRequest {
            sql,
            source: Some(listing.source.clone()),
            role: Some(listing.role.clone()),
            reason: reason.clone(),
            session: request.session.clone(),
            ..QueryRequest::default()
        };
        let reply = client.values(&query).await.map_err(|error| in_sample(error, &table))?;
        let sample = match is_first_rows {
            true if reply.rows < max_rows && !reply.truncated => Coverage::All,
            true => Coverage::First,
            false => Coverage::Spread,
        };
        all.push(TableValues { table, sample, reply });
    }
    Ok(all)
}

/// The caller did not write the sample's SQL, so cannot follow advice about it.
fn in_sample(error: Error, table: &str) -> Error {
    use ErrorCode::{QueryError, SyntaxError, Timeout, TooCostly, TooLarge};
    if !matches!(error.code, QueryError | SyntaxError | Timeout | TooCostly | TooLarge) {
        return error;
    }
    let message = format!("cannot sample {table}: {}", error.message);
    Error { message, position: None, ..error }
        .with_hint("use `dq query` on the columns that you need, with a filter or a LIMIT")
}

pub fn if_too_old(error: Error) -> Error {
    if error.code != ErrorCode::BadRequest || !error.message.contains("parameter `samples`") {
        return error;
    }
    ErrorCode::BadRequest
        .because("the proxy is too old for --values")
        .with_hint("use `dq query` with GROUP BY on the column")
}

impl TableValues {
    pub fn is_of(&self, table: &Table) -> bool {
        self.table == table.name
    }

    pub fn heading(&self) -> String {
        let rows = counted(self.reply.rows, "row");
        let mut heading = match self.sample {
            Coverage::All if self.reply.rows == 0 => "sample: the table has no rows".into(),
            Coverage::All => format!("sample: all {rows}"),
            Coverage::First => format!("sample: the first {rows}; later ones may differ"),
            Coverage::Spread => format!("sample: {rows}; the rest may hold other values"),
        };
        let mut shown = self.reply.columns.iter().flat_map(|it| it.common.iter().chain(&it.keys));
        if shown.any(|value| value.is_cut) {
            heading += "; a value with … after it is cut";
        }
        heading
    }

    /// What the column at `position` holds, such as `'paid' 80%, 'open' 15%; NULL 5%`.
    pub fn of_column(&self, position: usize, column: &TableColumn) -> String {
        let Some(values) = self.reply.columns.get(position) else { return "not sampled".into() };
        let ColumnValues { nulls, common, range, keys, too_large, .. } = values;
        // A pseudonym says nothing by itself.
        let common = if column.mask.is_some() { &[] } else { common.as_slice() };
        let more_keys = if values.has_more_keys { ", and more" } else { "" };
        let parts = [
            range.as_ref().map(|ends| ends.join(" to ")),
            self.frequent(common, values.distinct),
            (!keys.is_empty()).then(|| format!("JSON keys {}{more_keys}", self.list(keys))),
            too_large.map(|rows| format!("too large to sample {}", self.share(rows))),
            (*nulls > 0).then(|| format!("NULL {}", self.share(*nulls))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    fn frequent(&self, common: &[Counted], distinct: usize) -> Option<String> {
        let or_more = if distinct >= MAX_DISTINCT { "+" } else { "" };
        let count = format!("{distinct}{or_more} distinct");
        match common.first() {
            None => (distinct > 0).then_some(count),
            Some(_) if common.len() == distinct => Some(self.list(common)),
            Some(first) if first.rows == 1 => {
                Some(format!("{count}, such as {}", self.list(common)))
            }
            Some(_) => Some(format!("{count}, most often {}", self.list(common))),
        }
    }

    /// Shares are left out where no value repeats.
    fn list(&self, values: &[Counted]) -> String {
        let repeats = values.iter().any(|value| value.rows > 1);
        let item = |Counted { literal, rows, is_cut }: &Counted| {
            let share = if repeats { format!(" {}", self.share(*rows)) } else { String::new() };
            format!("{literal}{}{share}", if *is_cut { "…" } else { "" })
        };
        values.iter().map(item).collect::<Vec<_>>().join(", ")
    }

    /// Only all rows are 100%. A count is never shown, because it could be taken for the table's.
    fn share(&self, rows: u64) -> String {
        match (100.0 * rows as f64 / self.reply.rows as f64).round() {
            0.0 => "<1%".into(),
            100.0 if rows < self.reply.rows => ">99%".into(),
            percent => format!("{percent}%"),
        }
    }
}
