//! Keeps a file that has gone stale from undoing a newer edit.

use std::collections::HashSet;

use dq_api::mapping::{Change, Difference, Mapping, with_list};
use dq_api::{Error, ErrorCode, Revision};

use super::{read, show};
use crate::client::Client;

/// Refuses `intended` if it affects anyone whose mappings were changed since `base`. A file that
/// already holds those changes passes, as it does after it was itself applied.
///
/// Each change is checked separately, because their net effect could hide a grant that was made and
/// then revoked.
pub async fn refuse_to_undo(
    client: &Client,
    base: Revision,
    now: Revision,
    intended: &Difference,
) -> Result<(), Error> {
    let hint =
        format!("export again and redo your edit; or, to overwrite, add --if-revision {now}");
    let Some(since) = now.0.checked_sub(base.0) else {
        return Err(now.conflict(base).with_hint(hint));
    };
    let history = read::history(client, Revision(now.0.saturating_add(1)), since as usize).await?;
    let touched: HashSet<_> =
        intended.added.iter().chain(&intended.removed).map(|it| it.who.identity_key()).collect();
    let mut clashes = Vec::new();
    for Change { revision, actor, mut difference, .. } in history.changes {
        for mappings in [&mut difference.added, &mut difference.removed] {
            mappings.retain(|it: &Mapping| touched.contains(&it.who.identity_key()));
        }
        clashes.extend(
            show::diff_lines(&difference)
                .map(|line| format!("{line} (revision {revision}, by {})", actor.name())),
        );
    }
    if clashes.is_empty() {
        return Ok(());
    }
    let lead = format!(
        "nothing was changed: the file is based on revision {base}, and clashes with later edits"
    );
    Err(ErrorCode::Conflict.because(with_list(&lead, clashes)).with_hint(hint))
}
