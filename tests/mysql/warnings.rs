//! Where the server only warns that it cut or guessed a value, the caller is told.

use serde_json::json;

use super::{notes, reader_of};
use crate::support::mysql::Server;

const NUMBERS: &str = "CREATE TABLE t (id int PRIMARY KEY, secret varchar(9));
    INSERT INTO t WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 300)
        SELECT n, 'hunter2' FROM s";
/// The server makes this NULL, because it is over `max_allowed_packet`.
const OVERLONG: &str = "length(repeat('xx', 1e9 + t.id))";

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_cut_is_an_error_behind_the_row_limit_and_behind_other_warnings() {
    let app = reader_of(&Server::shared(), NUMBERS).await.config("limits = { pool_size = 1 }");
    let app = app.start().await;
    let two_rows = async |route, sql: &str| {
        app.analyst().post(route, json!({ "sql": sql, "max_rows": 2 })).await
    };
    for sql in [
        format!("SELECT {OVERLONG}, id FROM t"),
        format!("SELECT coalesce({OVERLONG}, 0) FROM t LIMIT 200"),
        format!("SELECT sum(if(id < 200, id / 0, {OVERLONG})) FROM t"),
        // This one must be killed, because it has millions of rows and a limit of its own.
        format!("SELECT {OVERLONG}, repeat('x', 999) FROM t, t a, t b LIMIT 99999999"),
    ] {
        two_rows("/v1/query", &sql).await.error("too_large");
        assert!(two_rows("/v1/export", &sql).await.text.contains("too_large"), "{sql}");
        let whole = two_rows("/v1/query", &sql.replace(OVERLONG, "NULL")).await;
        assert_eq!(notes(&whole), "", "{sql}");
    }
    // Neither server keeps 90,000 warnings.
    let late = "SELECT sum(t.id / (a.id - a.id)), length(repeat('xx', 1e9 + count(*))) FROM t, t a";
    assert!(notes(&two_rows("/v1/query", late).await).contains("cannot tell whether it cut"));
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_guessed_value_gets_a_note_that_quotes_no_row() {
    let app = reader_of(&Server::shared(), NUMBERS).await.start().await;
    for value in [
        "secret + 0",
        "CAST(secret AS date)",
        "str_to_date(secret, '%Y')",
        "CAST(id * 1000 AS decimal(2))",
        "date '9999-12-31' + INTERVAL id DAY",
    ] {
        let note = notes(&app.analyst().query(&format!("SELECT {value} FROM t")).await);
        assert!(
            note.contains("NULL, zero or a part") && !note.contains("hunter"),
            "{value}: {note}"
        );
    }
    let ordinary = app.analyst().query("SELECT id / 0, BINARY 'a', id || 1 FROM t").await;
    assert_eq!(notes(&ordinary), "");
}
