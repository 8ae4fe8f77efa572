//! The `dq` command.
