//! Masked and hidden columns: the parts that are the same on every engine.
//!
//! A role loses its right to the real column, and reads a view of the same name in which the column
//! holds pseudonyms or is missing. Each engine provides those views, and an [`Inspection`] of whether
//! the role has another way to the values. This module refuses the role's queries while it has one.

mod advice;
mod enforced;
mod inspection;
mod revealed;
mod source;
mod stages;
mod suggest;

pub(super) use self::enforced::{enforce, not_in_force};
pub(super) use self::inspection::{CopiedColumn, FoundColumn, Inspection, RUN_SCRIPT};
pub(super) use self::revealed::{Revealed, key_is_missing, no_reveal_login, not_set_up};
pub(super) use self::source::MaskSupport;
pub use self::source::{Direction, MaskedSource};
pub use self::stages::Permitted;
