//! Takes a request through the stages. `admit` is the story up to the database, `data` the rest.

mod admit;
mod audit_log;
mod budget;
mod caller_limits;
mod data;
mod mappings;
mod pass;
mod policies;
mod reload;
mod reply;
mod state;
mod whoami;

pub use self::state::Service;
