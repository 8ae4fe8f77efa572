//! `dq-proxy token`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;

use crate::auth::Purpose;
use crate::auth::local::{self, TokenSpec};
use crate::config::Config;

#[derive(clap::Args)]
pub struct Arguments {
    /// Who the token is for
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    subject: String,
    /// A group that they are in; may be repeated
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Their email, which counts as verified
    #[arg(long)]
    email: Option<String>,
    /// A token for administering and auditing, which cannot query
    #[arg(long)]
    manage: bool,
    /// How long it lasts
    #[arg(long, default_value = "1h", value_parser = humantime::parse_duration)]
    ttl: Duration,
}

pub fn run(config_file: &Path, arguments: &Arguments) -> anyhow::Result<()> {
    let spec = TokenSpec {
        subject: &arguments.subject,
        email: arguments.email.as_deref(),
        groups: &arguments.groups,
        purpose: if arguments.manage { Purpose::Manage } else { Purpose::Query },
        lifetime: arguments.ttl,
    };
    Ok(writeln!(io::stdout(), "{}", local::sign(&Config::load(config_file)?, &spec)?)?)
}
