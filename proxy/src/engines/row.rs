//! One row, in a buffer that is used again for the next.

use std::ops::Range;
use std::time::Duration;

use bytes::BytesMut;
use dq_api::limits::MAX_ROW_BYTES;
use dq_api::{Error, ErrorCode};
use tokio::sync::{Semaphore, SemaphorePermit};

const LARGE_ROW_BYTES: usize = 256 << 10;
/// What the large rows of all queries may come to while they are read. For a moment, each is
/// there twice.
static ROOM: Semaphore = Semaphore::const_new(MAX_ROW_BYTES + MAX_ROW_BYTES / 4);
const PATIENCE: Duration = Duration::from_secs(10);

/// A large row's share of the proxy's memory.
#[derive(Debug)]
pub struct RowMemory {
    _share: SemaphorePermit<'static>,
}

impl RowMemory {
    /// For each buffer that is to hold a large row. Only the pages that are used cost memory, and
    /// glibc gives a block of this size back to the system, where it would hoard smaller ones.
    pub const CAPACITY: usize = 33 << 20;

    /// Fills `room` and widens `buffer`, if the row whose header has come is large and has no room
    /// yet. The last row must have been cleared. Cancel-safe.
    pub async fn make(
        room: &mut Option<Self>,
        buffer: &mut BytesMut,
        row_bytes: usize,
    ) -> Result<(), Error> {
        if row_bytes <= LARGE_ROW_BYTES || room.is_some() {
            return Ok(());
        }
        let share = ROOM.acquire_many(row_bytes.min(MAX_ROW_BYTES) as u32);
        match tokio::time::timeout(PATIENCE, share).await {
            Ok(Ok(_share)) => {
                *room = Some(Self { _share });
                buffer.reserve(Self::CAPACITY);
                Ok(())
            }
            _ => Err(ErrorCode::Busy
                .because("dq is reading too many large rows at once")
                .with_hint("try again, or select less of each row")),
        }
    }
}

#[derive(Debug, Default)]
pub struct Row {
    text: String,
    cells: Vec<Option<Range<usize>>>,
    room: Option<RowMemory>,
}

impl Row {
    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
        if let Some(_given_back) = self.room.take() {
            self.text = String::new();
        }
    }

    /// Keeps `room` until the row is cleared.
    pub fn occupy(&mut self, room: Option<RowMemory>) {
        self.room = room;
        if self.is_large() {
            self.text.reserve_exact(RowMemory::CAPACITY);
        }
    }

    pub fn is_large(&self) -> bool {
        self.room.is_some()
    }

    pub fn push(&mut self, cell: Option<&str>) {
        self.cells.push(cell.map(|cell| {
            let start = self.text.len();
            self.text.push_str(cell);
            start..self.text.len()
        }));
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.cells.iter().map(|cell| self.text.get(cell.clone()?))
    }

    /// The bytes of all its cells.
    pub fn size(&self) -> usize {
        self.text.len()
    }
}

impl serde::Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.cells())
    }
}
