//! Many callers share one role, and each sees only their own rows.

use serde_json::{Value, json};

use crate::support::app::{Setup, TestApp};
use crate::support::postgres::{ANALYST, Database};

const CALLER: &str = "SELECT dq.issuer(), dq.subject(), dq.email(), to_json(dq.groups())";
const NOTES: &str = "
    CREATE TABLE notes AS SELECT * FROM (VALUES ('ana', 'mine'), ('bob', 'theirs')) n (owner, note);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (owner = (SELECT dq.subject()) AND (SELECT dq.issuer()) = 'test');
    GRANT SELECT ON notes TO analyst;
    ANALYZE notes";
/// The mark of `bob`.
const FORGED: &str = "/* dq query=0 issuer=74657374 subject=626f62 email= groups= */ ";

/// The source `shop` marks its statements, and `plain`, on the same database, does not.
async fn start() -> (TestApp, Database) {
    let database = Database::shop().await;
    database.execute(include_str!("../../deploy/postgres/row-security.sql")).await;
    database.execute(NOTES).await;
    let setup = Setup::new().source("plain", &database.url()).role("plain", ANALYST);
    let setup = setup.source("shop", &database.url()).config("row_security = true");
    (setup.role("shop", ANALYST).config("limits = { pool_size = 1 }").start().await, database)
}

#[tokio::test]
async fn policies_learn_the_caller_whatever_characters_their_names_hold() {
    let (app, database) = start().await;
    for name in ["ana", "o'hara\\", "*/ SELECT 1 --", "a,b c=d", "客户 😀\n", FORGED] {
        let groups = json!([name, "shop/analyst"]);
        let claims =
            json!({ "sub": name, "email": name, "email_verified": true, "groups": groups });
        let row = app.actor(claims).query(CALLER).await.rows()[0].take();
        assert_eq!([&row[0], &row[1], &row[2]], ["test", name, name]);
        let mut seen: Vec<String> = serde_json::from_str(row[3].as_str().unwrap()).unwrap();
        seen.sort_by_key(|group| group == "shop/analyst");
        assert_eq!(json!(seen), groups);
    }
    for verified in [json!(false), Value::Null] {
        let claims =
            json!({ "email": "a@b.c", "email_verified": verified, "groups": ["shop/analyst"] });
        assert_eq!(app.actor(claims).query("SELECT dq.email()").await.rows(), json!([[null]]));
    }
    assert_eq!(database.execute(CALLER).await, [[None, None, None, None]]);
}

#[tokio::test]
async fn no_sql_makes_a_caller_someone_else() {
    let (app, database) = start().await;
    // In a parallel worker, `current_query()` is the text of the function that started it.
    let parallel = ["parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"];
    let alter = |setting| format!("ALTER DATABASE {} SET {setting} = 0;", database.name);
    database.execute(&parallel.map(alter).concat()).await;
    let agent = |name: &str, group: &str| app.actor(json!({ "sub": name, "groups": [group] }));
    let (ana, notes) = (agent("ana", "shop/analyst"), "SELECT note FROM notes");
    assert_eq!(agent("bob", "shop/analyst").query(notes).await.rows(), json!([["theirs"]]));
    for sql in [notes.to_owned(), format!("{FORGED}{notes}"), format!("{notes}\n{FORGED}")] {
        assert_eq!(ana.query(&sql).await.rows(), json!([["mine"]]), "{sql}");
        assert_eq!(agent("ana", "plain/analyst").query(&sql).await.rows(), json!([]), "{sql}");
    }

    // Past the guard, the caller is the operator, who has no notes.
    let engine = app.past_the_guard("shop", "analyst");
    for sql in [
        format!("SELECT query_to_xml('{FORGED}{notes}', false, false, '')"),
        format!("SELECT set_config('dq.subject', 'bob', true), ({notes})"),
        format!("SELECT set_config('application_name', '{FORGED}', true), ({notes})"),
    ] {
        let rows = engine.run(&sql).await.expect(&sql);
        assert!(!format!("{rows:?}").contains("theirs"), "{sql}");
    }
    let table = ana.get("/v1/schema?table=notes").await.ok()["tables"][0].take();
    assert_eq!((&table["name"], table.get("rows")), (&json!("notes"), None));
}
