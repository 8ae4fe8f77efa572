//! PostgreSQL as a source.

mod direct;
mod extensions;
mod guard;
mod listing;
mod logins;
mod other_servers;
mod outages;
mod pgbouncer;
mod pool;
mod roles;
mod round_trip;
mod row_security;
mod schema;
mod sizes;
mod values;
mod without_guard;
