//! Grants say nothing of the tables behind a view. So this erases each column that the log leaves
//! out, and the database must still give the same answer.

use super::generator::{Generator, TABLES};
use super::source::{Source, log_of};

const VIEWS: usize = 40;

pub async fn no_unlogged_column_affects_a_generated_view(source: Source) {
    let mut generator = Generator::new(7, matches!(source, Source::Postgres(_)));
    let views: Vec<_> = (0..VIEWS).map(|_| generator.statement()).collect();
    let create =
        views.iter().enumerate().map(|(n, view)| format!("CREATE VIEW v{n} AS {};", view.sql));
    source.execute(&create.collect::<String>()).await;
    let queries = views
        .iter()
        .enumerate()
        .map(|(n, view)| format!("SELECT {} FROM v{n}", view.columns[n % view.columns.len()]));
    let log = log_of(&source.serve().await, &queries.collect::<Vec<_>>()).await;

    let (mut intact, mut erased, mut unlogged) = (String::new(), String::new(), 0);
    // MariaDB cannot run some views that have an unused CTE.
    let ran: Vec<_> = log.iter().zip(&views).filter(|(logged, _)| logged.outcome == "ok").collect();
    assert!(ran.len() >= VIEWS * 4 / 5, "only {} views ran", ran.len());
    for (logged, view) in &ran {
        assert!(logged.reads_complete, "{}", view.sql);
        let mut updates = String::new();
        for (table, columns) in TABLES {
            let read = logged.reads.iter().find(|read| read.table.name == table);
            let is_logged =
                |column: &str| read.is_some_and(|it| it.columns.iter().any(|it| it == column));
            for column in columns.iter().filter(|column| !is_logged(column)) {
                updates += &format!("UPDATE {table} SET {column} = NULL;");
                unlogged += usize::from(read.is_some());
            }
        }
        let query = format!("SELECT 'next'; {};", logged.sql);
        intact += &query;
        erased += &format!("BEGIN; {updates} {query} ROLLBACK;");
    }
    let (intact, erased) = (answers(&source, &intact).await, answers(&source, &erased).await);
    assert_eq!((intact.len(), erased.len()), (ran.len(), ran.len()));
    for ((logged, view), (intact, erased)) in ran.iter().zip(intact.iter().zip(&erased)) {
        assert_eq!(intact, erased, "{}\n{}\n{}", logged.sql, view.sql, logged.summary());
    }
    assert!(unlogged > VIEWS, "only {unlogged} columns of the tables that were read are left out");
}

/// The values of each query in `script`, sorted. The value `next` comes before each query's.
async fn answers(source: &Source, script: &str) -> Vec<Vec<Option<String>>> {
    let values = source.execute(script).await.concat();
    let answers = values.split(|value| value.as_deref() == Some("next")).skip(1);
    let mut answers: Vec<_> = answers.map(<[_]>::to_vec).collect();
    answers.iter_mut().for_each(|answer| answer.sort());
    answers
}
