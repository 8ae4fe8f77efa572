//! The audit log's format. `docs/audit-format.md` describes it for other programs.

mod chain;
mod event;
mod index;
mod query;
mod reads;
mod requests;
mod summary;
mod verdict;
mod verify;
mod verify_index;

pub use chain::{Hash, Head, PublicKey, Record, Signature};
pub use event::{
    Actor, ConfigSummary, Event, FORMAT_VERSION, Fact, Finish, IssuerSummary, Original, Outcome,
    QueryKind, Submission,
};
pub use index::{QueryIndex, search_key};
pub use query::{FeedLine, LoggedQuery, QueryFilter, QueryPage, parse_instant, parse_time};
pub use reads::TableRead;
pub use requests::{ClosedRequest, RequestRules};
pub use summary::{
    Bucket, CallerCounts, Counts, DayCounts, OutcomeCounts, Step, Summary, TableCounts,
};
pub use verdict::{Anchor, Broken, LoggedChange, SignedHead, Verdict, Verified};
pub use verify::Verifier;
