//! Masks and hidden columns. What holds on every engine is in `every_engine` and `generated`.

mod configuration;
mod every_engine;
mod generated;
mod mysql;
mod postgres;
mod reveal;
mod revealers;
mod sqlite;

use crate::support::actor::Actor;
use crate::support::app::{Setup, TestApp};

/// Every engine accepts this SQL.
const TABLES: &str = "
CREATE TABLE customers (
    id int PRIMARY KEY, country varchar(2), email varchar(80) UNIQUE, card bigint, password_hash varchar(80)
);
CREATE TABLE tickets (
    id int PRIMARY KEY, customer_id int, sender varchar(80), FOREIGN KEY (customer_id) REFERENCES customers (id)
);
INSERT INTO customers VALUES
    (1, 'DE', 'zq7x.mia@secret.test', 4111222233330001, 'hunter2-a'),
    (2, 'DE', 'zq7x.zoë@secret.test', 4111222233330002, 'hunter2-b'),
    (3, 'FR', 'zq7x.abe@secret.test', 4111222233330003, 'hunter2-c'),
    (4, 'FR', NULL, NULL, NULL);
INSERT INTO tickets VALUES
    (1, 2, 'zq7x.zoë@secret.test'), (2, 2, 'zq7x.zoë@secret.test'), (3, 3, 'zq7x.abe@secret.test');";

const RULES: &str = r#"hidden_columns = ["customers.password_hash"]
masks = { "customers.email" = "email", "tickets.sender" = "email", "Customers.CARD" = "card" }"#;

/// Parts of the protected values: as they are, reversed, in hex and in Base64.
const FRAGMENTS: &[&str] =
    &["zq7x", "secret.test", "41112222", "hunter2", "x7qz", "22221114", "7a713778", "enE3"];

/// [`TABLES`] on one engine.
trait Fixture: Sized {
    /// Expressions and conditions of this dialect in which `{}` stands for a protected column.
    const EXPRESSIONS: &[&str];
    /// Whole statements of this dialect that try to get at the values or the key.
    const STATEMENTS: &[&str];
    const PLACEHOLDER: &str;

    async fn create() -> Self;

    /// Adds the source `shop` with the roles `clear` and, last, `analyst`. Both may read both tables.
    fn source(&self, setup: Setup) -> Setup;

    /// Makes a login with no rights, whose password is its name. `None` if the engine has no logins.
    async fn revealing_login(&self) -> Option<String> {
        None
    }

    /// Does what the database's owner must do for the configured masks to be in force.
    async fn put_in_force(&self, setup: &Setup);
}

/// A proxy whose role `analyst` has masks that are in force.
struct Shop<F> {
    app: TestApp,
    analyst: Actor,
    database: F,
}

impl<F: Fixture> Shop<F> {
    async fn open() -> Self {
        Self::on(F::create().await, RULES).await
    }

    async fn on(database: F, rules: &str) -> Self {
        let app = database.source(Setup::new()).config(rules).start().await;
        database.put_in_force(&app).await;
        Self { analyst: app.analyst(), app, database }
    }
}

/// A proxy that reveals, the pseudonym of a customer whose email is `value`, and the database.
pub async fn shop_to_reveal(value: &str) -> (TestApp, String, impl Sized + use<>) {
    let Shop { app, analyst, database } =
        Shop::revealing(postgres::Postgres::create().await, "").await;
    database.execute(&format!("UPDATE customers SET email = $${value}$$ WHERE id = 1")).await;
    let rows = analyst.query("SELECT email FROM customers WHERE id = 1").await.rows();
    (app, rows[0][0].as_str().unwrap().into(), database)
}

#[track_caller]
fn assert_no_fragment(text: &str, origin: &str) {
    let text = text.to_lowercase();
    let found = FRAGMENTS.iter().find(|fragment| text.contains(&fragment.to_lowercase()));
    assert_eq!(found, None, "{origin}\n{text}");
}

/// Makes a module with each of the shared tests. Attributes, such as `#[ignore]`, go to every test.
macro_rules! engine {
    ($(#[$attribute:meta])* $module:ident: $fixture:ty) => {
        crate::support::fixture::tests_of! { [$(#[$attribute])*] $module: $fixture,
            every_engine::an_agent_counts_groups_joins_and_filters_on_pseudonyms,
            every_engine::the_schema_marks_masked_columns_and_keeps_the_keys,
            every_engine::a_comparison_with_a_plain_value_gets_a_note,
            every_engine::notes_show_on_a_masked_column_and_not_on_a_hidden_one,
            every_engine::a_misspelled_column_stops_the_role,
            every_engine::an_access_review_tells_masked_from_clear,
            every_engine::the_log_names_the_real_table_and_its_masked_columns,
            reveal::a_person_gets_what_a_role_without_masks_would_have_got,
            reveal::suggested_masks_load_as_printed_and_hold,
            generated::no_generated_sql_gets_a_value
        }
    };
}

engine!(#[ignore = "needs MariaDB or MySQL"] on_mysql: mysql::MySql);
engine!(on_postgres: postgres::Postgres);
engine!(on_sqlite: sqlite::Sqlite);
