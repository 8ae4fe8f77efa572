//! Keeps `dqctl` from dropping a field that a later release added to a mapping.
//!
//! Such a field may be a condition, so the mapping could grant more without it. The proxy makes
//! single edits itself, so only `export` and `apply` could lose one.

use dq_api::mapping::{Difference, Mapping, with_list};
use dq_api::{Error, ErrorCode};

/// Refuses to export such a mapping, because `apply` could not read it back.
pub fn check_export(mappings: &[Mapping]) -> Result<(), Error> {
    refuse_unknown_fields("nothing was exported", mappings.iter())
}

/// Refuses a change that replaces such a mapping with another for the same subject, email or
/// group. Removing the mapping altogether is allowed.
pub fn check_change(Difference { added, removed }: &Difference) -> Result<(), Error> {
    let replaced = removed
        .iter()
        .filter(|old| !old.unknown_fields.is_empty())
        .filter(|old| added.iter().any(|new| new.who.has_identity_of(&old.who)));
    refuse_unknown_fields("nothing was changed", replaced)
}

fn refuse_unknown_fields<'a>(
    consequence: &str,
    mappings: impl Iterator<Item = &'a Mapping>,
) -> Result<(), Error> {
    let found: Vec<_> = mappings.filter(|mapping| !mapping.unknown_fields.is_empty()).collect();
    if found.is_empty() {
        return Ok(());
    }
    let lead = format!("{consequence}, since this dqctl does not know every field of");
    Err(ErrorCode::BadRequest
        .because(with_list(&lead, found))
        .with_hint("upgrade dqctl to the proxy's release"))
}
