//! What `check`, `serve` and `demo` make of an account's privileges.

use std::path::Path;

use serde_json::json;

use crate::support::app::Setup;
use crate::support::mysql::Server;
use crate::support::process;

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn check_names_each_weakness_and_serve_refuses_a_superuser() {
    let server = Server::shared().with_shop().await;
    let mut setup = Setup::new().source("shop", &server.url(""));
    let cases: [(&str, &[&str], &str); 8] = [
        ("reader", &["SELECT, SHOW VIEW, EXECUTE ON shop.*"], ""),
        ("writer", &["SELECT, UPDATE (total) ON shop.orders"], "can write to `shop`.`orders`"),
        ("filer", &["SELECT ON shop.*", "FILE ON *.*"], "the server's files, through FILE"),
        ("global", &["SELECT ON *.*"], "password hashes"),
        ("watcher", &["SELECT ON shop.*", "PROCESS ON *.*"], "powers, through PROCESS"),
        ("blind", &[], "can read no table"),
        ("root", &["ALL ON *.*"], "is a superuser, so dq refuses"),
        ("allowed", &["SUPER ON *.*"], "is a superuser, so the database holds nothing back"),
    ];
    for (role, grants, _) in cases {
        setup = setup.login("shop", role, &server.create_account(grants).await);
    }
    let promoted = server.create_account(&[]).await;
    let app =
        setup.config("allow_superuser = true").login("shop", "promoted", &promoted).start().await;
    let ran = app.proxy(&["check"]).await;
    for (role, _, finding) in cases {
        let line =
            ran.stdout.lines().find(|line| line.contains(&format!("shop.roles.{role}"))).unwrap();
        assert!(line.contains(finding) && line.starts_with("ok") == finding.is_empty(), "{ran}");
    }
    app.agent("shop", "root").query("SELECT 1").await.error("forbidden");
    app.agent("shop", "allowed").query("SELECT 1").await.ok();

    app.agent("shop", "promoted").query("SELECT 1").await.ok();
    server.execute(&format!("GRANT CREATE USER ON *.* TO {promoted}")).await;
    process::eventually("its open session is refused", async || {
        (app.agent("shop", "promoted").query("SELECT 1").await.code() == "forbidden").then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_default_role_counts_for_reading_and_for_check() {
    let server = Server::shared().with_shop().await;
    let account = server.create_account(&[]).await;
    let to = if server.is_mariadb().await { "FOR" } else { "TO" };
    let script = format!(
        "CREATE ROLE r{account}; GRANT SELECT, DELETE ON shop.* TO r{account};
         GRANT r{account} TO {account}; SET DEFAULT ROLE r{account} {to} {account}"
    );
    server.execute(&script).await;
    let setup = Setup::new().source("shop", &server.url("shop"));
    let app = setup.login("shop", "analyst", &account).start().await;
    assert_eq!(app.analyst().query("SELECT count(*) FROM orders").await.rows(), json!([["5"]]));
    assert!(app.analyst().dq(&["schema"]).await.ok().contains("orders"));
    assert!(app.proxy(&["check"]).await.stdout.contains("can write to `shop`.*"));
}

#[tokio::test]
#[ignore = "needs MariaDB's client"]
async fn the_shipped_script_makes_an_account_that_reads_one_database() {
    let server = Server::shared();
    let name = server.create_database("DO 0").await;
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy/mysql/create-account.sql");
    server
        .execute(&format!(
            "CREATE DATABASE {name}_a; CREATE TABLE {name}_a.t (n int);
             CREATE VIEW {name}_a.v AS SELECT * FROM {name}_a.t;
             CREATE DATABASE {name}xa; CREATE TABLE {name}xa.t (n int)"
        ))
        .await;
    let setup = Setup::new().source("shop", &server.url(&format!("{name}_a")));
    let create = async |options: &[&str]| {
        let mut client = server.client();
        client.arg(format!("--init-command=SET @account = '{name}'"));
        client.args(options).arg(format!("{name}_a"));
        process::run_with_input(client, std::fs::read(&script).unwrap()).await
    };
    let password = create(&[]).await.ok();
    assert_ne!(create(&[]).await.status, 0, "an account that exists is left alone");
    // With --force the client carries on after an error.
    let scope = format!("`{name}\\_a`.*");
    server.execute(&format!("REVOKE SELECT ON {scope} FROM {name}")).await;
    assert_eq!(create(&["--force"]).await.stdout, "", "no password is printed that was not set");
    let grants = format!("{:?}", server.execute(&format!("SHOW GRANTS FOR {name}")).await);
    assert!(grants.contains("SHOW VIEW") && !grants.contains("SELECT"), "{grants}");
    server.execute(&format!("GRANT SELECT ON {scope} TO {name}")).await;
    let app = setup.role("shop", (&name, &password)).start().await;
    assert!(
        app.proxy(&["check"]).await.ok().contains(&format!("ok       sources.shop.roles.{name}"))
    );
    app.agent("shop", &name).dq(&["explain", "SELECT * FROM v"]).await.ok();
    app.agent("shop", &name)
        .query(&format!("SELECT * FROM {name}xa.t"))
        .await
        .error("permission_denied");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn the_demo_serves_a_mysql_url() {
    let server = Server::shared().with_shop().await;
    let account = server.create_account(&["SELECT ON shop.*"]).await;
    let url = server.url("shop").replace("://", &format!("://{account}:{account}@"));
    let shown = Setup::new().proxy(&["demo", "--once", "--source", &url]).await.ok();
    assert!(shown.contains("3 tables of MySQL") && shown.contains("not_read_only"), "{shown}");
}

#[tokio::test]
async fn the_store_can_never_be_mysql() {
    let setup = Setup::new().config("[store]\nurl = 'mysql://localhost/dq'");
    setup.write_config();
    let ran = setup.proxy(&["init"]).await;
    assert!(ran.status != 0 && ran.stderr.contains("the store is SQLite or PostgreSQL"), "{ran}");
}
