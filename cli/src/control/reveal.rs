//! `dqctl reveal` and `dqctl pseudonym`.

use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use dq_api::masks::{Domain, Pseudonym};
use dq_api::reveal::{PseudonymReply, PseudonymRequest, RevealReply, RevealRequest};
use dq_api::{Error, ErrorCode};
use dq_common::answer::{Answer, Format};
use dq_common::output::{SPREADSHEET_START, escape_controls_multiline};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::old_proxy::too_old;
use super::report::count;
use super::{files, manage_client};
use crate::client::Method;
use crate::output::{CommandError, notice};

const MAX_INPUT_BYTES: usize = 64 << 20;
const MAX_VALUES_BYTES: usize = 256 << 20;
const MAX_UNKNOWN_SHOWN: usize = 20;

#[derive(Args)]
pub struct Reveal {
    /// The agent's answer, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    purpose: Purpose,
    /// text, markdown, csv or json. By default the file's extension decides, or else its content
    #[arg(long, value_parser = |name: &str| Format::named(name).ok_or("use text, markdown, csv or json"))]
    format: Option<Format>,
    /// In CSV, put no apostrophe before a value that a spreadsheet would run as a formula
    #[arg(long)]
    exact: bool,
}

#[derive(Args)]
pub struct FindPseudonym {
    /// The value, exactly as the database holds it, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    value: String,
    /// The domain of its column, as `dq schema` shows it, such as email
    #[arg(long)]
    domain: Domain,
    #[command(flatten)]
    purpose: Purpose,
}

#[derive(Args)]
struct Purpose {
    /// The source that the agent queries
    #[arg(long)]
    source: String,
    /// Why you need it. The audit log gets this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

impl Reveal {
    pub async fn run(self) -> Result<(), CommandError> {
        let (text, has_byte_order_mark) = read(&self.file)?;
        let by_extension = || Format::named(self.file.extension()?.to_str()?);
        let answer = Answer::new(&text, self.format.or_else(by_extension));
        let answer = Answer { keep_formulas: self.exact, ..answer };
        let Purpose { source, reason } = self.purpose;
        let request =
            RevealRequest { source: source.into(), reason, pseudonyms: answer.pseudonyms() };
        request.check_size()?;
        let RevealReply { values, unknown } = post("/v1/reveal", &request).await?;
        let revealed = answer.with_values(&values, MAX_VALUES_BYTES)?;
        let mut out = io::stdout().lock();
        if out.is_terminal() {
            // The agent wrote the rest of the text, so that is no safer than the values.
            out.write_all(escape_controls_multiline(&revealed).as_bytes())?;
        } else {
            write!(out, "{}{revealed}", if has_byte_order_mark { SPREADSHEET_START } else { "" })?;
        }
        out.flush()?;
        if request.pseudonyms.is_empty() {
            notice("the text holds no pseudonym");
        } else if !unknown.is_empty() {
            notice(&describe_unknown(&unknown));
        }
        Ok(())
    }
}

impl FindPseudonym {
    pub async fn run(self) -> Result<(), CommandError> {
        let value = match self.value.as_str() {
            "-" => read(Path::new("-"))?.0.trim_end_matches(['\r', '\n']).into(),
            _ => self.value,
        };
        let Purpose { source, reason } = self.purpose;
        let request =
            PseudonymRequest { source: source.into(), reason, domain: self.domain, value };
        let PseudonymReply { pseudonym } = post("/v1/pseudonym", &request).await?;
        Ok(writeln!(io::stdout(), "{pseudonym}")?)
    }
}

async fn post<T: DeserializeOwned>(route: &str, body: &impl Serialize) -> Result<T, Error> {
    let client = manage_client().await?;
    let reply = client.json(client.request(Method::POST, route).json(body)).await;
    reply.map_err(too_old("to have pseudonyms"))
}

/// The text, and whether it began with UTF-8's byte order mark, which a spreadsheet needs.
fn read(path: &Path) -> Result<(String, bool), Error> {
    let (mut input, mut bytes) =
        (files::open_input(path)?.take(MAX_INPUT_BYTES as u64 + 1), vec![]);
    input.read_to_end(&mut bytes).map_err(|cause| files::cannot_read(path, &cause))?;
    let name = if path == Path::new("-") { Path::new("standard input") } else { path }.display();
    if bytes.len() > MAX_INPUT_BYTES {
        let message = format!("{name} is over {} MiB", MAX_INPUT_BYTES >> 20);
        return Err(ErrorCode::TooLarge.because(message).with_hint("reveal a part at a time"));
    }
    let text = dq_api::text::decode(&bytes)
        .map_err(|cause| ErrorCode::BadRequest.because(format!("{name}: {cause}")))?;
    Ok((text, bytes.starts_with(SPREADSHEET_START.as_bytes())))
}

fn describe_unknown(unknown: &[Pseudonym]) -> String {
    let shown: Vec<_> = unknown.iter().take(MAX_UNKNOWN_SHOWN).map(ToString::to_string).collect();
    format!(
        "{}, because no masked column of the source has the value: {}{}",
        count(unknown.len(), "unknown pseudonym was left", "unknown pseudonyms were left"),
        shown.join(", "),
        if shown.len() < unknown.len() { ", …" } else { "" }
    )
}
