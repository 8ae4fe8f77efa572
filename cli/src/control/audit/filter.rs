//! The options that choose among the logged queries.

use clap::Args;
use clap::builder::NonEmptyStringValueParser as NotEmpty;
use dq_api::audit::{ExtendedFilter, Outcome, QueryFilter, QueryKind, Search, parse_time};
use dq_api::{ColumnName, ErrorCode};
use jiff::Timestamp;

#[derive(Args)]
#[command(next_help_heading = "Filters, all of which must match")]
pub struct Filter {
    /// The identity provider, by its name in the configuration
    #[arg(long, value_parser = NotEmpty::new())]
    issuer: Option<String>,
    /// The token's subject, exactly
    #[arg(long, value_parser = NotEmpty::new())]
    subject: Option<String>,
    /// The token's email, in any letter case
    #[arg(long, value_parser = NotEmpty::new())]
    email: Option<String>,
    /// The source that was queried
    #[arg(long, value_parser = NotEmpty::new())]
    source: Option<String>,
    /// The role that was used
    #[arg(long, value_parser = NotEmpty::new())]
    role: Option<String>,
    /// A table that the query named or read, also through a view, in any letter case
    #[arg(long, value_parser = NotEmpty::new())]
    table: Option<String>,
    /// A column that the query read, also through * or a view, in any letter case
    #[arg(long, value_name = "TABLE.COLUMN")]
    column: Option<ColumnName>,
    /// The queries that --table or --column cannot judge, in place of those that it finds
    #[arg(long)]
    unjudged: bool,
    /// query, export, explain or schema
    #[arg(long)]
    kind: Option<QueryKind>,
    /// The code of the error, such as permission_denied or not_read_only
    #[arg(long, value_name = "CODE")]
    error: Option<ErrorCode>,
    /// running, ok, refused, failed, cancelled or unknown
    #[arg(long)]
    outcome: Option<Outcome>,
    /// The label that the caller set in DQ_SESSION
    #[arg(long, value_parser = NotEmpty::new())]
    session: Option<String>,
    /// From this time on: an age (1h, 7d), a date in UTC, or a timestamp
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Before this time. A date stands for the start of that day
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Text in the SQL, the parameters or the reason, in any letter case
    #[arg(long, value_name = "TEXT", value_parser = NotEmpty::new(), allow_hyphen_values = true)]
    search: Option<String>,
}

impl From<Filter> for Search {
    fn from(filter: Filter) -> Self {
        let extended = ExtendedFilter {
            column: filter.column,
            error: filter.error,
            kind: filter.kind,
            issuer: filter.issuer.map(Into::into),
            unjudged: filter.unjudged,
        };
        let filter = QueryFilter {
            query_id: None,
            subject: filter.subject,
            email: filter.email,
            source: filter.source.map(Into::into),
            role: filter.role.map(Into::into),
            table: filter.table.map(Into::into),
            outcome: filter.outcome,
            session: filter.session,
            since: filter.since,
            until: filter.until,
            search: filter.search,
        };
        Self { filter, extended }
    }
}
