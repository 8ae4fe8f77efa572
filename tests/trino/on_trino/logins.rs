use serde_json::json;

use crate::support::app::Setup;
use crate::support::process::eventually;
use crate::support::trino::{PASSWORD, Server, new_analyst};

#[tokio::test]
#[ignore = "needs Trino"]
async fn check_names_what_to_fix() {
    let server = Server::shared().with_shop().await;
    let good = server.url("lake/shop");
    let plain = format!("trino://localhost:{}?sslmode=disable", server.port + 1);
    for (url, user, status, words) in [
        (&*good, "analyst0", 0, ""),
        (&good, "writer", 0, "writer may create tables in lake"),
        (&good, "nobody", 1, "check the role's `user` and password"),
        (&server.url("tpch"), "analyst0", 1, "the catalog tpch does not exist"),
        (&server.url("lake/nope"), "analyst0", 0, "the schema lake.nope does not exist"),
        (good.split('?').next().unwrap(), "analyst0", 1, "check `sslmode` and `sslrootcert`"),
        (&good.replace("localhost", "127.0.0.1"), "analyst0", 1, "not valid for name"),
        (&plain, "analyst0", 1, "only over TLS"),
    ] {
        let setup = Setup::new().source("shop", url).trino_login("analyst", user).init().await;
        let ran = setup.proxy(&["check"]).await;
        ran.ends_with(status, words);
        let text = ran.to_string();
        assert!(
            !text.contains(PASSWORD) && (!words.is_empty() || !text.contains("may ")),
            "{text}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_query_runs_as_the_roles_user_with_its_current_password_and_is_rolled_back() {
    let (server, user) = (Server::shared(), new_analyst());
    let setup = server.setup("", &user);
    setup.write("analyst.password", "outdated");
    let app = setup.start().await;
    let refusal = app.analyst().query("SELECT 1").await.error("unavailable");
    assert_eq!(refusal.message, "the database turned dq's login away");
    app.write("analyst.password", PASSWORD);
    assert_eq!(app.analyst().query("SELECT current_user").await.rows(), json!([[user]]));
    app.analyst().query("SELECT 1 / 0").await.error("query_error");

    let history = format!(
        "SELECT query, state FROM (SELECT * FROM system.runtime.queries
         WHERE user = '{user}' AND source = 'dq' ORDER BY created DESC LIMIT 6) ORDER BY query"
    );
    let [begin, end] =
        ["START TRANSACTION READ ONLY", "ROLLBACK"].map(|sql| json!([sql, "FINISHED"]));
    let expected = json!([
        end,
        end,
        ["SELECT 1 / 0", "FAILED"],
        ["SELECT current_user", "FINISHED"],
        begin,
        begin
    ]);
    let is_complete = async || (json!(server.execute(&history).await) == expected).then_some(());
    eventually("both transactions have ended", is_complete).await;
    let logged = app.daemon.output();
    assert!(!logged.contains("/v1/statement") && !logged.contains(PASSWORD), "{logged}");
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn the_demo_serves_it() {
    let url = Server::shared().with_shop().await.url("lake/shop");
    let url = url.replace("://", &format!("://analyst0:{PASSWORD}@"));
    Setup::new()
        .proxy(&["demo", "--once", "--source", &url])
        .await
        .ends_with(0, "3 tables of Trino");
}
