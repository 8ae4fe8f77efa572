//! The `dqctl` command.
