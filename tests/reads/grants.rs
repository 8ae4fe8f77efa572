//! PostgreSQL is the judge: a role that has only the logged columns must be able to run the query.

use serde_json::{Value, json};

use super::cases::cases_of;
use super::generator::Generator;
use super::source::{Source, log_of};
use crate::support::app::Setup;
use crate::support::postgres::{Database, execute};

const GENERATED: usize = 250;

#[tokio::test]
async fn a_role_with_only_the_logged_columns_can_run_each_query() {
    let source = Source::in_postgres(Database::shop().await).await;
    let Source::Postgres(database) = &source else { unreachable!() };
    let (statements, cases) = cases_of("postgres");
    let role = database.create_role("").await;
    let usage = format!("GRANT USAGE ON SCHEMA shop TO {role}");
    source.execute(&[statements.join(";"), usage].join(";")).await;

    let mut generator = Generator::new(1, true);
    let mut queries: Vec<_> = (0..GENERATED).map(|_| generator.statement().sql).collect();
    let syntax = include_str!("../cases/syntax.postgres.sql").lines().skip(1);
    let written = cases.iter().map(|(sql, _)| *sql).filter(|sql| !sql.contains("no_such_table"));
    queries.extend(syntax.chain(written).map(String::from));
    for line in include_str!("../cases/postgres.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        queries.extend((case["expect"] == "run").then(|| case["sql"].as_str().unwrap().into()));
    }
    let log = log_of(&source.serve().await, &queries).await;

    let mut session = database.connect().await;
    execute(&mut session, include_str!("grants.sql")).await;
    let (mut denied, mut unneeded, mut needed) = (Vec::new(), Vec::new(), 0);
    for logged in &log {
        let (sql, reads) = (&logged.sql, json!(logged.reads));
        assert_eq!(logged.outcome, "ok", "{sql}");
        let call = format!(
            "BEGIN; SELECT * FROM pg_temp.try_grants($dq${sql}$dq$, '{role}', $dq${reads}$dq$); ROLLBACK"
        );
        for row in execute(&mut session, &call).await {
            let [Some(verdict), Some(detail)] = &row[..] else { panic!("{row:?}") };
            match verdict.as_str() {
                "denied" => denied.push(format!("{sql}\n    {detail}: {}", logged.summary())),
                "unneeded" => unneeded.push(format!("{sql}\n    {detail}")),
                _ => needed += 1,
            }
        }
    }
    assert!(denied.is_empty(), "{}", denied.join("\n"));
    let (columns, incomplete) =
        (needed + unneeded.len(), log.iter().filter(|it| !it.reads_complete));
    let share = 100.0 * unneeded.len() as f64 / columns as f64;
    println!("{}", unneeded.join("\n"));
    println!(
        "{} queries, {} incomplete; {share:.1}% of {columns} columns not needed",
        log.len(),
        incomplete.count()
    );
    assert!(share < 5.0 && columns > 1000);
}

#[tokio::test]
async fn the_catalog_gives_each_column_that_a_role_can_reach() {
    let source = Source::postgres().await;
    let Source::Postgres(database) = &source else { unreachable!() };
    let role = database.create_role("").await;
    let grants = format!(
        r#"ALTER TABLE orders ADD "Card ""no""" text; GRANT SELECT ("Card ""no""") ON orders TO {role};
        GRANT SELECT (target) ON mailing TO {role}"#
    );
    source.execute(&grants).await;
    let setup = Setup::new().source("shop", &database.url()).login("shop", "analyst", &role);
    let reached = setup.past_the_guard("shop", "analyst").reachable().await.unwrap();
    let (mailing, contacts) = ("public.mailing", "public.contacts");
    let expected = json!([
        [mailing, [
            { "table": mailing, "columns": ["target"] },
            { "table": contacts, "columns": ["address"], "via": [mailing] },
            { "table": "public.customers", "columns": ["email", "region"], "via": [mailing, contacts] },
        ]],
        ["public.orders", [{ "table": "public.orders", "columns": ["Card \"no\""] }]],
    ]);
    assert_eq!(json!(reached), expected);
}
