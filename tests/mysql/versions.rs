//! A server that dq does not support is named as such. MariaDB stands in, under another version.

use super::source;
use crate::support::mysql::{Server, Throwaway};

#[tokio::test]
#[ignore = "needs MariaDB's server programs"]
async fn check_names_the_server_and_the_statement_that_it_lacks() {
    if !Server::shared().is_mariadb().await {
        // Only MariaDB can be told to report another version.
        return;
    }
    let mut throwaway = Throwaway::start(&["--version=5.7.44-log"]);
    let app = source(&throwaway.server(), "", &[]).await.start().await;
    let ran = app.proxy(&["check"]).await;
    for words in ["version 5.7.44-log", "in `SET NAMES", "MySQL 8.0.22", "Vitess and TiDB"] {
        assert!(ran.status != 0 && ran.stdout.contains(words), "{ran}");
    }
    let hint = app.analyst().query("SELECT 1").await.error("unavailable").hint.unwrap();
    assert!(hint.contains("retrying will not help"), "{hint}");

    throwaway.restart(&["--version=10.4.34-MariaDB"]);
    let report = app.proxy(&["check"]).await.ok();
    assert!(report.contains("server version 10.4.34-MariaDB is not supported"), "{report}");
}
