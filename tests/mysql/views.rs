//! Views: those that filter rows, and those whose text has a collation of its own.

use serde_json::json;

use super::reader_of;
use crate::support::app::Setup;
use crate::support::mysql::Server;

const STAFF: &str = "
    CREATE TABLE staff (id int PRIMARY KEY, team text, salary int, KEY (salary));
    INSERT INTO staff VALUES (1, 'south', 80000), (2, 'north', 5), (3, 'north', 6), (4, 'north', 7);
    CREATE VIEW names AS SELECT id FROM staff;
    CREATE VIEW north AS SELECT * FROM staff WHERE team = 'north';
    CREATE VIEW fenced AS SELECT * FROM staff WHERE team = 'north' LIMIT 18446744073709551615";

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn check_names_a_view_that_leaks_filtered_rows_and_a_remedy_that_works() {
    let server = Server::shared();
    let database = server.create_database(STAFF).await;
    let mut setup = Setup::new().source("shop", &server.url(&database));
    let roles: [(&str, &[&str], bool); 5] = [
        ("analyst", &["SELECT ON DB.north", "SELECT ON DB.fenced"], true),
        ("shown", &["SELECT, SHOW VIEW ON DB.north", "SELECT, SHOW VIEW ON DB.names"], true),
        ("fenced", &["SELECT, SHOW VIEW ON DB.fenced"], false),
        ("everything", &["SELECT ON DB.*"], false),
        ("everything_shown", &["SELECT, SHOW VIEW ON DB.*"], false),
    ];
    for (role, grants, _) in roles {
        let grants: Vec<_> = grants.iter().map(|it| it.replace("DB", &database)).collect();
        let grants: Vec<_> = grants.iter().map(String::as_str).collect();
        setup = setup.login("shop", role, &server.create_account(&grants).await);
    }
    let app = setup.start().await;
    let report = app.proxy(&["check"]).await.stdout;
    for (role, _, leaks) in roles {
        let line = report.lines().find(|line| line.contains(&format!("roles.{role}"))).unwrap();
        let warns = line.trim_end().ends_with(&format!("filter out: {database}.north"));
        assert!(warns == leaks && line.starts_with("ok") != leaks, "{role}: {report}");
    }
    assert!(report.contains("LIMIT 18446744073709551615"), "{report}");

    let probe = async |view| {
        let condition = "salary = 80000 AND exp(if(id = 1, 1000, 1))";
        app.analyst().query(&format!("SELECT * FROM {view} WHERE {condition}")).await
    };
    probe("north").await.error("query_error");
    assert_eq!(probe("fenced").await.rows(), json!([]));
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn text_in_a_view_compares_whichever_collation_its_session_had() {
    let server = Server::shared();
    let view = "AS SELECT id, if(id = 1, 'new', 'old') state FROM t";
    let script = format!(
        "ALTER DATABASE COLLATE utf8mb4_unicode_ci; CREATE TABLE t (id int);
         INSERT INTO t VALUES (1), (2);
         SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci; CREATE VIEW like_database {view};
         SET NAMES utf8mb4; CREATE VIEW like_server {view}"
    );
    let app = reader_of(&server, &script).await.start().await;
    let collation = app.analyst().query("SELECT collation('a')").await.rows();
    assert_eq!(collation, json!([["utf8mb4_unicode_ci"]]));
    for view in ["like_database", "like_server"] {
        for (value, params) in [("'new'", &[][..]), ("?", &["new"])] {
            let sql = format!("SELECT id FROM {view} WHERE state = {value}");
            let reply =
                app.analyst().post("/v1/query", json!({ "sql": sql, "params": params })).await;
            assert_eq!(reply.rows(), json!([["1"]]), "{sql}");
        }
    }
}
