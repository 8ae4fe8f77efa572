use dq_api::audit::TableRead;
use serde_json::json;

use super::explorer;
use crate::support::trino::Server;

#[tokio::test]
#[ignore = "needs Trino"]
async fn the_log_has_the_columns_behind_trinos_own_syntax() {
    let server = Server::shared();
    let script = r#"CREATE TABLE $schema.t (a, b, "limit", list, pair) AS
            SELECT 1, 2, 3, ARRAY[4], CAST(ROW(5, 6) AS ROW(x int, y int));
        CREATE VIEW $schema.v AS SELECT a AS c, b AS d FROM $schema.t;
        CREATE TABLE $schema.people (name, password, region) AS VALUES ('Ada', 's', 'north');
        CREATE VIEW $schema.logins AS SELECT password AS secret FROM $schema.people"#;
    let schema = server.create_schema(script).await;
    let version = &server
        .execute(&format!(r#"SELECT snapshot_id FROM lake.{schema}."t$snapshots""#))
        .await[0][0];
    let app = explorer(&format!("lake/{schema}")).await;
    let whole = "t(a b limit list pair)";
    let cases = [
        (r#"SELECT "A" FROM T WHERE limit > 0 LIMIT 1"#, "t(a limit)"),
        (&format!("SELECT lake.{schema}.t.a, pair.x FROM lake.{schema}.t"), "t(a pair)"),
        ("SELECT transform(list, n -> n + b), (t.pair).* FROM t", "t(b list pair)"),
        ("SELECT n FROM t CROSS JOIN UNNEST(list) WITH ORDINALITY AS u (n, i)", "t(list)"),
        (&format!("SELECT old.b FROM t FOR VERSION AS OF {version} AS old"), "t(b)"),
        ("SELECT a FROM t FOR TIMESTAMP AS OF (now() - INTERVAL '0.001' SECOND)", whole),
        ("SELECT 1 FROM t MATCH_RECOGNIZE (MEASURES 1 AS m PATTERN (p) DEFINE p AS b > 0)", whole),
        ("SELECT * FROM TABLE(exclude_columns(TABLE(t), DESCRIPTOR(a)))", whole),
        ("SELECT c FROM v", "v(c) t(a)"),
        (r#"SELECT lower_bounds FROM "t$files""#, &format!("t$files(lower_bounds) {whole}")),
    ];
    for (sql, _) in cases {
        app.analyst().query(sql).await.ok();
    }
    for ((sql, expected), logged) in cases.iter().zip(app.auditor().finished(cases.len()).await) {
        let reads: Vec<TableRead> = serde_json::from_value(logged["reads"].clone()).unwrap();
        let entries = reads.iter().map(|it| format!("{}({})", it.table, it.columns.join(" ")));
        let summary = Vec::from_iter(entries).join(" ").replace(&format!("lake.{schema}."), "");
        assert_eq!((&*summary, &logged["reads_complete"]), (*expected, &json!(true)), "{sql}");
        assert_eq!(reads[0].table.catalog.as_deref(), Some("lake"));
    }
    // The role cannot see the column that this view reads.
    app.analyst().query("SELECT secret FROM logins").await.ok();
    assert_eq!(app.auditor().finished(cases.len() + 1).await[cases.len()]["reads_complete"], false);
}
