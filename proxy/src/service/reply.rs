//! Writes rows as JSON while they arrive, within the row cap and the size limits.

use std::io;

use bytes::Bytes;
use dq_api::limits::{DEFAULT_MAX_ROWS, MAX_REPLY_BYTES};
use dq_api::query::{ExportEnd, ExportHead};
use dq_api::{Error, ErrorCode};
use serde::Serialize;
use tokio::sync::mpsc;

use super::budget::{Budget, Share};
use super::pass::AdmittedQuery;
use crate::audit::Delivered;
use crate::engines::{Row, RowMemory, Rows};
use crate::guard::ReadQuery;

const CHUNK_BYTES: usize = 64 << 10;
/// Space for what follows the last row of a reply.
const TAIL_BYTES: usize = 128;

/// The whole body of a `QueryReply`.
pub async fn collect(
    pass: &AdmittedQuery<'_, ReadQuery>,
    max_rows: Option<u64>,
    budget: &Budget,
) -> Result<(Vec<Bytes>, Delivered), Error> {
    let cap = max_rows.unwrap_or(DEFAULT_MAX_ROWS).min(pass.grant.limits().max_rows);
    let mut rows = pass.engine.run(&pass.ticket).await?;
    let mut buffer = head(pass, &rows);
    // A reply starts as an export's head does, and goes on where that object would close.
    buffer.pop();
    buffer.extend_from_slice(br#","rows":["#);
    let (mut chunks, mut sealed, mut count) = (Vec::new(), 0, 0);
    let truncated = loop {
        let Some(row) = rows.next().await? else { break false };
        if count == cap {
            break true;
        }
        if !fits(row, (MAX_REPLY_BYTES - TAIL_BYTES).saturating_sub(sealed + buffer.len())) {
            break if count > 0 { true } else { return Err(row_too_large()) };
        }
        if count > 0 {
            buffer.push(b',');
        }
        let reserved = make_room(&mut buffer, row, budget).await?;
        write_json(&mut buffer, row);
        count += 1;
        if buffer.len() >= CHUNK_BYTES {
            sealed += buffer.len();
            chunks.push(budget.hold(next_chunk(&mut buffer), reserved).await?);
        }
    };
    let duration_ms = pass.ticket.elapsed_ms();
    buffer.extend(format!(r#"],"truncated":{truncated},"duration_ms":{duration_ms}}}"#).bytes());
    let delivered = Delivered { rows: count, bytes: (sealed + buffer.len()) as u64 };
    chunks.push(buffer.into());
    Ok((chunks, delivered))
}

/// Sends an export's lines, and returns the last piece, which is to follow once the outcome is queued.
pub async fn stream(
    pass: &AdmittedQuery<'_, ReadQuery>,
    max_rows: Option<u64>,
    budget: &Budget,
    sender: &mpsc::Sender<Result<Bytes, Error>>,
    delivered: &mut Delivered,
) -> Result<Bytes, Error> {
    let limit = pass.grant.limits().max_export_rows;
    let mut rows = pass.engine.run(&pass.ticket).await?;
    let mut buffer = head(pass, &rows);
    buffer.push(b'\n');
    let mut count = 0;
    let truncated = loop {
        let Some(row) = rows.next().await? else { break false };
        if Some(count) == max_rows {
            break true;
        }
        if count == limit {
            return Err(ErrorCode::TooLarge
                .because(format!("the result has more rows than this role may export, {limit}"))
                .with_hint("filter or aggregate the query"));
        }
        if !fits(row, MAX_REPLY_BYTES) {
            return Err(row_too_large());
        }
        let reserved = make_room(&mut buffer, row, budget).await?;
        write_json(&mut buffer, row);
        buffer.push(b'\n');
        count += 1;
        if buffer.len() >= CHUNK_BYTES {
            let bytes = delivered.bytes + buffer.len() as u64;
            if sender.send(Ok(budget.hold(next_chunk(&mut buffer), reserved).await?)).await.is_err()
            {
                // The caller has gone, and the hang-up is about to end this future.
                std::future::pending::<()>().await;
            }
            *delivered = Delivered { rows: count, bytes };
        }
    };
    let duration_ms = pass.ticket.elapsed_ms();
    write_json(&mut buffer, &ExportEnd::Done { rows: count, truncated, duration_ms });
    buffer.push(b'\n');
    *delivered = Delivered { rows: count, bytes: delivered.bytes + buffer.len() as u64 };
    Ok(buffer.into())
}

fn head(pass: &AdmittedQuery<'_, ReadQuery>, rows: &Rows) -> Vec<u8> {
    let head = ExportHead {
        query_id: pass.ticket.job().query_id,
        source: pass.grant.source().clone(),
        role: pass.grant.role().clone(),
        columns: rows.columns().to_vec(),
    };
    let mut buffer = Vec::with_capacity(1024);
    write_json(&mut buffer, &head);
    buffer
}

/// A large row is counted before it is written, since escapes can make it six times as long.
async fn make_room(
    buffer: &mut Vec<u8>,
    row: &Row,
    budget: &Budget,
) -> Result<Option<Share>, Error> {
    if !row.is_large() {
        return Ok(None);
    }
    let share = budget.reserve(buffer.len() + json_length(row)).await?;
    buffer.reserve_exact(RowMemory::CAPACITY);
    Ok(Some(share))
}

fn next_chunk(buffer: &mut Vec<u8>) -> Vec<u8> {
    std::mem::replace(buffer, Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8))
}

fn write_json(out: impl io::Write, value: &impl Serialize) {
    // Strings and numbers, written to memory: it cannot fail.
    let _ = serde_json::to_writer(out, value);
}

/// Whether the row's JSON and a separator fit in `room`. Only a row near the limit is measured.
fn fits(row: &Row, room: usize) -> bool {
    const LONGEST_ESCAPE: usize = "\\u0000".len();
    if (row.size() + row.cells().len() + 1) * LONGEST_ESCAPE <= room {
        return true;
    }
    json_length(row) < room
}

fn json_length(row: &Row) -> usize {
    let mut length = Length(0);
    write_json(&mut length, row);
    length.0
}

fn row_too_large() -> Error {
    ErrorCode::TooLarge
        .because(format!("one row is over {} MiB as JSON", MAX_REPLY_BYTES >> 20))
        .with_hint("select fewer columns, or a substring of the long one")
}

struct Length(usize);

impl io::Write for Length {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
