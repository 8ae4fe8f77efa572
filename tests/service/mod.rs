//! The proxy itself: what it lets in, how it starts and stops, and what its routes promise.

mod budgets;
mod configuration;
mod fairness;
mod listener;
mod log;
mod long_names;
mod mapping_edits;
mod mappings;
mod memory;
mod reload;
mod routes;
mod set_up;
mod telemetry;
mod tokens;
