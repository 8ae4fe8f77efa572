//! Errors that let an agent fix its mistake in one step.

use super::shop::Shop;
use super::transcript::assert_transcript;

const INVOICE_LINE: &str = "CREATE TABLE invoice_line (id integer, unit_price integer);";

fn queries(statements: &[&str]) -> Vec<String> {
    statements.iter().map(|sql| format!("dq query {}", shlex::try_quote(sql).unwrap())).collect()
}

#[tokio::test]
async fn a_wrong_name_gets_the_nearest_right_one() {
    let scripts = queries(&[
        "SELECT nme FROM customers",
        "SELECT id FROM customers_",
        "SELECT id FROM \"InvoiceLine\"",
        "SELECT l.UnitPrice FROM invoice_line l",
        "SELECT o.name\nFROM orders o\nJOIN customers AS c ON c.id = o.customer_id",
        "SELECT region FROM orders",
        "SELECT weight FROM orders",
        "SELECT 1 FROM warehouses",
        "WITH recent AS (SELECT 1) SELECT * FROM recnt",
        "SELECT id FROM orders WHERE status = \"paid\"",
        "SELECT status, count(*) AS n FROM orders GROUP BY 1 HAVING n > 1",
        "SELECT x.id FROM orders o",
        "SELECT orders.id FROM orders o",
        "SELECT s.total FROM (SELECT id FROM orders) s",
        "SELECT id FROM orders o JOIN customers ON customers.id = o.customer_id",
        "SELECT id FROM customers a, customers AS b",
    ]);
    for shop in Shop::on_each_engine(INVOICE_LINE, "").await {
        assert_transcript(&shop.own("wrong_names"), &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn a_habit_from_another_dialect_gets_the_local_form() {
    let scripts = queries(&[
        "SELECT TOP 5 * FROM orders",
        "SELECT `id` FROM `orders` WHERE id = 1",
        "SELECT [id] FROM [orders] WHERE id = 1",
        "SELECT id FROM orders ORDER BY id LIMIT 1, 1",
        "SELECT id::text FROM orders WHERE status ILIKE 'PEND%'",
        "SELECT year(placed_at) FROM orders",
        "SELECT extract(year FROM placed_at) FROM orders LIMIT 1",
        "SELECT nvl(email, '') FROM customers",
        "SELECT round(CAST(1.5 AS double precision), 1) AS n",
        "SELECT id FROM orders WHERE rownum < 3",
        "SELECT id, FROM orders",
        "SELECT id FORM orders",
        "SELECT id FROM orders WHER id = 1",
        "SELEC 1",
        "SELECT datediff(day, placed_at, placed_at) FROM orders",
        "SELECT lenght(name) FROM customers",
        "SELECT id FROM orders LIMIT 1 ORDER BY id",
        r"SELECT id FROM customers WHERE name = 'O\'Hara'",
        r"SELECT\n1",
        "SELECT (1",
        "SELECT id FROM\u{A0}orders",
        "SELECT id\u{200B} FROM orders",
    ]);
    for shop in Shop::on_each_engine("", "").await {
        assert_transcript(&shop.own("foreign_syntax"), &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn a_common_slip_is_told_what_to_write() {
    let scripts = queries(&[
        "SELECT status, count(*) FROM orders WHERE id = 1",
        "SELECT id FROM orders WHERE count(*) > 1",
        "SELECT rank() OVER (ORDER BY total) r FROM orders WHERE r < 2",
        "SELECT id FROM orders WHERE rank() OVER (ORDER BY total) < 2",
        "SELECT sum(total) / 0 AS n FROM orders",
        "SELECT id FROM orders WHERE placed_at LIKE '2024-07%'",
        "SELECT id FROM orders WHERE placed_at = '31/12/2024'",
        "SELECT id FROM orders WHERE placed_at = 2024",
        "SELECT name + '!' AS n FROM customers WHERE id = 1",
        "SELECT id FROM orders WHERE id = 'one'",
        "SELECT 1 UNION SELECT 1, 2",
    ]);
    for shop in Shop::on_each_engine("", "").await {
        assert_transcript(&shop.own("common_errors"), &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn a_shell_command_is_pointed_to_dqs_own() {
    let scripts = queries(&[
        "SHOW TABLES",
        "describe orders",
        "/* plan */ EXPLAIN SELECT 1",
        "PRAGMA table_info(orders)",
        "\\dt",
        ".tables",
        "DELETE FROM orders",
    ]);
    for shop in Shop::on_each_engine("", "").await {
        assert_transcript(&shop.own("shell_commands"), &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn no_hint_or_listing_reveals_a_name_that_the_role_cannot_read() {
    let column_grant = "CREATE TABLE hr.staff (id int, secret_pin text);
        GRANT USAGE ON SCHEMA hr TO analyst; GRANT SELECT (id) ON hr.staff TO analyst;";
    let staff = "CREATE TABLE staff (id int, secret_pin text);";
    let mut scripts = queries(&[
        "SELECT secret_pn FROM staff",
        "SELECT s.secret_pn FROM staff s",
        "SELECT salry FROM salarie",
        "SELECT salry FROM staff",
    ]);
    scripts.extend(
        ["dq schema salarie", "dq schema --search secret", "dq schema staff"].map(Into::into),
    );
    for shop in [
        Shop::on_postgres(column_grant, "").await,
        Shop::on_sqlite(staff, "hidden_columns = ['staff.secret_pin']").await,
    ] {
        let transcript = shop.shell.transcript(&scripts).await;
        let listing = shop.shell.stdout("dq schema --format json").await;
        for hidden in ["secret_pin", "salaries", "salary"] {
            assert!(!transcript.contains(hidden) && !listing.contains(hidden), "{transcript}");
        }
        let denied = queries(&[
            "SELECT * FROM staff",
            "SELECT salry FROM salaries",
            "SELECT id FROM salaries",
        ]);
        let denied = shop.shell.transcript(&denied).await;
        assert_transcript(&shop.own("hidden_names"), &(transcript + &denied));
    }
}
