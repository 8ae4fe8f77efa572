//! `dqctl mappings add` and `block`.

use clap::Args;
use dq_api::mapping::{Edit, Expiry, NewGrant, parse_expiry};

use super::change::Options;
use super::who::Who;
use crate::output::CommandError;

#[derive(Args)]
pub struct Add {
    #[command(flatten)]
    who: Who,
    /// The source that they may query
    #[arg(long)]
    source: String,
    /// The role that they get there
    #[arg(long)]
    role: String,
    /// Of a caller's roles, the one with the highest is the default. Without this option, dq
    /// chooses a priority that changes nobody's default
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Make this role their default, ahead of the roles that they have now
    #[arg(long, conflicts_with = "priority")]
    default: bool,
    #[command(flatten)]
    terms: Terms,
    /// If they already have this role on other terms, change the terms
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
pub struct Block {
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    terms: Terms,
    /// Allow this to shorten a block that they are already under
    #[arg(long)]
    unblock: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Terms {
    /// When it ends: after a time (8h, 30d), at the start of a date in UTC, at a timestamp, or never
    #[arg(long, value_name = "TIME", value_parser = parse_expiry)]
    expires: Option<Expiry>,
    /// Why, for whoever reads the mappings later
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
}

impl Add {
    pub async fn run(self) -> Result<(), CommandError> {
        let grant = NewGrant {
            who: self.who.selector()?,
            source: self.source.into(),
            role: self.role.into(),
            priority: self.priority,
            default: self.default,
            expires_at: self.terms.expires.and_then(|it| it.0),
            note: self.terms.note,
            replace: self.replace,
        };
        self.options.run(Edit::Add(grant), false).await
    }
}

impl Block {
    pub async fn run(self) -> Result<(), CommandError> {
        let (who, Terms { expires, note }) = (self.who.selector()?, self.terms);
        let edit = Edit::Block { who, expires_at: expires.and_then(|it| it.0), note };
        self.options.run(edit, self.unblock).await
    }
}
