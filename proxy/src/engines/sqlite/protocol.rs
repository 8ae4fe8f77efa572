//! What the proxy and a worker say to each other. The request is one line of JSON. The answer is
//! frames: a tag, a length and that many bytes, which are a row or a [`Reply`] in JSON.

use std::ffi::OsString;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use dq_api::Error;
use dq_api::query::{Cell, Column};
use dq_api::schema::Table;
use serde::{Deserialize, Serialize};

use crate::engines::Finding;
use crate::engines::shared::plan::Plan;
use crate::query::{Reservation, RowMemory};

const REPLY: u8 = b'J';
const ROW: u8 = b'R';

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub file: OsString,
    pub access: Access,
    pub task: Task,
}

/// A role, as the configuration has it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    pub tables: Vec<String>,
    pub hidden_columns: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Run(Query),
    Explain(Query),
    Describe,
    Check,
}

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub sql: String,
    pub params: Vec<Cell>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// With their declared types, if any. Rows follow, and then `Done` or `Failed`.
    Columns(Vec<Column>),
    Done,
    Plan(Plan),
    Tables(Vec<Table>),
    Findings(Vec<Finding>),
    Failed(Failure),
}

#[derive(Serialize, Deserialize)]
pub enum Failure {
    Query(Error),
    /// For the operator alone, since it names files and hidden columns.
    Source(Finding),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Query(error)
    }
}

/// How SQLite holds a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Null,
    Integer,
    Real,
    Blob,
    Text,
}

pub enum Frame {
    Reply(Reply),
    Row(Cells),
    Garbled,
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

/// The size of the row that `input` holds the start of.
pub fn coming_row(input: &[u8]) -> Option<usize> {
    peek(input).filter(|(tag, ..)| *tag == ROW).map(|(.., length)| length)
}

pub fn put_reply(out: &mut Vec<u8>, reply: &Reply) {
    put(out, REPLY, &serde_json::to_vec(reply).unwrap_or_default());
}

pub fn put_cell(row: &mut Vec<u8>, class: Class, text: &str) {
    put(row, class as u8, text.as_bytes());
}

pub fn put_row(out: &mut Vec<u8>, row: &[u8]) {
    put(out, ROW, row);
}

/// The first frame, if it is whole. A row takes its reservation from `memory`.
pub fn take_frame(input: &mut BytesMut, memory: &mut RowMemory) -> Option<Frame> {
    let (tag, header, length) = peek(input)?;
    input.get(header..)?.get(..length)?;
    input.advance(header);
    let payload = input.split_to(length).freeze();
    if memory.is_reserved() {
        // Otherwise the buffer would keep the large allocation for as long as the query runs.
        *input = BytesMut::from(&**input);
    }
    Some(match tag {
        ROW => Frame::Row(Cells { framed: payload, reservation: memory.take() }),
        _ => serde_json::from_slice(&payload).map_or(Frame::Garbled, Frame::Reply),
    })
}

impl Cells {
    pub fn size(&self) -> usize {
        self.framed.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Class, &str)> {
        const CLASSES: [Class; 5] =
            [Class::Null, Class::Integer, Class::Real, Class::Blob, Class::Text];
        let mut rest = &*self.framed;
        std::iter::from_fn(move || {
            let (tag, header, length) = peek(rest)?;
            let (text, after) = rest.get(header..)?.split_at_checked(length)?;
            rest = after;
            Some((*CLASSES.get(usize::from(tag))?, str::from_utf8(text).ok()?))
        })
    }
}
