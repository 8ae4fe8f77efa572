//! The layout and the components that all pages share. maud escapes every value that is put into a
//! page.

mod error_page;
mod layout;
mod parts;
mod section;
mod text;

pub use self::error_page::{ErrorPage, error_notice, sentence, status};
pub use self::layout::{Page, Viewer, add_layout};
pub use self::parts::{
    Tone, badge, empty, fact, field, heading, link, notice, options, pager, tick,
};
pub use self::section::Section;
pub use self::text::{count, lines, noun, number, plain, prose, time};
