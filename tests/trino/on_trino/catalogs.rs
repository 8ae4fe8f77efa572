use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};

use super::explorer;
use crate::support::postgres::{Cluster, execute};
use crate::support::process::soon;
use crate::support::trino::Server;

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_postgresql_table_joins_one_of_tpch() {
    let cluster = Cluster::start();
    cluster.configure("", "host all trino 127.0.0.1/32 trust");
    cluster.restart();
    let script = "CREATE ROLE trino LOGIN; CREATE TABLE offices (city text, nation int);
        INSERT INTO offices VALUES ('Lyon', 6), ('Zürich', 99), ('Ōsaka', 12);
        GRANT SELECT ON offices TO trino";
    let postgres = cluster.server();
    execute(&mut postgres.connect("postgres").await, script).await;
    let listener =
        TcpListener::bind(("127.0.0.1", Server::shared().postgres_port())).await.unwrap();
    let target = (postgres.host.clone(), postgres.port);
    tokio::spawn(async move {
        while let Ok((mut trino, _)) = listener.accept().await {
            let mut server = TcpStream::connect(&target).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut trino, &mut server).await });
        }
    });

    let app = explorer("tpch/tiny").await;
    let join =
        "SELECT city, n_name FROM pg.public.offices JOIN nation ON nation = n_nationkey ORDER BY 2";
    assert_eq!(
        app.analyst().query(join).await.rows(),
        json!([["Lyon", "FRANCE"], ["Ōsaka", "JAPAN"]])
    );
    for (table, count) in
        [("pg.public.offices", 1), ("public.offices", 1), ("lake.public.offices", 0)]
    {
        assert_eq!(app.auditor().logged(&format!("table={table}")).await.len(), count, "{table}");
    }
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_catalog_that_is_down_or_silent_is_left_out_and_named() {
    let server = Server::shared();
    for catalog in ["many1", "many12"] {
        server
            .execute(&format!("CREATE TABLE IF NOT EXISTS {catalog}.default.items (n int)"))
            .await;
    }
    // A listing that waited for the silent catalog would outlast the test's patience.
    let app =
        server.setup("many1/default", "lister").config("limits.timeout = '10m'").start().await;
    let dq = async |arguments: &[&str]| soon(app.analyst().dq(arguments)).await;
    let down = dq(&["schema"]).await;
    assert_eq!(down.stdout, "Trino\nitems: n int\nmany12.default.items: n int\n");
    assert!(down.stderr.ends_with("the catalogs broken\n"), "{down}");
    dq(&["schema", "broken.public.t"]).await.ends_with(2, "does not answer, such as broken");
    let failed = dq(&["query", "TABLE broken.public.t"]).await;
    assert!(failed.status == 5 && !failed.stderr.contains("127.0.0.1"), "{failed}");

    let _silent = TcpListener::bind(("127.0.0.1", server.broken_port())).await.unwrap();
    assert_eq!(dq(&["schema"]).await, down);
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_listing_spells_names_and_types_for_trino_and_follows_its_rules() {
    let script = r#"CREATE TABLE $schema.people (name, email, password, region) AS
            VALUES ('Ada', 'ada@example.com', 's', 'north'), ('Ben', 'ben@example.com', 't', 'south');
        CREATE TABLE $schema."Order Lines" (
            "from" timestamp(6) with time zone NOT NULL COMMENT 'when it began',
            "Größe" row(w int, tags array(varchar)), "1st" boolean
        ) COMMENT 'One for each item';
        CREATE MATERIALIZED VIEW $schema.names AS SELECT name FROM $schema.people;
        CREATE VIEW $schema.logins AS SELECT password AS secret FROM $schema.people"#;
    let schema = Server::shared().create_schema(script).await;
    let app = explorer(&format!("lake/{schema}")).await;
    let analyst = app.analyst();
    let names = ["\"Order Lines\"", "people", "names"].map(|name| format!("lake.{schema}.{name}"));
    let listed = analyst.dq(&["schema", &names[0], &names[1], &names[2]]).await.ok();
    let expected = r#"Trino
"order lines" -- One for each item
  "from" timestamp(6) with time zone not null -- when it began
  "größe" row(w integer, tags array(varchar))
  "1st" boolean
people
  name varchar
  email varchar
  region varchar
names (materialized view)
  name varchar
"#;
    assert!(listed.starts_with(expected) && listed.contains("SELECT name"), "{listed}");
    let closed = analyst.dq(&["schema", &format!("{schema}.logins")]).await.ok();
    assert!(closed.contains("secret") && !closed.contains("password"), "{closed}");
    let values = analyst.dq(&["schema", &names[0], &names[1], "--values"]).await.ok();
    assert!(values.contains("'hidden'") && !values.contains("Ben"), "{values}");
    assert_eq!(
        analyst.query("SELECT name, email FROM people").await.rows(),
        json!([["Ada", "hidden"]])
    );
    analyst.query("SELECT * FROM people").await.error("permission_denied");
}
