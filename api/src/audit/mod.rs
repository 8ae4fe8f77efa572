//! The audit log's format. `docs/audit-format.md` describes it for other programs.

mod chain;
mod event;
mod filter;
mod index;
mod omissions;
mod profile;
mod query;
mod reads;
mod requests;
mod reveals;
mod review;
mod search;
mod summary;
mod time;
mod verdict;
mod verify;
mod verify_index;

pub use chain::{Hash, Head, PublicKey, Record, Signature};
pub use event::{
    Actor, ConfigSummary, Event, FORMAT_VERSION, Fact, Finish, IssuerSummary, Original, Outcome,
    QueryKind, Submission,
};
pub use filter::{ExtendedFilter, QueryFilter};
pub use index::{QueryIndex, search_key};
pub use omissions::{Omissions, Unjudged};
pub use profile::{ExtendedIndex, Profile, Term};
pub use query::{FeedLine, LoggedQuery, QueryPage, damaged_log};
pub use reads::TableRead;
pub use requests::{ClosedRequest, RequestRules};
pub use reveals::Disclosure;
pub use review::{
    BASELINE_DAYS, CallerOrder, CallerReport, CallerUsage, Coverage, UnusedMapping, UnusedMappings,
    Volume,
};
pub use search::Search;
pub use summary::{
    Bucket, CallerCounts, Counts, DayCounts, OutcomeCounts, Step, Summary, TableCounts,
};
pub use time::{parse_instant, parse_time};
pub use verdict::{Anchor, Broken, LoggedChange, SignedHead, Verdict, Verified};
pub use verify::Verifier;
