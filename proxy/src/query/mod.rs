//! The data that a query consists of: its input, its columns and its rows. This module imports no
//! other module of the proxy.

mod deadline;
mod input;
mod job;
mod memory;
mod reads;
mod row;

pub use self::deadline::Deadline;
pub use self::input::{QueryInput, Requester, Work, list_numbers, logged_size, value_size};
pub use self::job::{Job, Statement};
pub use self::memory::{MemoryPool, MemoryShare, Reservation};
pub use self::reads::Reads;
pub use self::row::{Column, Row, RowMemory, RowSource};
