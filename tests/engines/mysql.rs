use super::Fixture;
use crate::support::app::Setup;
use crate::support::mysql::Server;

pub struct MySql {
    server: Server,
    /// The accounts of `hr_reader`, `writer` and `analyst`.
    accounts: [String; 3],
}

impl Fixture for MySql {
    const DIALECT: &str = "mysql";
    const CASES: &str = include_str!("../cases/mysql.jsonl");
    const CUSTOMERS: &str = "shop.customers";
    const ORDERS: &str = "shop.orders";
    const SALARIES: &str = "hr.salaries";
    const PLACEHOLDERS: [&str; 2] = ["?", "?"];
    const ENDLESS: &str = crate::mysql::ENDLESS;
    #[rustfmt::skip]
    const LOGICAL_TYPES: &[(&str, &str)] = &[
        ("CAST(5000000000000 AS UNSIGNED)", r#"{"kind":"integer","bits":64,"signed":false}"#),
        ("1e0", r#"{"kind":"float","bits":64}"#),
        ("CAST(1 AS DECIMAL(12,3))", r#"{"kind":"decimal","precision":12,"scale":3}"#),
        ("CAST(1 AS DECIMAL(5))", r#"{"kind":"decimal","precision":5,"scale":0}"#),
        ("'a'", r#"{"kind":"text"}"#),
        ("X'00'", r#"{"kind":"bytes"}"#),
        ("CURDATE()", r#"{"kind":"date"}"#),
        ("NOW(3)", r#"{"kind":"timestamp","precision":3,"time_zone":false}"#),
        ("CURTIME()", r#"{"kind":"other"}"#),
    ];

    async fn create() -> Self {
        let server = Server::shared().with_shop().await;
        let accounts = [
            // An account with no privilege in the URL's database could not log in.
            server.create_account(&["SELECT ON hr.*", "EXECUTE ON shop.*"]).await,
            server.create_account(&["ALL ON shop.*"]).await,
            server.create_account(&["SELECT, EXECUTE ON shop.*"]).await,
        ];
        Self { server, accounts }
    }

    fn source(&self, setup: Setup) -> Setup {
        let setup = setup.source("shop", &self.server.url("shop"));
        let roles = ["hr_reader", "writer", "analyst"].iter().zip(&self.accounts);
        roles.fold(setup.config("allow_functions = ['with_tax']"), |setup, (role, account)| {
            setup.login("shop", role, account)
        })
    }

    /// A recursive CTE would be computed whole before its first row. Each table here depends on
    /// the one before it, which fixes the order of the loops.
    fn count_to(last: u64) -> String {
        let after = |outer: &str| {
            let list = format!("CONCAT('[', REPEAT('0,', 1999), {outer}, ']')");
            format!("JSON_TABLE({list}, '$[*]' COLUMNS (i FOR ORDINALITY))")
        };
        let (a, b, c) = (after("0"), after("a.i"), after("b.i"));
        let n = "CAST((a.i - 1) * 4000000 + (b.i - 1) * 2000 + c.i AS SIGNED)";
        format!("SELECT {n} AS n FROM {a} a, {b} b, {c} c LIMIT {last}")
    }

    fn literal(text: &str) -> String {
        format!("'{}'", text.replace('\\', r"\\").replace('\'', "''"))
    }

    async fn is_busy(&self) -> bool {
        self.server.is_running(&self.accounts[2], "AS endless").await
    }
}
