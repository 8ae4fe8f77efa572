//! Every test that runs the real programs, in one binary.

mod agent;
mod demo;
mod postgres;
mod relay;
mod service;
mod support;
