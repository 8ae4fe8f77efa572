//! The audit log's format. `docs/audit-format.md` describes it for other programs.

mod chain;
mod event;
mod index;
mod query;
mod verify;

pub use chain::{Hash, Head, PublicKey, Record, Signature};
pub use event::{
    Actor, Event, FORMAT_VERSION, Fact, Finish, IssuerSummary, Original, Outcome, QueryKind,
    Submission,
};
pub use index::{QueryIndex, search_key};
pub use query::{LoggedQuery, QueryFilter, QueryPage, parse_time};
pub use verify::{Anchor, Broken, Verified, Verifier};
