//! What `dq schema TABLE` says of views, user-defined types and special kinds of table.

use super::{Engine, assert_has, on_each_engine};

on_each_engine!(a_view_shows_its_definition_only_if_the_role_could_run_it);

async fn a_view_shows_its_definition_only_if_the_role_could_run_it(engine: Engine) {
    let script = "CREATE TABLE invoices (id int, status int);
        CREATE VIEW final AS SELECT id FROM invoices WHERE status = 4711;
        CREATE VIEW filtered AS SELECT id FROM secrets WHERE word = 'hunter2';
        CREATE VIEW unused AS WITH s AS (SELECT word FROM secrets) SELECT id FROM invoices";
    let source = engine.open(script, "").await;
    assert_has(&source.schema(&["final"]).await, &["defined as:", "= 4711"]);
    let hidden = source.schema(&["filtered", "unused", "--format", "json"]).await;
    assert!(!hidden.contains("secrets") && !hidden.contains("hunter2"), "{hidden}");
    assert!(!source.schema(&[]).await.contains("4711"));
}

#[tokio::test]
async fn postgres_explains_its_types_and_tables() {
    let script = "CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN moods AS mood[];
        CREATE DOMAIN cents AS bigint CHECK (VALUE >= 0); CREATE DOMAIN price AS cents;
        CREATE TYPE address AS (city text, zip int); CREATE EXTENSION citext;
        CREATE TABLE stays (day date, moods moods, paid price, home address, span daterange,
            login citext, doc json, spot point, share real) PARTITION BY RANGE (day);
        CREATE TABLE old PARTITION OF stays DEFAULT;
        INSERT INTO stays VALUES ('2024-01-01', '{glad}', 5, '(Oslo,1)', '[2024-01-01,2024-02-01)',
            'Ann', ('{\"a\": \"\\u0000' || repeat('x', 600) || '\"}')::json, '(1,2)', 0.1);
        CREATE TABLE keyed (id int, secret_key int) PARTITION BY HASH (secret_key);
        REVOKE SELECT ON keyed FROM ANALYST; GRANT SELECT (id) ON keyed TO ANALYST;
        CREATE MATERIALIZED VIEW later AS SELECT 1 AS one WITH NO DATA;
        CREATE FOREIGN DATA WRAPPER far; CREATE SERVER far FOREIGN DATA WRAPPER far;
        CREATE FOREIGN TABLE remote (id int) SERVER far";
    let source = Engine::Postgres.open(script, "").await;
    let parts = [
        "moods moods ('glad','sad') [domain over mood[]] = '{glad}'",
        "paid price [domain over bigint CHECK (VALUE >= 0)] = 5\n",
        "[composite (city text, zip integer): write (home).field] = '(Oslo,1)'",
        "[range of date: use @>, lower() and upper()]",
        "[from the extension citext: ",
        "JSON keys 'a'",
        "share real = '0.1'",
        "partitioned by RANGE (day)",
    ];
    assert_has(&source.schema(&["stays", "--values"]).await, &parts);
    let others = source.schema(&["keyed", "later", "remote"]).await;
    assert_has(&others, &["never refreshed", "fetched from elsewhere"]);
    assert!(!others.contains("secret_key"), "{others}");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn mysql_explains_its_types_and_tables() {
    let script = "CREATE TABLE visits (day date) PARTITION BY HASH (year(day)) PARTITIONS 2;
        CREATE TABLE posts (title text, body text, tags set('a','b'), spot point, flag bit(1),
            old varchar(9) CHARACTER SET latin1, FULLTEXT (title, body));
        INSERT INTO posts VALUES ('a', 'b', 'a,b', POINT(1, 2), 1, 'é')";
    let source = Engine::MySql.open(script, "").await;
    let text = source.schema(&["visits", "posts", "--values"]).await;
    assert_has(&text, &["partitioned by HASH (year(", "MATCH (title, body) AGAINST", "= 'é'"]);
    assert_has(&text, &["FIND_IN_SET('value', tags)] = 'a,b'", "= 'POINT(1 2)'", "= 0x01"]);
}

#[tokio::test]
async fn sqlite_explains_its_virtual_tables() {
    let script = "CREATE VIRTUAL TABLE posts USING fts5(body); INSERT INTO posts VALUES ('hi');
        CREATE VIRTUAL TABLE words USING fts5(body, content='');
        CREATE VIRTUAL TABLE areas USING rtree(id, x0, x1)";
    let source = Engine::Sqlite.open(script, "").await;
    let text = source.schema(&["posts", "words", "areas", "--values"]).await;
    assert_has(&text, &["posts MATCH 'word' ORDER BY rank\n", "= 'hi'", "select rowid", "R-tree"]);
}
