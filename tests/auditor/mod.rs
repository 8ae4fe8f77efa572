//! `dqctl audit`, as an auditor meets it in a shell.

mod export;
mod follow;
mod questions;
mod review;
mod search;
mod tampering;
mod verify;
mod who_can;

use serde_json::Value;

use crate::support::app::{Setup, TestApp};
use crate::support::shell::Shell;
use crate::support::store::Store;

/// It runs until its caller goes away.
const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";

async fn shop(store: Store) -> (TestApp, Shell) {
    let app = Setup::new().sqlite_shop().store(store).start().await;
    let shell = app.auditor().manage_shell();
    (app, shell)
}

/// Starts a query, which is cancelled when the task is aborted.
async fn start_endless_query(app: &TestApp) -> tokio::task::JoinHandle<()> {
    let analyst = app.analyst();
    let task = tokio::spawn(async move { drop(analyst.query(ENDLESS).await) });
    wait_for_outcome(app, "running").await;
    task
}

/// It asks the store, since a read through the proxy would add to the log. A made-up past is left out.
async fn wait_for_outcome(app: &TestApp, outcome: &str) {
    let find =
        format!("SELECT seq FROM dq_audit_queries WHERE outcome = '{outcome}' AND session IS NULL");
    crate::support::process::eventually(&find, async || app.on_store(&find).await.pop()).await;
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
