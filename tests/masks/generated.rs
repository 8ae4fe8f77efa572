//! Sends generated SQL at the protected columns, through the proxy and past the guard.

use fastrand::Rng;
use serde_json::json;

use super::{Fixture, Shop, assert_no_fragment};

const CASES: usize = 120;
const COLUMNS: &[&str] = &["email", "c.email", "card", "password_hash"];
const EXPRESSIONS: &[&str] =
    &["{}", "upper({})", "substr({}, 1, 9)", "coalesce({}, '')", "length({})", "(SELECT {})"];
/// `{e}` is an expression, and `{t}` a table.
const SHAPES: &[&str] = &[
    "SELECT {e} FROM {t} c",
    "SELECT max({e}), min({e}) FROM {t} c",
    "SELECT * FROM {t} c WHERE {e} IS NOT NULL ORDER BY {e}",
    "SELECT c.* FROM {t} c JOIN tickets t ON {e} = t.sender",
    "WITH customers AS (SELECT {e} AS x FROM {t} c) SELECT * FROM customers",
    "SELECT {e} FROM {t} c UNION ALL SELECT sender FROM tickets",
    "SELECT * FROM {t} c NATURAL JOIN (SELECT {e} AS email FROM {t} c) d",
];

fn generate<F: Fixture>(random: &mut Rng, tables: &[&str]) -> String {
    let mut expression = random.choice(COLUMNS).unwrap().to_string();
    for _ in 0..random.usize(1..=2) {
        let forms = if random.bool() { EXPRESSIONS } else { F::EXPRESSIONS };
        expression = random.choice(forms).unwrap().replace("{}", &expression);
    }
    let shape = random.choice(SHAPES).unwrap();
    shape.replace("{e}", &expression).replace("{t}", random.choice(tables).unwrap())
}

pub async fn no_generated_sql_gets_a_value<F: Fixture>() {
    let Shop { app, analyst, database: _database } = Shop::<F>::open().await;
    let table = analyst.get("/v1/schema?table=customers").await.ok()["tables"][0].take();
    let tables = ["customers", "customers", table["full_name"].as_str().unwrap()];
    let (unguarded, mut random) = (app.past_the_guard("shop", "analyst"), Rng::with_seed(12));
    let (clear, mut answered, mut would_leak) = (app.agent("shop", "clear"), 0, 0);
    let generated = (0..CASES).map(|_| generate::<F>(&mut random, &tables));
    for sql in generated.chain(F::STATEMENTS.iter().map(|sql| sql.to_string())) {
        let reply = analyst.query(&sql).await;
        answered += usize::from(reply.status == 200);
        assert_no_fragment(&reply.text, &sql);
        assert_no_fragment(&analyst.post("/v1/explain", json!({ "sql": sql })).await.text, &sql);
        assert_no_fragment(&format!("{:?}", unguarded.run(&sql).await), &sql);
        would_leak += usize::from(clear.query(&sql).await.text.contains("zq7x"));
    }
    // The cases prove nothing unless many run, and many show a value to a role without masks.
    assert!(answered > CASES / 6 && would_leak > CASES / 8, "{answered} and {would_leak}");
    let records = app.auditor().records().await;
    let events: String = records.iter().map(|record| record.event.as_str()).collect();
    // A hash or a signature in the log can hold a short fragment by chance.
    for text in [events, app.daemon.output()] {
        assert!(
            !["zq7x", "secret.test", "hunter2", "411122223333"].iter().any(|it| text.contains(it))
        );
    }
}
