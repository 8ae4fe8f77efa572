//! The guard for postgres.
