//! The dq service. Its modules are the stages of a request, and `service` tells the whole story.

mod audit;
mod auth;
mod command;
mod config;
mod engines;
mod files;
mod hints;
mod key_file;
mod net;
mod policy;
mod query;
mod service;
mod sql;
mod store;
mod telemetry;
mod web;

pub use command::{ClientCommands, main};
#[cfg(feature = "past-the-guard")]
pub use engines::past_the_guard;
