//! What every page is made of. maud escapes all that is put into a page.

mod layout;
mod parts;
mod problem;
mod text;

pub use self::layout::{Page, Section, Viewer, frame};
pub use self::parts::{Tone, badge, empty, fact, field, heading, link, notice, options, pager};
pub use self::problem::{Problem, error_notice, status};
pub use self::text::{count, lines, noun, number, plain, prose, time};
