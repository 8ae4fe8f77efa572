//! Reads a streamed reply one line at a time.

use dq_api::Error;
use reqwest::Response;
use serde::de::DeserializeOwned;

use super::Client;

pub struct Lines {
    client: Client,
    response: Response,
    buffer: Vec<u8>,
    /// Where in `buffer` the next line starts.
    start: usize,
}

impl Lines {
    pub(super) fn new(client: Client, response: Response) -> Self {
        Self { client, response, buffer: Vec::new(), start: 0 }
    }

    /// The next line without its line feed, or `None` at the end. The last line may lack a line
    /// feed, so only its content shows whether it is complete.
    pub async fn next(&mut self) -> Result<Option<&[u8]>, Error> {
        let mut searched = self.start;
        let end = loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                break searched + at;
            }
            self.buffer.drain(..self.start);
            (self.start, searched) = (0, self.buffer.len());
            if !self.client.read_more(&mut self.response, &mut self.buffer).await? {
                if self.buffer.is_empty() {
                    return Ok(None);
                }
                self.buffer.push(b'\n');
            }
        };
        let start = std::mem::replace(&mut self.start, end + 1);
        Ok(Some(&self.buffer[start..end]))
    }

    pub async fn next_json<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        let parsed = self.next().await?.map(serde_json::from_slice).transpose();
        parsed.map_err(|error| self.malformed(&error))
    }

    pub(super) fn malformed(&self, error: &serde_json::Error) -> Error {
        if error.is_eof() {
            self.incomplete_error()
        } else {
            super::reply::unreadable(&self.client.network)
        }
    }

    pub fn incomplete_error(&self) -> Error {
        self.client.network.connection_lost("the reply stops before its end")
    }
}
