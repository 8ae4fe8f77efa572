//! Takes a request through the stages. `admit` is the story up to the database, `data` the rest.

mod admit;
mod budget;
mod data;
mod manage;
mod oversee;
mod pass;
mod policies;
mod reply;
mod service;
mod turns;
mod whoami;

pub use self::service::Service;
