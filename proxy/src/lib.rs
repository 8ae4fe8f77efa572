//! The dq service. Its modules are the stages of a request, and `pipeline` tells the whole story.

mod advice;
mod audit;
mod auth;
mod command;
mod config;
mod console;
mod engine;
mod files;
mod guard;
mod http;
mod key_file;
mod pipeline;
mod policy;
mod store;
mod telemetry;

pub use command::main;
#[cfg(feature = "past-the-guard")]
pub use engine::past_the_guard;
