//! Building blocks that more than one engine can use.

pub mod account;
pub mod cache;
mod core_gate;
pub mod error;
pub mod plan;
pub mod pool;
pub mod url;
pub mod worker;
