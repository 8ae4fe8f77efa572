//! The `dq` command, as an agent meets it in a shell.
//!
//! Each snapshot is a transcript: a command, its standard output, its standard error behind `! `,
//! and its exit status. After a deliberate change, run with `INSTA_UPDATE=always` and read the diff.

mod bounds;
mod choices;
mod errors;
mod examples;
mod export;
mod formats;
mod input;
mod lists;
mod network;
mod notes;
mod other_roles;
mod schema;
mod shop;
mod transcript;
mod usage;
