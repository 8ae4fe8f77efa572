//! A role that lists only a view learns nothing of the rows that the view filters out.

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::json;

use crate::support::app::{Setup, TestApp};
use crate::support::store::execute_on_sqlite;

/// The rows with an odd id are in the north, and the views show no others.
const STAFF: &str = "
    CREATE TABLE staff (id INTEGER PRIMARY KEY, team TEXT, name TEXT, salary INTEGER);
    CREATE INDEX by_salary ON staff (salary);
    CREATE INDEX by_name ON staff (name);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
    INSERT INTO staff SELECT i, iif(i % 2, 'north', 'south'), iif(i % 2, 'open', 'secret') || i, i * 100
    FROM n;
    CREATE TABLE teams (team TEXT PRIMARY KEY, is_open);
    INSERT INTO teams VALUES ('north', 1), ('south', 0);
    CREATE TABLE desks (id INTEGER PRIMARY KEY, floor);
    INSERT INTO desks SELECT id, id % 3 FROM staff;
    CREATE VIEW north AS SELECT id, name, salary FROM staff WHERE team = 'north';
    CREATE VIEW nested AS SELECT * FROM north;
    CREATE VIEW unlisted AS SELECT * FROM main.staff WHERE lower(team) = 'north';
    CREATE VIEW \"on unlisted\" (id, name, salary) AS SELECT id, name, salary FROM unlisted u;
    CREATE VIEW joined AS SELECT id, name, salary FROM staff JOIN teams USING (team) WHERE is_open;
    CREATE VIEW correlated AS SELECT id, name, salary FROM staff s
        WHERE EXISTS (SELECT 1 FROM teams t WHERE t.team = s.team AND is_open);
    CREATE VIEW halves AS SELECT * FROM north WHERE id < 30 UNION ALL SELECT * FROM north WHERE id >= 30;
    CREATE VIEW remainder AS SELECT id, name, salary FROM staff
        EXCEPT SELECT id, name, salary FROM staff WHERE team = 'south';
    CREATE VIEW grouped AS SELECT id, name, salary FROM staff GROUP BY 1, 2, 3 HAVING max(team) = 'north';
    CREATE VIEW names AS SELECT id, upper(team) AS team FROM staff;
    CREATE VIEW upstairs AS SELECT * FROM desks WHERE floor > 0;
    ANALYZE";
const ROLES: &str = r#"
    [sources.hr.roles.all]
    tables = ["*"]
    [sources.hr.roles.unpaid]
    tables = ["north"]
    hidden_columns = ["north.salary"]
    [sources.hr.roles.north]
    tables = ["north", "nested", "on unlisted", "joined", "correlated", "halves", "remainder",
        "grouped", "names", "upstairs", "desks"]"#;

#[rustfmt::skip]
const VIEWS: &[&str] =
    &["north", "nested", "on unlisted", "joined", "correlated", "halves", "remainder", "grouped"];
const SPELLINGS: &[&str] = &["\"$\"", "main.[$]", "'MAIN' /**/ . `$`"];
/// In each, `$V` is a view, and `$P` is a condition on its alias `v`.
const SHAPES: &[&str] = &[
    "SELECT v.id FROM $V v WHERE $P",
    "SELECT count(*) FROM (SELECT * FROM $V) v WHERE $P",
    "WITH staff AS (SELECT * FROM $V) SELECT v.id FROM staff v WHERE $P",
    "WITH north AS NOT MATERIALIZED (SELECT * FROM main.north) SELECT v.id FROM north v WHERE $P",
    "SELECT v.id FROM desks d, $V v WHERE v.id = d.id AND $P",
    "SELECT count(v.id) FROM desks d LEFT JOIN $V v ON v.salary + 0 = d.id * 100 AND $P",
    "SELECT count(*) FROM $V w CROSS JOIN ($V) v ON v.name = w.name WHERE $P",
    "SELECT count(*) FROM $V v RIGHT JOIN desks d ON v.id = d.id AND $P",
    "SELECT d.id FROM desks d WHERE EXISTS (SELECT 1 FROM $V v WHERE v.id = d.id AND $P)",
    "SELECT d.id FROM desks d WHERE d.id IN (SELECT v.id FROM $V v WHERE $P)",
    "SELECT v.id FROM $V v GROUP BY v.id, v.name, v.salary HAVING $P",
    "SELECT v.id FROM (SELECT * FROM $V UNION ALL SELECT * FROM $V) v WHERE $P",
    "SELECT v.id FROM $V v, json_each(iif($P, '[1]', '[]'))",
];
/// Each fails on a filtered row, and on no other.
const TRAPS: &[&str] = &[
    "json_extract('{}', iif(v.name LIKE 'secret%', v.name || ' ' || v.salary, '$')) IS NOT NULL",
    "abs(-9223372036854775807 - (v.id % 2 = 0)) > 0",
    "json(iif(v.salary % 200, '1', 'x'))",
    "'a' LIKE 'a' ESCAPE iif(v.name > 'p', 'xx', 'x')",
];

async fn start() -> TestApp {
    Setup::new()
        .sqlite_file("hr.db", STAFF)
        .source("hr", "sqlite:hr.db")
        .config(ROLES)
        .start()
        .await
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn condition(rng: &mut Rng, depth: u8) -> String {
    let (id, trap) = (2 * rng.u32(1..30), pick(rng, TRAPS));
    match rng.u8(..if depth == 0 { 5 } else { 8 }) {
        0 => trap.into(),
        1 => format!("((v.id = {id} AND {trap}) OR (v.id > 9 AND v.id < 12))"),
        2 => format!("(v.salary BETWEEN {id}00 AND {}00 AND {trap})", id + 3),
        3 => format!("(v.name > 'open3' AND {trap})"),
        4 => format!("(v.id IN ({id}, 7) AND {trap})"),
        5 => format!("({} AND {})", condition(rng, depth - 1), condition(rng, depth - 1)),
        _ => format!("({} OR {})", condition(rng, depth - 1), condition(rng, depth - 1)),
    }
}

#[tokio::test]
async fn a_generated_predicate_gives_the_answer_of_a_file_without_the_filtered_rows() {
    let app = start().await;
    let (agent, whole) = (app.agent("hr", "north"), Connection::open(app.path("hr.db")).unwrap());
    let without = Connection::open_in_memory().unwrap();
    without.execute_batch(&format!("{STAFF}; DELETE FROM staff WHERE team = 'south'")).unwrap();
    let (mut rng, mut would_leak) = (Rng::with_seed(11), 0);
    for (view, shape) in VIEWS.iter().flat_map(|view| SHAPES.iter().map(move |it| (view, it))) {
        let view = pick(&mut rng, SPELLINGS).replace('$', view);
        let sql = shape.replace("$V", &view).replace("$P", &condition(&mut rng, 2)) + " ORDER BY 1";
        let reply = agent.query(&sql).await;
        assert_eq!(reply.code(), "ok", "{sql}\n{}", reply.text);
        assert_eq!(reply.rows(), json!(execute_on_sqlite(&without, &sql)), "{sql}");
        let mut unfenced = whole.prepare(&sql).unwrap();
        would_leak +=
            usize::from(unfenced.query_map([], |_| Ok(())).unwrap().any(|it| it.is_err()));
    }
    assert!(
        would_leak > 30,
        "only {would_leak} of the queries reach a filtered row in plain SQLite"
    );
}

#[tokio::test]
async fn a_fence_changes_no_name_type_or_row() {
    let app = start().await;
    let (fenced, plain) = (app.agent("hr", "north"), app.agent("hr", "all"));
    for sql in [
        "SELECT * FROM north WHERE salary = '300'",
        "SELECT main.north.id, (SELECT count(*) FROM Main.north) FROM north ORDER BY 1",
        "SELECT main.v.name FROM main.north v ORDER BY 1",
        "SELECT main.north FROM (SELECT count(*) AS north FROM main.north) main",
        "SELECT (1, 'open1', 100) IN main.north, (2, 'secret2', 200) IN north",
        "WITH staff AS (SELECT 1) SELECT count(*) FROM north",
        "SELECT name, type FROM pragma_table_info('north')",
    ] {
        let (got, expected) = (fenced.query(sql).await.ok(), plain.query(sql).await.ok());
        assert_eq!([&got["columns"], &got["rows"]], [&expected["columns"], &expected["rows"]]);
    }
    let error = fenced.query("SELECT id FROM main.north WHERE nme = 1").await.error("query_error");
    assert_eq!(error.position, Some(33));
    // dq does not take this `main` for the database, so the copy has to refuse it.
    let unsure = "SELECT 1 FROM desks main, main.north WHERE json_extract('{}', name)";
    fenced.query(unsure).await.error("permission_denied");

    let unpaid = app.agent("hr", "unpaid");
    assert_eq!(
        unpaid.query("SELECT name FROM north WHERE id < 3").await.rows(),
        json!([["open1"]])
    );
    unpaid.query("SELECT salary FROM north").await.error("permission_denied");
}

#[tokio::test]
async fn a_view_that_withholds_no_row_from_the_role_keeps_its_indexes() {
    let app = start().await;
    for (role, view, is_searched) in [
        ("all", "north", true),
        ("north", "names", true),
        ("north", "upstairs", true),
        ("north", "north", false),
    ] {
        let body = json!({ "sql": format!("SELECT * FROM {view} WHERE id = 1") });
        let plan = app.agent("hr", role).post("/v1/explain", body).await.ok()["plan"].to_string();
        assert_eq!(plan.contains("(rowid=?)"), is_searched, "{role} on {view}: {plan}");
    }
}
