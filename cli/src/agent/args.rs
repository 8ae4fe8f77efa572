//! The command line. The text around each command's options is in `help/`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum};
use dq_api::{RoleName, SourceName};

use super::format::Format;
use super::params::Params;
use crate::client::env_var;

#[derive(Parser)]
#[command(name = "dq", bin_name = "dq", version, term_width = 0)]
#[command(override_help = include_str!("help/dq.txt"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(help_template = include_str!("help/query.txt"))]
    Query(QueryArgs),
    #[command(help_template = include_str!("help/schema.txt"))]
    Schema(SchemaArgs),
    #[command(help_template = include_str!("help/explain.txt"))]
    Explain(ExplainArgs),
    #[command(help_template = include_str!("help/whoami.txt"))]
    Whoami(WhoamiArgs),
}

#[derive(Args)]
pub struct QueryArgs {
    /// csv, table, json, jsonl, spreadsheet or parquet
    #[arg(long, hide_possible_values = true, ignore_case = true)]
    pub format: Option<Format>,
    /// Give at most N rows; the size cap grows with N
    #[arg(long, value_name = "N", value_parser = row_limit, allow_negative_numbers = true)]
    pub limit: Option<u64>,
    /// Lift the 16 KiB cap, so that no cell is shortened
    #[arg(long)]
    pub full: bool,
    /// Write every row to FILE (- is stdout), in --format or else by its extension
    #[arg(long, short, alias = "output", value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub statement: Statement,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// Lift the 16 KiB cap
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub statement: Statement,
}

#[derive(Args)]
pub struct SchemaArgs {
    #[arg(value_name = "TABLE", hide = true)]
    pub tables: Vec<String>,
    /// Only tables and terms with WORD in a name, a column or a comment
    #[arg(long, value_name = "WORD")]
    pub search: Option<String>,
    /// Also each column's common values or range, from a sample of rows
    #[arg(long)]
    pub values: bool,
    /// Why you ask for values, for the log; some roles require it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
    /// text or json
    #[arg(long, hide_possible_values = true, ignore_case = true)]
    pub format: Option<TextOrJson>,
    /// Lift the 16 KiB cap
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub target: SourceAndRole,
}

#[derive(Args)]
pub struct WhoamiArgs {
    /// text or json
    #[arg(long, hide_possible_values = true, ignore_case = true)]
    pub format: Option<TextOrJson>,
    #[command(flatten)]
    pub target: SourceAndRole,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

#[derive(Args)]
pub struct Statement {
    /// Several words mean that the quotes were forgotten, which the `sql` module explains better
    /// than clap would.
    #[arg(value_name = "SQL", hide = true)]
    pub words: Vec<String>,
    /// Read the SQL from FILE
    #[arg(long, short)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub params: Params,
    /// Why you ask, for the log; some roles require it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
    /// Stop sooner than the role's limit, such as 10s
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub target: SourceAndRole,
}

#[derive(Args)]
pub struct SourceAndRole {
    /// Which database, if you have several
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Which role, if you have several
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
}

impl SourceAndRole {
    pub fn source(&self) -> Option<SourceName> {
        self.source.clone().or_else(|| env_var("DQ_SOURCE")).map(Into::into)
    }

    pub fn role(&self) -> Option<RoleName> {
        self.role.clone().or_else(|| env_var("DQ_ROLE")).map(Into::into)
    }
}

fn row_limit(text: &str) -> Result<u64, &'static str> {
    let limit = text.parse().ok().filter(|limit| *limit > 0);
    limit.ok_or("give a number from 1 up, or use --out FILE for every row")
}

/// Parses a duration. A number without a unit means seconds.
fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let parsed = humantime::parse_duration(text).or(humantime::parse_duration(&format!("{text}s")));
    parsed.ok().filter(|limit| limit.as_millis() > 0).ok_or("give a time such as 500ms, 10s or 2m")
}
