//! The ways to reach a store on PostgreSQL.

use super::{assert_refuses, number, stop};
use crate::support::app::Setup;
use crate::support::authority::{authority, issue};
use crate::support::link::Link;
use crate::support::postgres::{Cluster, Database, PgBouncer};
use crate::support::process::eventually;
use crate::support::store::Store;

/// Makes the proxy send every kind of statement that it uses on its store.
async fn assert_works(setup: Setup) {
    let app = setup.sqlite_shop().start().await;
    for _ in 0..3 {
        app.analyst().query("SELECT 1 FROM orders").await.ok();
    }
    assert_eq!(app.auditor().logged("table=orders").await.len(), 3);
    app.auditor().verify_log().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_plain_role_reaches_it_by_certificate_or_socket_and_checks_the_server() {
    let (cluster, ca) = (Cluster::start(), authority("ca"));
    let server = cluster.server();
    let (first, second) = (server.empty_database().await, server.empty_database().await);
    let password = "p+ä %40&=#?";
    first.execute(&format!("CREATE ROLE dq LOGIN PASSWORD '{password}'")).await;
    first.execute(&format!("ALTER DATABASE {} OWNER TO dq", first.name)).await;
    second.execute("CREATE SCHEMA dq AUTHORIZATION dq").await;
    cluster.serve_tls(&ca, "hostssl all dq 127.0.0.1/32 cert\nlocal all dq scram-sha-256");
    let at = |url: String| {
        let (setup, (certificate, key)) = (Setup::new(), issue(&ca, "dq"));
        std::fs::create_dir(setup.path("tls")).unwrap();
        setup.write("tls/ca.pem", ca.pem().replace('\n', "\r\n"));
        setup.write("tls/marked.pem", format!("\u{feff}{}", ca.pem()));
        setup.write("tls/other.pem", authority("other").pem());
        setup.write("tls/dq.pem", certificate);
        setup.write("tls/dq.key", key);
        setup.write("store.password", password);
        setup.store_config(&format!("url = {url:?}\npassword_file = 'store.password'"))
    };
    let by_tcp = |host, options| {
        at(format!("postgres://dq@{host}:{}/{}?{options}", server.port, first.name))
    };

    for (host, options, cause) in [
        ("localhost", "sslrootcert=tls/other.pem", "UnknownIssuer"),
        ("localhost", "sslrootcert=tls/marked.pem", "byte-order mark"),
        ("localhost", "sslmode=verify-full", "UnknownIssuer"),
        ("127.0.0.1", "sslrootcert=tls/ca.pem", "not valid for name"),
        ("localhost", "sslrootcert=tls/ca.pem", "requires a valid client certificate"),
        ("localhost", "sslmode=disable", "no pg_hba.conf entry"),
    ] {
        // Run from another folder, to check that the paths are relative to the configuration.
        let setup = by_tcp(host, options);
        let config = setup.write_config();
        assert_refuses(&Setup::new(), &["init", "--config", config.to_str().unwrap()], cause).await;
    }
    let identity =
        "sslmode=verify-full&sslrootcert=tls/ca.pem&sslcert=tls/dq.pem&sslkey=tls/dq.key";
    assert_works(by_tcp("localhost", identity)).await;
    let socket = format!("host={}&port={}", cluster.folder().display(), server.port);
    assert_works(at(format!("postgres://dq@/{}?{socket}", second.name))).await;
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn it_works_behind_pgbouncer_in_session_mode() {
    let store = Database::empty().await;
    let login = (store.server.admin_user.as_str(), store.server.admin_password.as_str());
    let settings = "pool_mode = session\nignore_startup_parameters = extra_float_digits";
    let pooler = PgBouncer::start(&store, login, settings).await;
    assert_works(Setup::new().store_in(&store, &pooler.url)).await;
}

#[tokio::test]
async fn a_proxy_that_is_alone_commits_in_one_statement() {
    let store = Database::empty().await;
    let link = Link::to(&store).await;
    let setup = Setup::new().store_in(&store, &format!("{}?sslmode=disable", link.url));
    let app = setup.sqlite_shop().start().await;
    let before = link.sent().len();
    for _ in 0..3 {
        app.analyst().query("SELECT 1").await.ok();
    }
    let sent = &link.sent()[before..];
    assert!(sent.matches("query_started").count() == 3 && !sent.contains("BEGIN"), "{sent}");
}

#[tokio::test]
async fn it_is_never_a_source_under_any_name() {
    let store = Database::empty().await;
    let user = store.create_role("").await;
    let source = |url: &str| {
        Setup::new().store_in(&store, &store.url()).source("own", url).login("own", "reader", &user)
    };
    let respelled =
        source(&format!("{}?application_name=x", store.url().replace("postgres:", "postgresql:")));
    respelled.write_config();
    assert_refuses(&respelled, &["init"], "can never be a source").await;

    let detour = Link::to(&store).await;
    let app = source(&detour.url).start().await;
    store.execute(&format!("GRANT SELECT ON dq_audit_events TO {user}")).await;
    app.agent("own", "reader").query("SELECT * FROM dq_audit_events").await.error("forbidden");
}

#[tokio::test]
async fn a_database_that_cannot_hold_every_character_is_refused() {
    let store = Database::empty().await;
    let latin = "encoding = pg_char_to_encoding('LATIN1')";
    store
        .execute(&format!("UPDATE pg_database SET {latin} WHERE datname = current_database()"))
        .await;
    let setup = Setup::new().store_in(&store, &store.url());
    setup.write_config();
    assert_refuses(&setup, &["init"], "ENCODING 'UTF8'").await;
}

#[tokio::test]
async fn a_commit_that_was_planned_on_an_empty_log_never_reads_the_whole_log() {
    const QUERIES: u64 = 40;
    let setup = Setup::new().store(Store::postgres().await).sqlite_shop().init().await;
    let keep_first_plans = "ALTER TABLE dq_audit_queries SET (autovacuum_enabled = false); ANALYZE;
        DO $$ BEGIN
          EXECUTE format('ALTER DATABASE %I SET plan_cache_mode = force_generic_plan', current_database());
        END $$";
    setup.on_store(keep_first_plans).await;
    let app = setup.start().await;
    for _ in 0..QUERIES {
        app.analyst().query("SELECT 1").await.ok();
    }
    let setup = stop(app).await;
    let counted = async |columns: &str| {
        let of_queries = "FROM pg_stat_user_tables WHERE relname = 'dq_audit_queries'";
        number(&setup, &format!("SELECT {columns} {of_queries}")).await
    };
    let has_all = async || (counted("n_tup_upd").await == QUERIES).then_some(());
    eventually("the server has counted every outcome", has_all).await;
    assert_eq!(counted("seq_tup_read + idx_tup_fetch").await, QUERIES);
}
