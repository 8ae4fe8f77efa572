//! A source that goes away, and comes back.

use serde_json::json;

use crate::support::actor::Actor;
use crate::support::app::Setup;
use crate::support::link::Link;
use crate::support::postgres::{ANALYST, Cluster, Database};
use crate::support::process::eventually;

/// With a call, so that the guard needs the database too.
const COUNT: &str = "SELECT count(*) FROM shop.orders";
const ENDLESS: &str = "SELECT count(*) AS endless FROM (SELECT generate_series(1, 1e12)) n";

async fn assert_serves(agent: &Actor) {
    assert_eq!(agent.query(COUNT).await.rows(), json!([["5"]]));
}

/// Makes `fault` happen while a query of `agent` runs, which must then fail as `unavailable`.
async fn interrupt(agent: &Actor, database: &Database, fault: impl AsyncFnOnce()) {
    let (reply, ()) = tokio::join!(agent.query(ENDLESS), async {
        eventually("it runs", async || database.is_running("AS endless").await.then_some(())).await;
        fault().await;
    });
    reply.error("unavailable");
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn the_first_query_after_a_restart_or_a_new_password_succeeds() {
    let cluster = Cluster::start();
    let database = cluster.server().shop_database().await;
    let standby = format!("{}?target_session_attrs=standby", database.url());
    let setup = Setup::new().source("standby", &standby).role("standby", ANALYST);
    let app = setup.postgres_shop(&database).start().await;
    let analyst = app.analyst();
    tokio::join!(assert_serves(&analyst), assert_serves(&analyst), assert_serves(&analyst));
    cluster.restart();
    assert_serves(&analyst).await;

    interrupt(&analyst, &database, async || cluster.stop()).await;
    analyst.query(COUNT).await.error("unavailable");
    cluster.resume();
    database.execute("ALTER ROLE analyst PASSWORD 'changed'").await;
    let error = analyst.query(COUNT).await.error("unavailable");
    assert_eq!(error.message, "the database turned dq's login away");
    app.write("analyst.password", "changed\r\n");
    assert_serves(&analyst).await;

    app.agent("standby", "analyst").query(COUNT).await.error("unavailable");
    cluster.write("data/standby.signal", "");
    cluster.restart();
    assert_serves(&app.agent("standby", "analyst")).await;
}

#[tokio::test]
async fn a_source_is_unavailable_while_its_connections_are_cut() {
    let database = Database::shop().await;
    let link = Link::to(&database).await;
    let app = Setup::new().source("shop", &link.url).role("shop", ANALYST).start().await;
    let analyst = app.analyst();
    assert_serves(&analyst).await;
    let others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()";
    database.execute(others).await;
    assert_serves(&analyst).await;

    interrupt(&analyst, &database, async || link.cut().await).await;
    analyst.query(COUNT).await.error("unavailable");
    link.mend();
    assert_serves(&analyst).await;
    database.execute(others).await;
}

#[tokio::test]
async fn a_silent_source_is_unavailable_and_holds_up_no_other_source() {
    let database = Database::shop().await;
    let link = Link::to(&database).await;
    let setup = Setup::new().source("direct", &database.url()).role("direct", ANALYST);
    let setup = setup.source("shop", &format!("{}?connect_timeout=2", link.url));
    let app = setup.role("shop", ANALYST).config("limits = { timeout = '10m' }").start().await;
    let (analyst, direct) = (app.analyst(), app.agent("direct", "analyst"));
    assert_serves(&analyst).await;
    // A firewall has forgotten the connection that was used a moment ago.
    link.stall().await;
    link.mend();
    assert_serves(&analyst).await;

    link.stall().await;
    let (query, call, schema, ()) = tokio::join!(
        analyst.query("SELECT 1"),
        analyst.query("SELECT not_seen_before()"),
        analyst.get("/v1/schema"),
        assert_serves(&direct),
    );
    assert_eq!([query.code(), call.code(), schema.code()], ["unavailable"; 3]);
    link.mend();
    assert_serves(&analyst).await;
}
