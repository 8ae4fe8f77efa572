//! The store and the audit writer, on SQLite and on PostgreSQL.

mod contents;
