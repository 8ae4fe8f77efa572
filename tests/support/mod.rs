//! What the tests stand on.

pub mod idp;
pub mod link;
pub mod person;
pub mod postgres;
