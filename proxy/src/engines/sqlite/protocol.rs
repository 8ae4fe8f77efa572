//! The protocol between the proxy and a worker. The request is one line of JSON. The answer is a
//! series of frames. Each has a tag, a length and a payload: a row, or a [`WorkerReply`] in JSON.

use std::ffi::OsString;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use dq_api::limits::MAX_ROW_BYTES;
use dq_api::query::{Column, Param};
use dq_api::schema::Table;
use dq_api::{Error, TableName};
use serde::{Deserialize, Serialize};

use super::masks::MaskKey;
use crate::config::ColumnRule;
use crate::engines::Finding;
use crate::engines::catalog::Definition;
use crate::engines::masks::Inspection;
use crate::engines::shared::plan::Plan;
use crate::query::{Reservation, RowMemory};

const REPLY: u8 = b'J';
const ROW: u8 = b'R';

/// The limit on the JSON of a [`WorkerReply`]. Only the names of columns can come near it.
pub const MAX_REPLY_FRAME_BYTES: usize = 2 << 20;
/// Leaves room for the header of each cell.
const MAX_FRAME_BYTES: usize = MAX_ROW_BYTES + (1 << 20);

#[derive(Serialize, Deserialize)]
pub struct WorkerRequest {
    pub file: OsString,
    pub access: RoleAccess,
    /// Present if the task needs pseudonyms.
    pub key: Option<MaskKey>,
    pub task: Task,
}

/// What the configuration lets a role read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RoleAccess {
    pub tables: Vec<String>,
    pub hidden_columns: Vec<String>,
    pub masks: Vec<ColumnRule>,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Run(OwnedStatement),
    Explain(OwnedStatement),
    /// Lists the relations with these names and those that refer to them, or else all.
    Describe {
        names: Option<Vec<String>>,
    },
    ListNames,
    Define(Vec<TableName>),
    Check,
    InspectMasks,
    /// Runs one of dq's own statements on the real values.
    Reveal(OwnedStatement),
}

#[derive(Serialize, Deserialize)]
pub struct OwnedStatement {
    pub sql: String,
    pub params: Vec<Param>,
}

#[derive(Serialize, Deserialize)]
pub enum WorkerReply {
    /// The result's columns, with their declared types. Rows follow, and then `Done` or `Failed`.
    Columns {
        columns: Vec<Column>,
        notes: Vec<String>,
    },
    Done,
    Plan(Plan),
    /// One table of a listing, which ends with `Done` or `Failed`.
    Table(Box<Table>),
    /// Some of the role's relations. More follow, and then `Done`.
    Names(Vec<String>),
    Definitions(Vec<Option<Definition>>),
    Findings(Vec<Finding>),
    Inspection(Inspection),
    Failed(WorkerError),
}

#[derive(Serialize, Deserialize)]
pub enum WorkerError {
    ForCaller(Error),
    /// The caller must not see this error, because it names files and hidden columns.
    ForOperator(Finding),
}

impl From<Error> for WorkerError {
    fn from(error: Error) -> Self {
        Self::ForCaller(error)
    }
}

/// The type of one value in SQLite. A later class can represent the values of an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StorageClass {
    Null,
    Integer,
    Real,
    Blob,
    Text,
}

pub enum Frame {
    Reply(WorkerReply),
    Row(Cells),
    Malformed,
}

/// A row's cells, each framed with its class as the tag.
pub struct Cells {
    framed: Bytes,
    pub reservation: Option<Reservation>,
}

fn put(out: &mut Vec<u8>, tag: u8, payload: &[u8]) {
    out.put_u8(tag);
    out.put_u64(payload.len() as u64);
    out.put_slice(payload);
}

/// The tag, header length and payload length of the frame that `input` starts with.
fn peek(input: &[u8]) -> Option<(u8, usize, usize)> {
    let mut rest = input;
    let tag = rest.try_get_u8().ok()?;
    let length = usize::try_from(rest.try_get_u64().ok()?).ok()?;
    Some((tag, input.len() - rest.len(), length))
}

/// The size of the frame that `input` holds the start of.
pub fn pending_size(input: &[u8]) -> Option<usize> {
    peek(input).map(|(.., length)| length)
}

/// Returns `None`, and adds nothing, if the reply is over [`MAX_REPLY_FRAME_BYTES`].
pub fn put_reply(out: &mut Vec<u8>, reply: &WorkerReply) -> Option<()> {
    let json = serde_json::to_vec(reply).ok().filter(|json| json.len() <= MAX_REPLY_FRAME_BYTES)?;
    put(out, REPLY, &json);
    Some(())
}

pub fn put_cell(row: &mut Vec<u8>, class: StorageClass, text: &str) {
    put(row, class as u8, text.as_bytes());
}

pub fn put_row(out: &mut Vec<u8>, row: &[u8]) {
    put(out, ROW, row);
}

/// Removes the first frame from `input`, if all of it has arrived. A row takes its reservation from `memory`.
pub fn take_frame(input: &mut BytesMut, memory: &mut RowMemory) -> Option<Frame> {
    let (tag, header, length) = peek(input)?;
    if length > MAX_FRAME_BYTES {
        return Some(Frame::Malformed);
    }
    input.get(header..)?.get(..length)?;
    input.advance(header);
    let payload = input.split_to(length).freeze();
    let reservation = memory.take();
    if reservation.is_some() {
        // Otherwise the buffer would keep the large allocation for as long as the query runs.
        *input = BytesMut::from(&**input);
    }
    Some(match tag {
        ROW => Frame::Row(Cells { framed: payload, reservation }),
        _ => serde_json::from_slice(&payload).map_or(Frame::Malformed, Frame::Reply),
    })
}

impl Cells {
    pub fn size(&self) -> usize {
        self.framed.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (StorageClass, &str)> {
        const CLASSES: [StorageClass; 5] = [
            StorageClass::Null,
            StorageClass::Integer,
            StorageClass::Real,
            StorageClass::Blob,
            StorageClass::Text,
        ];
        let mut rest = &*self.framed;
        std::iter::from_fn(move || {
            let (tag, header, length) = peek(rest)?;
            let (text, after) = rest.get(header..)?.split_at_checked(length)?;
            rest = after;
            Some((*CLASSES.get(usize::from(tag))?, str::from_utf8(text).ok()?))
        })
    }
}
