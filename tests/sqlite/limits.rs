//! What a query may make the worker send, and write to disk.

use std::fs;

use serde_json::json;

use crate::support::app::Setup;

#[tokio::test]
async fn long_names_are_refused_in_a_result_and_shortened_in_a_plan() {
    let app = Setup::new().sqlite_shop().start().await;
    let name = "\u{1}".repeat(40_000);
    // The names of the second are within the limit until they are written as JSON.
    for count in [1_000, 50] {
        let stars = vec!["*"; count].join(",");
        let sql = format!("SELECT {stars} FROM (SELECT 1 AS \"{name}\") WHERE 0");
        for route in ["/v1/query", "/v1/export"] {
            let error = app.analyst().post(route, json!({ "sql": sql })).await.error("too_large");
            assert_eq!(error.message, "the names of the columns are over 2 MiB");
        }
    }
    let scans = vec!["SELECT * FROM c"; 300].join(" UNION ALL ");
    let sql = format!("WITH c AS NOT MATERIALIZED (SELECT id FROM orders \"{name}\") {scans}");
    let plan = app.analyst().post("/v1/explain", json!({ "sql": sql })).await;
    assert!(plan.ok()["plan"].to_string().contains("more lines") && plan.text.len() < 1 << 20);
}

#[tokio::test]
async fn a_listing_of_one_table_describes_only_it_and_the_tables_that_refer_to_it() {
    let unlistable = format!("CREATE TABLE wide (\"{}\")", "\u{1}".repeat(400_000));
    let setup = Setup::new().sqlite_shop().sqlite_file("shop.db", &unlistable);
    let app = setup.config("[sources.shop.roles.all]\ntables = ['*']").start().await;
    let agent = app.agent("shop", "all");
    agent.get("/v1/schema").await.error("too_large");
    let listing = agent.get("/v1/schema?table=CUSTOMERS").await.ok();
    assert_eq!(listing["tables"][0]["referenced_by"][0]["other_table"], "orders");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn temporary_files_are_limited_in_total_and_tmpdir_reaches_the_worker() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let setup = Setup::new().sqlite_shop();
    let folder = setup.path("spill");
    let app = setup.env("TMPDIR", folder.to_str().unwrap()).start().await;
    app.proxy(&["check"]).await.ends_with(0, "spill, where dq cannot write");
    fs::create_dir(&folder).unwrap();
    let limit = Rlimit { current: Some(20 << 20), maximum: Some(20 << 20) };
    prlimit(Some(app.daemon.id()), Resource::Fsize, limit).unwrap();

    // Each of these takes a file of 10 MB.
    let spill = "AS MATERIALIZED (SELECT randomblob(2000000) FROM orders)";
    let one = format!("WITH a {spill} SELECT count(*) FROM a");
    assert_eq!(app.analyst().query(&one).await.rows(), json!([["5"]]));
    let four = format!(
        "WITH a {spill}, b {spill}, c {spill}, d {spill},
         endless(n) AS (SELECT count(*) FROM a, b, c, d UNION ALL SELECT n FROM endless)
         SELECT count(*) FROM endless"
    );
    let error = app.analyst().query(&four).await.error("too_large");
    assert!(error.message.contains("temporary space"), "{error}");
}
