//! Downloads the queries that match the filters, in the formats of `dqctl audit export`.

use std::io;

use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use dq_api::audit::FeedLine;
use dq_api::{Error, ErrorCode};
use dq_common::output::QueryFormat;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use maud::{Markup, html};

use super::filters::Filters;
use crate::policy::Auditor;
use crate::web::console::view::ErrorPage;
use crate::web::console::{Authorized, ConsoleState};

const FORMATS: [(&str, QueryFormat); 3] =
    [("csv", QueryFormat::Csv), ("jsonl", QueryFormat::Jsonl), ("ocsf", QueryFormat::Ocsf)];

pub fn links(filters: &Filters) -> Markup {
    html! {
        span.help { "Export as" }
        @for (name, _) in FORMATS {
            a.button href=(filters.link("export", &[("format", name)])) { (name.to_uppercase()) }
        }
    }
}

pub async fn export(
    State(console): ConsoleState,
    auditor: Authorized<Auditor>,
    uri: Uri,
) -> Result<Response, ErrorPage> {
    let filters = Filters::of(&uri);
    let asked = FORMATS.into_iter().find(|(name, _)| *name == filters.get("format"));
    let (name, format) = asked
        .ok_or_else(|| ErrorCode::BadRequest.because("`format` must be csv, jsonl or ocsf"))?;
    let search = filters.parse()?;
    let log =
        console.service.read_log(&auditor, format!("an export as {name}"), Some(&search)).await?;

    let mut start = Vec::new();
    let start = format.write_start(&mut start).map(|()| start);
    let batches = log.into_queries(search, None).map(move |batch| write(format, batch));
    let (media_type, ending) = match format {
        QueryFormat::Csv => ("text/csv; charset=utf-8", "csv"),
        QueryFormat::Jsonl => ("application/x-ndjson", "jsonl"),
        QueryFormat::Ocsf => ("application/x-ndjson", "ocsf.jsonl"),
    };
    let file = format!("dq-queries-{}.{ending}", Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let headers = [
        (CONTENT_TYPE, media_type.into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{file}\"")),
    ];
    Ok((headers, Body::from_stream(stream::iter([start]).chain(batches))).into_response())
}

/// An error aborts the connection, so that the browser does not mistake a partial download for a
/// complete one.
fn write(format: QueryFormat, batch: Result<Vec<FeedLine>, Error>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in batch.map_err(io::Error::other)? {
        match line {
            FeedLine::Query(logged) => format.write(&mut bytes, &logged)?,
            FeedLine::Error(error) => return Err(io::Error::other(error)),
            FeedLine::Next(_) => {}
        }
    }
    Ok(bytes)
}
