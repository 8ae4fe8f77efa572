//! The use cases that the API and the console call: queries, the mappings and the audit log.

mod audit_log;
mod caller_limits;
mod mapping_edits;
mod mappings;
mod policies;
mod queries;
mod readiness;
mod reload;
mod state;
mod whoami;

pub use self::mapping_edits::next_revision;
pub use self::state::Service;
