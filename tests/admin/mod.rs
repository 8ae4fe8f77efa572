//! `dqctl mappings`, as an admin meets it in a shell.

mod changes;
mod defaults;
mod files;
mod questions;

use serde_json::{Value, json};

use crate::support::app::{Setup, TestApp};
use crate::support::shell::Shell;
use crate::support::store::Store;

/// A proxy with the roles `analyst` and `hr_reader` and no mappings, and its admin's shell.
async fn unmapped(store: Store) -> (TestApp, Shell) {
    let app = Setup::new().sqlite_shop().store(store).init().await.serve().await;
    let shell = app.admin().manage_shell();
    (app, shell)
}

async fn state(app: &TestApp) -> Value {
    app.admin().get("/v1/mappings").await.ok()
}

/// The outcome of a query by `ana`, with these claims.
async fn access(app: &TestApp, claims: Value) -> String {
    app.actor(claims).post("/v1/query", json!({ "sql": "SELECT 1" })).await.code()
}
