//! The `dq` command, as an agent meets it in a shell.
//!
//! Each snapshot is a transcript: a command, its standard output, its standard error behind `! `,
//! and its exit status. After a deliberate change, run with `INSTA_UPDATE=always` and read the diff.

mod network;
mod shell;
mod usage;
