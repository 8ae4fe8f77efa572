//! What only MySQL and MariaDB have. What holds on every engine is in `engines`.

mod accounts;
mod guard;
mod hints;
mod last_wall;
mod logins;
mod outages;
mod parameters;
mod schema;
mod values;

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
