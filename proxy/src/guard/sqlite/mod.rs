//! The guard for sqlite.
