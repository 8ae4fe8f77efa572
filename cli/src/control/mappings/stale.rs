//! Keeps a file that has gone stale from undoing a newer edit.

use dq_api::mapping::{Difference, Mapping};
use dq_api::{Error, ErrorCode, Revision};

use super::{read, show};
use crate::client::Client;

/// Refuses `intended` if it touches anyone whose mappings were changed since `base`. A file that
/// already holds those changes, as it does after it was itself applied, passes.
pub async fn refuse_to_undo(
    client: &Client,
    base: Revision,
    (now, current): (Revision, &[Mapping]),
    intended: &Difference,
) -> Result<(), Error> {
    let hint =
        format!("export again and redo your edit; or, to overwrite, add --if-revision {now}");
    if base > now {
        return Err(now.conflict(base).with_hint(hint));
    }
    let mut since = Difference::between(&read::earlier(client, base).await?.mappings, current);
    let is_touched = |edited: &Mapping| {
        intended.added.iter().chain(&intended.removed).any(|it| it.who.has_identity_of(&edited.who))
    };
    since.added.retain(is_touched);
    since.removed.retain(is_touched);
    if since.is_empty() {
        return Ok(());
    }
    let lead = format!(
        "nothing was changed: the file is based on revision {base}, and clashes with what was done up to revision {now}"
    );
    Err(ErrorCode::Conflict.because(show::with_list(&lead, show::signed(&since))).with_hint(hint))
}
