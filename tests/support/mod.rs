//! What the tests stand on.

pub mod link;
pub mod postgres;
