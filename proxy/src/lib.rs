//! The dq service. Its modules are the stages of a request, and `service` tells the whole story.

mod advice;
mod audit;
mod auth;
mod command;
mod config;
mod console;
mod engines;
mod files;
mod guard;
mod http;
mod key_file;
mod policy;
mod service;
mod store;
mod telemetry;

pub use command::main;
#[cfg(feature = "past-the-guard")]
pub use engines::past_the_guard;
