//! What the log says that each query read.

mod cases;
mod changes;
mod generator;
mod grants;
mod source;
mod views;

use dq_api::audit::TableRead;
use serde::Deserialize;
use serde_json::Value;

use self::source::Source;

#[derive(Deserialize)]
struct Logged {
    query_id: String,
    sql: String,
    outcome: String,
    #[serde(default)]
    reads: Vec<TableRead>,
    reads_complete: bool,
}

impl Logged {
    fn of(query: Value) -> Self {
        serde_json::from_value(query).unwrap()
    }

    /// As `tests/cases/reads.txt` writes it.
    fn summary(&self) -> String {
        let entry = |TableRead { table, columns, via, .. }: &TableRead| {
            let via: String = via.iter().map(|step| format!("<{}", step.name)).collect();
            format!("{}({}){via}", table.name, columns.join(" "))
        };
        let gap = (!self.reads_complete).then(|| "incomplete".into());
        self.reads.iter().map(entry).chain(gap).collect::<Vec<_>>().join(" ")
    }
}

macro_rules! on_engine {
    ($(#[$attribute:meta])* $engine:ident) => {
        mod $engine {
            use super::*;
            on_engine! { @test [$(#[$attribute])*] $engine cases::a_read_is_logged_however_it_is_spelled }
            on_engine! { @test [$(#[$attribute])*] $engine views::no_unlogged_column_affects_a_generated_view }
            on_engine! { @test [$(#[$attribute])*] $engine changes::a_change_of_the_schema_is_noticed }
        }
    };
    (@test [$($attribute:tt)*] $engine:ident $file:ident::$test:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $test() {
            $file::$test(Source::$engine().await).await;
        }
    };
}

on_engine!(
    #[ignore = "needs MariaDB or MySQL"]
    mysql
);
on_engine!(postgres);
on_engine!(sqlite);
