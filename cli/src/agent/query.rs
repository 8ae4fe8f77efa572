//! `dq query`.

use std::io::{self, IsTerminal};

use dq_api::query::{QueryReply, QueryRequest};
use dq_api::{Error, ErrorCode};

use super::args::QueryArgs;
use super::budget::{Budget, DEFAULT_ROWS};
use super::format::Format;
use super::{client, counted, export, sql, stdout};
use crate::output::{CommandError, notice};

pub async fn run(args: QueryArgs) -> Result<(), CommandError> {
    let request = QueryRequest { max_rows: args.limit, ..sql::request(args.statement)? };
    if let Some(path) = &args.out {
        let exported = export::run(&request, path, args.format).await;
        return exported.map_err(|failure| sql::with_sql_context(failure, &request));
    }
    if args.format == Some(Format::Parquet) {
        return Err(export::parquet_is_not_text().into());
    }
    let max_rows = args.limit.unwrap_or(DEFAULT_ROWS);
    let request = QueryRequest { max_rows: Some(max_rows), ..request };
    let reply =
        client()?.query(&request).await.map_err(|error| sql::with_sql_context(error, &request))?;
    let usual = if io::stdout().is_terminal() { Format::Table } else { Format::Csv };
    let format = args.format.unwrap_or(usual);
    show(&reply, format, args.limit, Budget::new(args.full).for_rows(max_rows))
}

fn show(
    reply: &QueryReply,
    format: Format,
    limit: Option<u64>,
    budget: Budget,
) -> Result<(), CommandError> {
    let mut output = format.render(&reply.columns, &reply.rows)?;
    let mut more_rows = reply.truncated.then(|| MoreRows::after(reply.rows.len(), limit));
    let mut shortened_cells = 0;
    if matches!(format, Format::Json | Format::Jsonl) {
        if let Some(more) = more_rows.filter(|more| *more != MoreRows::AtGivenLimit) {
            let rows = counted(reply.rows.len(), "row");
            return Err(json_too_large(&format!("has more than {rows}"), more.hint()).into());
        }
        if !budget.fits(&output) {
            let hint = "select less, or use --limit N, --full or --out FILE";
            return Err(json_too_large(&format!("is over {budget}"), hint).into());
        }
    }
    let mut rows = reply.rows.len();
    if !budget.fits(&output) {
        let fitted = budget.fit(format, &reply.columns, &reply.rows)?.ok_or_else(|| {
            let columns = counted(reply.columns.len(), "column");
            ErrorCode::TooLarge
                .because(format!("one row of these {columns} is over {budget}"))
                .with_hint("select fewer columns, or use --full or --out FILE")
        })?;
        if fitted.rows < rows {
            more_rows = Some(MoreRows::OverBudget);
        }
        (output, rows, shortened_cells) = (fitted.output, fitted.rows, fitted.shortened_cells);
    }
    stdout::print(&output)?;
    reply.notes.iter().for_each(|note| notice(note));
    if let Some(more) = more_rows {
        let why = match more {
            MoreRows::OverBudget => format!(" ({budget})"),
            MoreRows::AtProxyLimit => " (the most for one reply)".into(),
            MoreRows::AtDefault | MoreRows::AtGivenLimit => String::new(),
        };
        notice(&format!("cut at {}{why}, more exist; {}", counted(rows, "row"), more.hint()));
    }
    if shortened_cells > 0 {
        let cells = counted(shortened_cells, "cell");
        notice(&format!(
            "{cells} shortened to fit {budget}; select less, or use --full or --out FILE"
        ));
    }
    Ok(())
}

/// Why the output lacks some of the result's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MoreRows {
    AtDefault,
    AtGivenLimit,
    AtProxyLimit,
    OverBudget,
}

impl MoreRows {
    fn after(rows: usize, limit: Option<u64>) -> Self {
        match limit {
            _ if (rows as u64) < limit.unwrap_or(DEFAULT_ROWS) => Self::AtProxyLimit,
            Some(_) => Self::AtGivenLimit,
            None => Self::AtDefault,
        }
    }

    /// What to do to get the other rows. It names only the options that would help.
    fn hint(self) -> &'static str {
        match self {
            Self::AtDefault => "filter or aggregate, or use --limit N or --out FILE",
            Self::AtGivenLimit => "filter or aggregate, raise --limit, or use --out FILE",
            Self::AtProxyLimit => "filter or aggregate, or use --out FILE",
            Self::OverBudget => "select fewer columns, or use --full or --out FILE",
        }
    }
}

/// The error for JSON that does not fit. JSON is never cut, because a program would mistake part of
/// a result for the whole.
fn json_too_large(why: &str, hint: &str) -> Error {
    let message = format!("the result {why}, and JSON is never cut unasked");
    ErrorCode::TooLarge.because(message).with_hint(hint)
}
