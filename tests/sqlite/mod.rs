//! SQLite as a source.

mod access;
mod files;
mod queries;
