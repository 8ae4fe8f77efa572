//! What this machine remembers about a proxy's log. Comparing with it reveals a log that was cut
//! short or replaced.

use std::path::PathBuf;

use dq_api::audit::{Anchor, Head};
use dq_api::{Error, ErrorCode};
use serde::Serialize;

use crate::client::Address;
use crate::control::files;
use crate::output::cannot_write;

pub struct LocalState {
    verified: PathBuf,
    exported: PathBuf,
}

impl LocalState {
    /// The state for `proxy`. Files that are verified when no proxy is known share one state.
    pub fn of(proxy: Option<&Address>) -> Result<Self, Error> {
        let (folder, name) =
            (files::state_folder()?, proxy.map_or("files".into(), files::name_for));
        let path = |kind: &str| folder.join(format!("{name}.{kind}.json"));
        Ok(Self { verified: path("verified"), exported: path("exported") })
    }

    /// The key and the head of the last verification. A damaged file is an error, and is never
    /// treated as missing.
    pub fn anchor(&self) -> Result<Anchor, Error> {
        let Some(bytes) = files::read(&self.verified)? else { return Ok(Anchor::default()) };
        serde_json::from_slice(&bytes).map_err(|_| {
            ErrorCode::BadRequest
                .because(format!("{} is damaged", self.verified.display()))
                .with_hint("begin anew with --reset, and --key if you have the log's public key")
        })
    }

    pub fn save_anchor(&self, anchor: Anchor) -> Result<(), Error> {
        save(&self.verified, &anchor)
    }

    /// The head at the end of the last export of events that this machine made.
    pub fn last_export(&self) -> Option<Head> {
        serde_json::from_slice(&files::read(&self.exported).ok()??).ok()
    }

    pub fn save_export(&self, head: Head) -> Result<(), Error> {
        save(&self.exported, &head)
    }
}

fn save(path: &std::path::Path, value: &impl Serialize) -> Result<(), Error> {
    let json =
        serde_json::to_vec(value).map_err(|cause| cannot_write("its state", &cause.into()))?;
    files::save(path, &json)
}
