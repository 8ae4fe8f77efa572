//! The pages about mappings. Auditors read them, and admins also change them.

mod check;
mod claims;
mod conflict;
mod draft;
mod edit;
mod form;
mod history;
mod list;
mod review;
mod table;

pub use self::check::check;
pub use self::edit::{open, submit};
pub use self::history::{history, revision_link};
pub use self::list::list;
pub use self::table::{marks, render as render_table, who};
