//! The dq service. Its modules are the stages of a request, and `pipeline` tells the whole story.
#![allow(dead_code, unused)]

mod advice;
mod config;
mod engine;
mod guard;

#[cfg(feature = "past-the-guard")]
pub use engine::past_the_guard;
