//! What the tests stand on.

pub mod actor;
pub mod app;
pub mod authority;
pub mod browser;
pub mod fixture;
pub mod https;
pub mod idp;
pub mod link;
pub mod manage;
pub mod manual;
pub mod mysql;
pub mod past;
pub mod person;
pub mod postgres;
pub mod process;
pub mod python;
pub mod round_trip;
pub mod shell;
pub mod signer;
pub mod store;
pub mod trino;
