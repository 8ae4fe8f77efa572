//! PostgreSQL as a source.

mod last_wall;
