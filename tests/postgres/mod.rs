//! PostgreSQL as a source.

mod guard;
mod logins;
mod outages;
mod pgbouncer;
mod roles;
mod row_security;
mod schema;
mod sizes;
mod values;
mod without_guard;
