//! SQL and parameters arrive in many shapes.

use super::shop::{Shop, numbers};
use super::transcript::assert_transcript;
use crate::support::shell::Running;

#[tokio::test]
async fn sql_is_read_however_it_comes() {
    for shop in Shop::on_each_engine("", "").await {
        let sql = "\u{FEFF}-- café\r\nSELECT 'é' AS a;\r\n";
        shop.shell.write("bom.sql", sql);
        shop.shell
            .write("utf16.sql", sql.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        shop.shell.write("fenced.md", "```sql\r\nSELECT 'é' AS a\r\n```\r\n");
        shop.shell.write("cr.sql", "SELECT 'é' -- why\rAS a\r");
        for script in [
            "dq query \"-- why: a=b\nSELECT 'é' AS a\" --limit 5",
            "dq query --reason '-- not SQL' \"--limit\nSELECT 'é' AS a\"",
            "dq query \"--x=1\nSELECT 'é' AS a\" '--reason=a b'",
            "dq query -- \"-- why\nSELECT 'é' AS a\"",
            "dq query --file bom.sql",
            "dq query --file utf16.sql",
            "dq query --file fenced.md",
            "dq query --file cr.sql",
            "dq query - < utf16.sql",
            "dq query < bom.sql",
            "dq query \"$(cat bom.sql)\"",
            "dq query \"$(cat fenced.md)\"",
            "dq --source shop --role=analyst query -f bom.sql --timeout 60",
            "DQ_SOURCE= DQ_ROLE=analyst dq query -f bom.sql",
        ] {
            assert_eq!(shop.shell.stdout(script).await, "a\né\n", "{script}");
        }
    }
}

#[tokio::test]
async fn parameters_are_values_and_a_wrong_number_is_named() {
    for shop in Shop::on_each_engine("", "").await {
        let scripts = [
            "dq query 'SELECT count(*) AS n FROM orders WHERE total > $1' --param -5",
            "dq query 'SELECT CAST($1 AS text) AS a, CAST($2 AS text) AS b' --param '-- x' --param ''",
            "dq query 'SELECT id FROM orders WHERE id IN ($1, $2)' --param 1",
            "dq query 'SELECT id FROM orders WHERE id = $1'",
            "dq query 'SELECT 1' --param 1",
            "dq query \"SELECT id FROM orders WHERE id = $1\" --param 1",
            "dq query 'SELECT id FROM orders WHERE id = ?' --param 1",
        ];
        assert_transcript(&shop.own("parameters"), &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn a_closed_pipe_is_a_quiet_success() {
    let shop = Shop::on_sqlite("", "").await;
    let many = format!("dq query '{}'", numbers(500, "n"));
    for script in [&many, &format!("{many} --out -"), "dq schema", "dq whoami", "dq --help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Running::new(shop.shell.command(script).stdout(writer)).finish().await;
        assert_eq!(ran.status, 0, "{script}: {ran:?}");
        assert!(!ran.stderr.contains("error"), "{script}: {ran:?}");
    }
}
