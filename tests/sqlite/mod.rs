//! SQLite as a source.

mod access;
mod files;
mod limits;
mod parameters;
mod queries;
mod search;
mod views;
