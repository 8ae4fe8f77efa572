mod catalogs;
mod guard;
mod hints;
mod logins;
mod outages;
mod parameters;
mod reads;
mod values;

use serde_json::{Value, json};

use crate::support::actor::{Actor, Reply};
use crate::support::app::TestApp;
use crate::support::trino::Server;

/// A proxy whose analyst may read every catalog but `broken` and `many…`.
async fn explorer(home: &str) -> TestApp {
    Server::shared().setup(home, "explorer").config("limits.timeout = '2m'").start().await
}

async fn with_params(analyst: &Actor, sql: &str, params: Value) -> Reply {
    analyst.post("/v1/query", json!({ "sql": sql, "params": params })).await
}
