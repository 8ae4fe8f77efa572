//! A source that goes away, and comes back.

use serde_json::json;

use super::ENDLESS;
use crate::support::actor::Actor;
use crate::support::app::Setup;
use crate::support::link::Link;
use crate::support::mysql::{Server, Throwaway};
use crate::support::process::eventually;

async fn count_orders(agent: &Actor) -> String {
    let reply = agent.query("SELECT count(*) FROM orders").await;
    if reply.status == 200 { reply.rows()[0][0].as_str().unwrap().into() } else { reply.code() }
}

async fn until_running(server: &Server, account: &str, running: bool) {
    let is_so = async || (server.is_running(account, "AS endless").await == running).then_some(());
    eventually("the query starts or stops", is_so).await;
}

#[tokio::test]
#[ignore = "needs MariaDB's server programs"]
async fn the_first_query_after_a_crash_or_a_new_password_succeeds() {
    let mut throwaway = Throwaway::start(&[]);
    let server = throwaway.server().with_shop().await;
    let account = server.create_account(&["SELECT ON shop.*"]).await;
    let setup = Setup::new().source("shop", &server.url("shop"));
    let app = setup.login("shop", "analyst", &account).start().await;
    let analyst = app.analyst();
    assert_eq!(tokio::join!(count_orders(&analyst), count_orders(&analyst)).1, "5");
    throwaway.restart(&[]);
    assert_eq!(count_orders(&analyst).await, "5");

    let (interrupted, ()) = tokio::join!(analyst.query(ENDLESS), async {
        until_running(&server, &account, true).await;
        throwaway.stop();
    });
    interrupted.error("unavailable");
    assert_eq!(count_orders(&analyst).await, "unavailable");
    throwaway.restart(&[]);
    server.execute(&format!("ALTER USER {account} IDENTIFIED BY 'changed'")).await;
    let error = analyst.query("SELECT 1").await.error("unavailable");
    assert_eq!(error.message, "the database turned dq's login away");
    app.write("analyst.password", "changed\n");
    assert_eq!(count_orders(&analyst).await, "5");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_cut_or_silent_connection_is_unavailable_until_it_is_restored() {
    let server = Server::shared().with_shop().await;
    let account = server.create_account(&["SELECT ON shop.*"]).await;
    let link = Link::to_url(&server.url("shop?connect_timeout=2")).await;
    let setup = Setup::new().source("shop", &link.url).login("shop", "analyst", &account);
    let app = setup.config("limits = { timeout = '10m' }").start().await;
    let analyst = app.analyst();
    assert_eq!(count_orders(&analyst).await, "5");
    link.cut().await;
    assert_eq!(count_orders(&analyst).await, "unavailable");
    assert_eq!(analyst.query("DELETE FROM orders").await.code(), "not_read_only");
    link.mend();
    assert_eq!(count_orders(&analyst).await, "5");

    // A firewall has forgotten the connection that was used a moment ago.
    link.stall().await;
    link.mend();
    assert_eq!(count_orders(&analyst).await, "5");
    link.stall().await;
    let (query, schema) = tokio::join!(count_orders(&analyst), analyst.get("/v1/schema"));
    assert_eq!([query, schema.code()], ["unavailable"; 2]);
    link.mend();

    // With a parameter, the statement that runs is an EXECUTE.
    let endless = json!({ "sql": format!("{ENDLESS} WHERE a.i > ?"), "params": ["0"] });
    tokio::select! {
        reply = analyst.post("/v1/query", endless) => panic!("{reply:?}"),
        () = until_running(&server, &account, true) => {}
    }
    until_running(&server, &account, false).await;
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_query_that_cannot_be_interrupted_keeps_its_place_in_the_pool() {
    let server = Server::shared().with_shop().await;
    let account = server.create_account(&["SELECT ON shop.*"]).await;
    let setup = Setup::new().source("shop", &server.url("shop")).login("shop", "analyst", &account);
    let app = setup.config("limits = { pool_size = 1, timeout = '10m' }").start().await;
    let analyst = app.analyst();
    // The server does not look for a KILL while it searches one text.
    let search = "SELECT locate(concat(repeat('a', 25000), id), repeat('a', 50000)) AS endless
        FROM orders";
    tokio::select! {
        reply = analyst.query(search) => panic!("{reply:?}"),
        () = until_running(&server, &account, true) => {}
    }
    eventually("the pool has room", async || (count_orders(&analyst).await == "5").then_some(()))
        .await;
    assert!(!server.is_running(&account, "AS endless").await);
}
