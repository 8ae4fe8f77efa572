//! Someone with a token, who uses the HTTP routes or the real commands.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use dq_api::audit::{Anchor, Broken, Record, Verified, Verifier};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::process::{self, DQ, DQCTL, Ran};

/// It keeps no connection, since each test has a runtime of its own.
pub static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
    let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
    builder.tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build().unwrap()
});

#[derive(Clone)]
pub struct Actor {
    pub url: String,
    pub token: String,
    /// Where the commands run.
    pub folder: PathBuf,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub async fn send(request: RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Reply { status, headers, text: response.text().await.unwrap() }
}

impl Actor {
    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        HTTP.request(method, format!("{}{route}", self.url)).bearer_auth(&self.token)
    }

    pub async fn get(&self, route: &str) -> Reply {
        send(self.request(Method::GET, route)).await
    }

    pub async fn post(&self, route: &str, body: Value) -> Reply {
        send(self.request(Method::POST, route).json(&body)).await
    }

    pub async fn put(&self, route: &str, body: Value) -> Reply {
        send(self.request(Method::PUT, route).json(&body)).await
    }

    pub async fn query(&self, sql: &str) -> Reply {
        self.post("/v1/query", json!({ "sql": sql })).await
    }

    /// Each line of `queries` that is not a comment must succeed.
    pub async fn assert_runs(&self, queries: &str) {
        let mut wrong = Vec::new();
        for sql in queries.lines().filter(|line| !line.starts_with("--")) {
            let reply = self.query(sql).await;
            wrong.extend((reply.status != 200).then(|| format!("{sql}\n    {}", reply.text)));
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    pub fn dq_command(&self, arguments: &[&str]) -> Command {
        self.command(DQ, "DQ_TOKEN", arguments)
    }

    pub async fn dq(&self, arguments: &[&str]) -> Ran {
        process::run(self.dq_command(arguments)).await
    }

    /// With the token as the manage token.
    pub fn dqctl_command(&self, arguments: &[&str]) -> Command {
        self.command(DQCTL, "DQ_MANAGE_TOKEN", arguments)
    }

    pub async fn dqctl(&self, arguments: &[&str]) -> Ran {
        process::run(self.dqctl_command(arguments)).await
    }

    pub fn command(&self, program: &str, token_variable: &str, arguments: &[&str]) -> Command {
        let mut command = process::command(program, &self.folder);
        command.args(arguments).env("DQ_URL", &self.url).env(token_variable, &self.token);
        command
    }

    /// As an admin: replaces the mappings, whatever their revision.
    pub async fn set_mappings(&self, mappings: Value) -> Reply {
        let revision = self.get("/v1/mappings").await.ok()["revision"].clone();
        self.put("/v1/mappings", json!({ "revision": revision, "mappings": mappings })).await
    }

    /// As an admin.
    pub async fn add_mapping(&self, mapping: Value) {
        let mut state = self.get("/v1/mappings").await.ok();
        state["mappings"].as_array_mut().unwrap().push(mapping);
        self.put("/v1/mappings", state).await.ok();
    }

    /// As an auditor: the queries that meet a filter such as `outcome=ok`, newest first.
    pub async fn logged(&self, filter: &str) -> Vec<Value> {
        let page = self.get(&format!("/v1/audit/queries?limit=1000&{filter}")).await.ok();
        page["queries"].as_array().unwrap().clone()
    }

    /// As an auditor: waits until `count` queries have their outcome, and gives them oldest first.
    pub async fn finished(&self, count: usize) -> Vec<Value> {
        process::eventually("the outcomes are logged", async || {
            let mut queries = self.logged("").await;
            queries.retain(|query| query["outcome"] != "running");
            queries.reverse();
            (queries.len() >= count).then_some(queries)
        })
        .await
    }

    /// As an auditor.
    pub async fn records(&self) -> Vec<Record> {
        let reply = self.get("/v1/audit/events").await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// As an auditor: the events of one type, oldest first.
    pub async fn events(&self, kind: &str) -> Vec<Value> {
        let records = self.records().await;
        let events =
            records.iter().map(|record| serde_json::from_str::<Value>(&record.event).unwrap());
        events.filter(|event| event["type"] == kind).collect()
    }

    /// As an auditor.
    pub async fn verify_log(&self) -> Result<Verified, Broken> {
        verify(&self.records().await, Anchor::default())
    }
}

pub fn verify(records: &[Record], anchor: Anchor) -> Result<Verified, Broken> {
    let mut verifier = Verifier::new(anchor);
    records.iter().try_for_each(|record| verifier.push(record).map(drop))?;
    verifier.finish()
}

impl Reply {
    /// The body, after checking that it is a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn rows(&self) -> Value {
        self.ok()["rows"].take()
    }

    /// The error's code, or `ok`.
    pub fn code(&self) -> String {
        let body: Value = serde_json::from_str(&self.text).unwrap_or_default();
        body["error"]["code"]
            .as_str()
            .unwrap_or(if self.status == 200 { "ok" } else { &self.text })
            .into()
    }

    /// The error, after checking its code and that the status goes with it.
    #[track_caller]
    pub fn error(&self, code: &str) -> dq_api::Error {
        assert_eq!(self.code(), code, "{}", self.text);
        let error = serde_json::from_str::<dq_api::error::ErrorBody>(&self.text).unwrap().error;
        assert_eq!(self.status, error.code.http_status());
        error
    }
}
