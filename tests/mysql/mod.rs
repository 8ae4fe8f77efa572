//! What only MySQL and MariaDB have. What holds on every engine is in `engines`.

mod accounts;
mod ctes;
mod guard;
mod hints;
mod last_wall;
mod logins;
mod outages;
mod parameters;
mod schema;
mod values;
mod versions;
mod views;
mod warnings;

use crate::support::actor::Reply;
use crate::support::app::Setup;
use crate::support::mysql::Server;

/// A query of `customers` that works for many minutes before its first row.
pub const ENDLESS: &str =
    "SELECT sum(customers.id + a.i + b.i + c.i) AS endless FROM shop.customers,
    JSON_TABLE(CONCAT('[', REPEAT('0,', 5000), 0, ']'), '$[*]' COLUMNS (i FOR ORDINALITY)) a,
    JSON_TABLE(CONCAT('[', REPEAT('0,', 5000), a.i, ']'), '$[*]' COLUMNS (i FOR ORDINALITY)) b,
    JSON_TABLE(CONCAT('[', REPEAT('0,', 5000), b.i, ']'), '$[*]' COLUMNS (i FOR ORDINALITY)) c";

/// The source `shop` on `database`, whose role `analyst` has `grants`.
async fn source(server: &Server, database: &str, grants: &[&str]) -> Setup {
    let account = server.create_account(grants).await;
    let setup = Setup::new().source("shop", &server.url(database));
    setup.config("allow_functions = ['with_tax']").login("shop", "analyst", &account)
}

async fn shop(server: &Server) -> Setup {
    source(server, "shop", &["SELECT, EXECUTE ON shop.*"]).await
}

/// The source `shop` on a new database that `script` fills, and that `analyst` may read.
async fn reader_of(server: &Server, script: &str) -> Setup {
    let database = server.create_database(script).await;
    source(server, &database, &[&format!("SELECT ON {database}.*")]).await
}

/// The notes of a reply that succeeded, one on each line.
fn notes(reply: &Reply) -> String {
    let notes: Option<Vec<String>> = serde_json::from_value(reply.ok()["notes"].take()).unwrap();
    notes.unwrap_or_default().join("\n")
}
