//! A role's `tables` and `hidden_columns` hold against every way of naming them.

use serde_json::json;

use crate::support::app::{Setup, TestApp};

const MORE: &str = "
    CREATE INDEX by_email ON customers (email);
    ALTER TABLE customers ADD COLUMN domain AS (substr(email, instr(email, '@')));
    CREATE VIEW contacts AS SELECT name, email AS address FROM customers;
    CREATE VIEW payroll AS SELECT sum(salary) AS total FROM salaries;
    CREATE VIEW unlisted AS SELECT id FROM orders;
    CREATE TABLE badges (number INTEGER PRIMARY KEY, holder TEXT);
    INSERT INTO badges VALUES (71000, 'someone');
    CREATE VIRTUAL TABLE memos USING fts5(body);
    INSERT INTO memos VALUES ('Eve Lund is leaving');
    CREATE VIRTUAL TABLE words USING fts5vocab(memos, row);
    CREATE VIRTUAL TABLE mail USING fts5(email, content = customers, content_rowid = id);
    INSERT INTO mail (mail) VALUES ('rebuild');
    ANALYZE";
const ROLES: &str = r#"
    [sources.shop.roles.narrow]
    tables = ["Customers", "orders", "contacts", "payroll", "badges", "mail"]
    hidden_columns = ["customers.EMAIL", "badges.number"]
    [sources.shop.roles.wide]
    tables = ["*"]
    hidden_columns = ["customers.email"]"#;

#[rustfmt::skip]
const TABLES: &[&str] = &[
    "SELECT 1 FROM SALARIES", "SELECT 1 FROM [salaries]", "SELECT 1 FROM `main`.'salaries'",
    "SELECT 1 FROM (salaries)", "SELECT EXISTS (SELECT 1 FROM salaries)", "SELECT 1 FROM unlisted",
    "SELECT 1 FROM orders NATURAL JOIN salaries", "VALUES ((SELECT max(rowid) FROM salaries))",
    "SELECT 1 FROM orders LIMIT (SELECT count(*) FROM salaries)",
    "WITH payroll AS (SELECT salary FROM salaries) SELECT * FROM payroll",
    "WITH salaries AS (SELECT * FROM main.salaries) SELECT * FROM salaries",
    "SELECT * FROM json_each((SELECT json_group_array(salary) FROM salaries))",
    "SELECT * FROM payroll, salaries", "SELECT * FROM memos('eve')",
    "SELECT * FROM pragma_table_info('salaries')", "SELECT * FROM pragma_table_list",
    "SELECT * FROM pragma_table_xinfo WHERE arg = 'sal' || 'aries'",
];
/// Refused to a role with `*` too, because it has a hidden column.
#[rustfmt::skip]
const COLUMNS: &[&str] = &[
    "SELECT * FROM customers", "SELECT c.* FROM customers c", "SELECT \"EMAIL\" FROM customers",
    "SELECT main.customers.[email] FROM customers", "SELECT c.'email' FROM customers c",
    "SELECT id FROM customers WHERE email LIKE 'a%'", "SELECT id FROM customers ORDER BY email",
    "SELECT count(*) FROM customers GROUP BY email", "SELECT rank() OVER (ORDER BY email) FROM customers",
    "SELECT name FROM (SELECT * FROM customers)", "SELECT (1, 2, 3, 4, 5, 6) IN customers",
    "SELECT id FROM customers JOIN (SELECT 'ada@example.com' AS email) USING (email)",
    "SELECT id FROM (SELECT 'ada@example.com' AS email) NATURAL JOIN customers",
    "SELECT email FROM (SELECT NULL AS email) RIGHT JOIN customers USING (email)",
    "SELECT count(*) FROM customers a FULL JOIN customers b USING (email)",
    "SELECT count(*) FROM (customers JOIN orders ON 1) JOIN (SELECT 'a' AS email) USING (email)",
    "SELECT domain FROM customers", "SELECT address FROM contacts", "SELECT rowid FROM mail('ada')",
    "SELECT * FROM pragma_table_info('customers')", "SELECT * FROM pragma_index_info('by_email')",
    "SELECT * FROM sqlite_stat1", "SELECT * FROM dbstat", "SELECT * FROM main.sqlite_master",
    "SELECT 1 FROM (SELECT 'salaries' AS name) JOIN DBSTAT USING (name)",
    "SELECT * FROM mail_data", "SELECT * FROM memos_content", "SELECT * FROM words",
];

async fn start() -> TestApp {
    Setup::new().sqlite_shop().sqlite_file("shop.db", MORE).config(ROLES).start().await
}

#[tokio::test]
async fn what_is_hidden_cannot_be_named_in_any_way() {
    let app = start().await;
    let (narrow, wide) = (app.agent("shop", "narrow"), app.agent("shop", "wide"));
    let rowids = ["SELECT rowid FROM badges", "SELECT holder FROM badges WHERE _rowid_ > 5"];
    let of_narrow = TABLES.iter().chain(COLUMNS).chain(&rowids).map(|sql| (&narrow, sql));
    let mut wrong = Vec::new();
    for (agent, sql) in of_narrow.chain(COLUMNS.iter().map(|sql| (&wide, sql))) {
        let reply = agent.query(sql).await;
        wrong.extend(
            (reply.code() != "permission_denied").then(|| format!("{sql}: {}", reply.text)),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    narrow.query("SELECT id FROM customers INDEXED BY by_email").await.error("query_error");
}

#[tokio::test]
async fn the_rest_is_readable_and_no_listing_tells_of_what_is_hidden() {
    let app = start().await;
    let (narrow, wide) = (app.agent("shop", "narrow"), app.agent("shop", "wide"));
    for (sql, answer) in [
        ("SELECT count(*) FROM customers JOIN orders USING (id)", "4"),
        ("SELECT name AS email FROM customers WHERE region = 'west' ORDER BY email", "Dev Rao"),
        ("WITH salaries(email) AS (SELECT 'own') SELECT email FROM salaries", "own"),
        ("SELECT total FROM payroll", "135000"),
        ("SELECT holder FROM badges", "someone"),
    ] {
        assert_eq!(narrow.query(sql).await.rows(), json!([[answer]]), "{sql}");
    }
    assert_eq!(
        wide.query("SELECT rowid FROM memos WHERE memos MATCH 'eve'").await.rows(),
        json!([["1"]])
    );

    for listing in
        [narrow.get("/v1/schema").await, narrow.query("SELECT * FROM sqlite_master").await]
    {
        assert!(listing.text.contains("region"), "{}", listing.text);
        for hidden in ["salar", "domain", "number", "by_email", "unlisted"] {
            assert!(!listing.text.contains(hidden), "{hidden}: {}", listing.text);
        }
    }
}

#[tokio::test]
async fn the_file_stays_closed_past_the_guard() {
    let setup = Setup::new().sqlite_shop().config("[sources.shop.roles.all]\ntables = ['*']");
    let (engine, copy) = (setup.past_the_guard("shop", "all"), setup.path("copy.db"));
    let before = std::fs::read(setup.path("shop.db")).unwrap();
    for sql in [
        &format!("VACUUM INTO '{}'", copy.display()),
        &format!("ATTACH '{}' AS copy", copy.display()),
        "PRAGMA journal_mode = WAL",
        "CREATE TEMP TABLE made (n)",
        "WITH a AS (SELECT 1) DELETE FROM orders",
        "WITH a AS (SELECT 1) UPDATE sqlite_master SET sql = ''",
        "SELECT load_extension('nothing')",
        "SELECT * FROM pragma_optimize(-1)",
        "SELECT * FROM pragma_database_list",
    ] {
        engine.run(sql).await.expect_err(sql);
    }
    assert!(!copy.exists() && std::fs::read(setup.path("shop.db")).unwrap() == before);
    let analyst = setup.past_the_guard("shop", "analyst");
    analyst.run("SELECT count(*) FROM salaries").await.expect_err("the role does not list it");
}
