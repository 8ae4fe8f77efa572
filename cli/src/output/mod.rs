//! What both clients print for their user: tables, errors and notices, and the exit status.

mod error;
mod exit;
mod table;

pub use self::error::write_error;
pub use self::exit::{CommandError, cannot_write, finish, notice};
pub use self::table::write_table;
