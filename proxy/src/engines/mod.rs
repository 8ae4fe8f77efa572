//! Runs statements on sources. Each kind of database is one folder here and one line of
//! [`ENGINE_TYPES`]. `engine.rs` says what that folder must provide.
//!
//! The folders and their trait are private to this module. The rest of the proxy can run SQL only
//! through `stages.rs`, which logs it first.

mod catalog;
mod check_notes;
mod empty_answer;
mod engine;
mod error_hints;
mod exposure;
mod finding;
pub mod masks;
#[cfg(feature = "past-the-guard")]
pub mod past_the_guard;
mod registry;
mod settings;
mod shared;
mod stages;
mod values;

mod mysql;
mod postgres;
mod sqlite;
mod trino;

use std::process::ExitCode;

pub use self::catalog::Listing;
pub use self::check_notes::check_notes;
use self::engine::EngineType;
pub use self::error_hints::{ErrorHints, Unreadable};
pub use self::exposure::Exposure;
pub use self::finding::{Finding, Severity};
pub use self::registry::{Engines, check_role};
pub use self::stages::{LoggedQuery, Output, RunLimits, VettedQuery};
pub use self::values::MAX_SAMPLE_ROWS;

static ENGINE_TYPES: &[&EngineType] = &[&postgres::TYPE, &mysql::TYPE, &sqlite::TYPE, &trino::TYPE];

/// If an engine started this process as its worker, runs the worker and returns its exit code.
pub fn run_as_worker() -> Option<ExitCode> {
    let argument = std::env::args_os().nth(1)?;
    let mut workers = ENGINE_TYPES.iter().filter_map(|engine_type| engine_type.worker.as_ref());
    let worker = workers.find(|worker| argument == worker.argument)?;
    // `kill -HUP $(pidof dq-proxy)` reaches the workers too, and must not end their queries.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGHUP, std::sync::Arc::default());
    Some((worker.main)())
}
