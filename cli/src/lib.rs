//! The two clients: `dq` for agents, and `dqctl` for people.

pub mod agent;
pub mod client;
pub mod control;
pub mod output;
