//! The two kinds of store, and a way to run one test on both.

use std::sync::Arc;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::Value;

use super::postgres::Database;

/// Where a [`Setup`](super::app::Setup) keeps its store.
#[derive(Clone)]
pub enum Store {
    /// The file `dq.db` in the test's folder.
    Sqlite,
    Postgres(Arc<Database>),
}

impl Store {
    /// An empty database on the shared server.
    pub async fn postgres() -> Self {
        Self::Postgres(Arc::new(Database::empty().await))
    }

    /// Whichever of two things suits this kind.
    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        if matches!(self, Self::Sqlite) { sqlite } else { postgres }
    }
}

/// Makes the tests `NAME::sqlite` and `NAME::postgres` of each `async fn NAME(store: Store)`, which
/// passes its argument to [`Setup::store`](super::app::Setup::store).
macro_rules! on_both_stores {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use $crate::support::store::Store;

            #[tokio::test]
            async fn sqlite() {
                super::$name(Store::Sqlite).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(Store::postgres().await).await;
            }
        }
    )+};
}
pub(crate) use on_both_stores;

/// Runs statements, and gives their rows as text.
pub fn execute_on_sqlite(file: &rusqlite::Connection, sql: &str) -> Vec<Vec<Option<String>>> {
    let text = |value| match value {
        Value::Null => None,
        Value::Text(text) => Some(text),
        Value::Integer(number) => Some(number.to_string()),
        other => panic!("a store holds no {other:?}"),
    };
    let (mut statements, mut found) = (rusqlite::Batch::new(file, sql), Vec::new());
    while let Some(mut statement) = statements.next().unwrap() {
        let width = statement.column_count();
        let rows =
            statement.query_map([], |row| (0..width).map(|at| row.get(at).map(text)).collect());
        found.extend(rows.unwrap().map(Result::unwrap));
    }
    found
}
