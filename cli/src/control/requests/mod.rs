//! `dqctl request` and `dqctl requests`.

mod show;

use clap::{Args, Subcommand};
use dq_api::access_request::{Denial, NewRequest, RequestPage, RequestStatus};
use dq_api::{Error, RequestId};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;

use super::old_proxy::too_old;
use super::report::{Report, write_line};
use super::{manage_client, query_client};
use crate::client::{Client, Method};
use crate::output::CommandError;

#[derive(Args)]
pub struct Request {
    /// The source that the role belongs to
    #[arg(long)]
    source: String,
    /// The role that you need
    #[arg(long)]
    role: String,
    /// How long you need it, counted from the approval, such as 30m or 4h
    #[arg(long = "for", value_name = "TIME", value_parser = parse_seconds)]
    seconds: u64,
    /// Why you need it. The approver and the audit log get this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    #[command(flatten)]
    report: Report,
}

#[derive(Subcommand)]
pub enum Requests {
    /// List the open requests that you may decide, newest first
    List {
        /// Also list those of the last 30 days that are no longer open
        #[arg(long)]
        all: bool,
        /// List the requests that you made, open or not
        #[arg(long)]
        mine: bool,
        #[command(flatten)]
        report: Report,
    },
    /// Show a request that you may decide, in full
    Show(Chosen),
    /// Give the requester the role, for the time that they asked for
    Approve(Chosen),
    /// Refuse a request
    Deny {
        #[command(flatten)]
        chosen: Chosen,
        /// Why, for the requester
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// Take back an open request that you made
    Withdraw(Chosen),
}

#[derive(Args)]
pub struct Chosen {
    /// The id that `list` or `dqctl request` gave
    id: RequestId,
    #[command(flatten)]
    report: Report,
}

fn parse_seconds(text: &str) -> Result<u64, &'static str> {
    let time = humantime::parse_duration(text).ok().filter(|it| it.subsec_nanos() == 0);
    let seconds = time.map(|it| it.as_secs()).filter(|seconds| *seconds > 0);
    seconds.ok_or("give a time in whole seconds or more, such as 30m, 4h or 2d")
}

impl Request {
    pub async fn run(self) -> Result<(), CommandError> {
        let new = NewRequest {
            source: self.source.into(),
            role: self.role.into(),
            duration_seconds: self.seconds,
            reason: self.reason,
        };
        let client = query_client().await?;
        let mut status =
            send(&client, client.request(Method::POST, "/v1/requests").json(&new)).await?;
        let url = add_url(&client, &mut status).to_owned();
        self.report.print(&status, |out| {
            show::request(out, &status)?;
            write_line(out, "Send this link to an approver:")?;
            write_line(out, format!("  {url}"))?;
            write_line(out, "`dqctl requests list --mine` shows the answer.")
        })
    }
}

impl Requests {
    pub async fn run(self) -> Result<(), CommandError> {
        match self {
            Self::List { mine: true, report, .. } => {
                list(&query_client().await?, "/v1/requests/mine", true, report).await
            }
            Self::List { all, report, .. } => {
                list(&manage_client().await?, "/v1/requests", all, report).await
            }
            Self::Show(it) => it.call(manage_client().await?, Method::GET, "", None).await,
            Self::Approve(it) => {
                it.call(manage_client().await?, Method::POST, "/approve", None).await
            }
            Self::Deny { chosen, reason } => {
                let denial = Some(Denial { reason });
                chosen.call(manage_client().await?, Method::POST, "/deny", denial).await
            }
            Self::Withdraw(it) => {
                it.call(query_client().await?, Method::POST, "/withdraw", None).await
            }
        }
    }
}

impl Chosen {
    async fn call(
        self,
        client: Client,
        method: Method,
        verb: &str,
        body: Option<Denial>,
    ) -> Result<(), CommandError> {
        let mut request = client.request(method, &format!("/v1/requests/{}{verb}", self.id));
        if let Some(body) = &body {
            request = request.json(body);
        }
        let mut status = send(&client, request).await?;
        add_url(&client, &mut status);
        self.report.print(&status, |out| show::request(out, &status))
    }
}

async fn list(client: &Client, route: &str, all: bool, report: Report) -> Result<(), CommandError> {
    let mut whole = RequestPage { requests: Vec::new(), next: None };
    loop {
        let before = whole.next.map(|id| format!("&before={id}")).unwrap_or_default();
        let request = client.request(Method::GET, &format!("{route}?all={all}{before}"));
        let RequestPage { mut requests, next } = send(client, request).await?;
        for status in &mut requests {
            add_url(client, status);
        }
        whole.requests.append(&mut requests);
        whole.next = next;
        if next.is_none() {
            return report.print(&whole, |out| show::list(out, &whole.requests, all));
        }
    }
}

async fn send<T: DeserializeOwned>(client: &Client, request: RequestBuilder) -> Result<T, Error> {
    client.json(request).await.map_err(too_old("to take requests, so nothing was changed"))
}

/// Without a `public_url`, the console is taken to be where this command reached the proxy.
fn add_url<'a>(client: &Client, status: &'a mut RequestStatus) -> &'a str {
    let path = status.request.console_path();
    status.url.get_or_insert_with(|| format!("{}{path}", client.address().expose()))
}
