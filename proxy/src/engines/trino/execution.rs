//! One statement, from its submission to its last page.

use std::sync::Arc;

use bytes::BytesMut;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout_at;

use super::coordinator::PageLink;
use super::error::{Failure, ServerError};
use super::page::{Page, Part};
use super::session::{Session, clean_up};
use super::types::ResultColumn;
use crate::engines::shared::error::no_answer;
use crate::engines::shared::pool::give_up_time;
use crate::query::RowMemory;

/// The name of [`Request::prepared`].
pub const PREPARED: &str = "dq";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'?');

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub sql: &'a str,
    /// The text of the prepared statement that `sql` refers to.
    pub prepared: Option<&'a str>,
}

/// Dropping it stops the statement on the cluster.
pub struct Execution {
    pub session: Arc<Session>,
    /// Known by the first row, or by the end.
    pub columns: Option<Vec<ResultColumn>>,
    pub memory: RowMemory,
    client: Arc<Client>,
    page: Option<Page>,
    next: Option<PageLink>,
    /// The latest link, while the statement may be running.
    running: Option<PageLink>,
}

/// The fields of a page that dq reads. They arrive one at a time.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    next_uri: Option<String>,
    columns: Option<Vec<ResultColumn>>,
    error: Option<ServerError>,
}

impl Execution {
    /// Trino runs nothing until the second page is asked for, so dropping this future leaves nothing
    /// to stop.
    pub async fn start(
        session: Arc<Session>,
        Request { sql, prepared }: Request<'_>,
        memory: RowMemory,
    ) -> Result<Self, Failure> {
        let mut headers = session.request_headers();
        if let Some(text) = prepared {
            let value = format!("{PREPARED}={}", utf8_percent_encode(text, ESCAPED));
            let value = value
                .try_into()
                .map_err(|cause| Failure::Unreachable(anyhow::Error::new(cause)))?;
            headers.insert("x-trino-prepared-statement", value);
        }
        let submitted = session.coordinator.submit(sql, headers);
        let submitted = timeout_at(give_up_time(session.deadline), submitted).await;
        let (client, response) = submitted.map_err(|_| no_answer())??;
        let (columns, page, next, running) = Default::default();
        let mut execution = Self { session, columns, memory, client, page, next, running };
        execution.open(response);
        Ok(execution)
    }

    /// The next row, as a JSON array. `None` means that the statement has succeeded.
    pub async fn next_row(&mut self) -> Result<Option<BytesMut>, Failure> {
        loop {
            let Some(page) = &mut self.page else {
                let Some(link) = self.next.take() else {
                    self.running = None;
                    return Ok(None);
                };
                self.open(link.fetch().await?);
                continue;
            };
            match page.next(&mut self.memory).await? {
                Part::Row(row) => return Ok(Some(row)),
                Part::Field(field) => self.read_field(&field)?,
                Part::End => self.page = None,
            }
            self.memory.take();
        }
    }

    pub async fn next_as<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Failure> {
        let Some(row) = self.next_row().await? else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&row)?))
    }

    pub async fn collect<T: DeserializeOwned>(mut self) -> Result<Vec<T>, Failure> {
        let mut rows = Vec::new();
        while let Some(row) = self.next_as().await? {
            rows.push(row);
        }
        Ok(rows)
    }

    fn open(&mut self, response: Response) {
        self.session.note_response(response.headers());
        self.page = Some(Page::new(response));
    }

    fn read_field(&mut self, field: &[u8]) -> Result<(), Failure> {
        // Every page repeats the columns.
        if self.columns.is_some() && field.starts_with(br#""columns""#) {
            return Ok(());
        }
        let Fields { next_uri, columns, error } =
            serde_json::from_slice(&[b"{", field, b"}"].concat())?;
        if let Some(error) = error {
            self.running = None;
            return Err(Failure::Server(error.into()));
        }
        if let Some(uri) = next_uri {
            self.next = Some(self.session.coordinator.link(&self.client, &uri)?);
            self.running.clone_from(&self.next);
        }
        self.columns = self.columns.take().or(columns);
        Ok(())
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        let Some(link) = self.running.take() else { return };
        let session = Arc::clone(&self.session);
        clean_up("cancel a query", async move {
            let _rolled_back_afterwards = session;
            link.cancel().await
        });
    }
}
