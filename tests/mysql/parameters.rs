//! A parameter finds the right rows, or the reply has a note that says why it may not.

use super::source;
use crate::support::mysql::Server;
use crate::support::round_trip::RoundTrip;

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_printed_value_finds_its_row() {
    let server = Server::shared();
    let script = "CREATE TABLE t (id int, name text, day date);
        INSERT INTO t VALUES (1, '007', '2024-02-29'), (2, '7', '1000-01-01'), (3, 'é', NULL)";
    let database = server.create_database(script).await;
    let app = source(&server, &database, &[&format!("SELECT ON {database}.*")]).await.start().await;
    let table = RoundTrip { actor: &app.analyst(), table: "t", placeholders: ["?", "?"] };
    for column in ["name", "day"] {
        assert_eq!(table.check(column).await, [""; 0]);
    }
}
