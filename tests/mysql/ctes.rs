//! A CTE that has a table's name never keeps a read of that table out of the log.

use fastrand::Rng;
use serde_json::json;

use super::reader_of;
use crate::support::mysql::Server;

/// A query that reads `t` or a CTE, among WITH clauses that often define `t` again.
fn query(random: &mut Rng, depth: u8) -> String {
    let Some(depth) = depth.checked_sub(1) else {
        return format!("SELECT x FROM {}", random.choice(["t", "t", "t", "v"]).unwrap());
    };
    let (form, recursive) = (random.u8(..10), random.choice(["", "", "RECURSIVE "]).unwrap());
    let mut inner = || {
        let depth = random.u8(..=depth);
        query(random, depth)
    };
    let (a, b, t) = (inner(), inner(), "t AS (SELECT 'cte' x)");
    match form {
        0..=2 => format!("WITH {recursive}{t} SELECT x FROM ({a}) d"),
        3 => format!("WITH {recursive}v AS ({a}) SELECT x FROM v"),
        4 => format!("WITH {recursive}{t}, v AS ({a}) SELECT x FROM v UNION SELECT x FROM v"),
        5 => format!("WITH {recursive}v AS ({a}), {t} SELECT x FROM v"),
        6 => format!("WITH {t} ({a}) UNION SELECT x FROM ({b}) d"),
        7 => format!("WITH {t} SELECT (SELECT max(x) FROM ({a}) d) x"),
        8 => format!("WITH {t} SELECT x FROM t UNION ({a})"),
        _ => format!("SELECT x FROM ({a}) d UNION SELECT x FROM ({b}) d"),
    }
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn every_query_that_returns_the_real_table_logs_it() {
    let script = "CREATE TABLE t (x char(9)); INSERT INTO t VALUES ('real');
        CREATE TABLE v (x char(9))";
    let app = reader_of(&Server::shared(), script).await.start().await;
    let (mut random, mut reads) = (Rng::with_seed(3), Vec::new());
    let rounds = std::env::var("DQ_TEST_ROUNDS").map_or(90, |rounds| rounds.parse().unwrap());
    let known =
        "WITH t AS (SELECT 1 x) SELECT * FROM (WITH v AS (SELECT x FROM t) SELECT * FROM v) d";
    let mut queries: Vec<_> = (0..rounds).map(|_| query(&mut random, 3)).collect();
    queries.push(known.into());
    for sql in &queries {
        let reply = app.analyst().query(sql).await;
        assert_ne!(reply.status, 429);
        if reply.text.contains(r#"["real"]"#) {
            reads.push(reply.ok()["query_id"].clone());
        }
    }
    assert!(reads.len() > rounds / 20, "{}", reads.len());
    let logged = app.auditor().logged("table=t").await;
    for id in reads {
        assert!(logged.iter().any(|query| query["query_id"] == id), "{id}");
    }
    assert!(logged.iter().any(|query| query["sql"] == json!(known)));
}
