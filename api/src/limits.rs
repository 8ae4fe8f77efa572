//! The limits that no configuration changes.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const MAX_SQL_BYTES: usize = 256 * KIB;
/// Enough for a list of 50,000 integers of any length.
pub const MAX_REQUEST_BYTES: usize = 2 * MIB;
/// The values in all the lists of one query. A database can take each for a parameter of its own,
/// and count those in 16 bits.
pub const MAX_LIST_VALUES: usize = 65_000;
pub const MAX_MAPPINGS_BYTES: usize = 16 * MIB;
pub const MAX_ROW_BYTES: usize = 16 * MIB;
pub const MAX_REPLY_BYTES: usize = 32 * MIB;
pub const MAX_TOKEN_BYTES: usize = 32 * KIB;
/// How deeply the claims in a mapping or an event may be nested. JSON parsers refuse deep nesting,
/// and one unreadable event would make every later verification fail.
pub const MAX_CLAIM_DEPTH: usize = 16;
pub const MAX_REASON_BYTES: usize = 2 * KIB;
pub const MAX_SESSION_BYTES: usize = 256;
/// The different pseudonyms in one reveal, and a request that is large enough for them.
pub const MAX_PSEUDONYMS: usize = 50_000;
pub const MAX_REVEAL_BYTES: usize = 3 * MIB;

/// The number of rows in a `/v1/query` reply when the request has no `max_rows`.
pub const DEFAULT_MAX_ROWS: u64 = 1_000;
pub const DEFAULT_AUDIT_PAGE: usize = 100;
pub const MAX_AUDIT_PAGE: usize = 1_000;
pub const DEFAULT_HISTORY_PAGE: usize = 20;
pub const MAX_HISTORY_PAGE: usize = 100;
