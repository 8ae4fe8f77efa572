//! The use cases that the API and the console call: queries, the mappings, requests, revealing and
//! the audit log.

mod audit_log;
mod caller_limits;
mod mapping_edits;
mod mappings;
mod policies;
mod queries;
mod readiness;
mod reload;
mod requests;
mod reveal;
mod state;
mod who_can;
mod whoami;

pub use self::requests::{RequestListing, Verdict};
pub use self::state::Service;
