//! The database holds alone: these statements are handed to the engine past the guard.

use dq_api::ErrorCode;

use super::Fixture;
use crate::support::app::Setup;

pub async fn no_write_succeeds_past_the_guard<F: Fixture>() {
    let database = F::create().await;
    let setup = database.source(Setup::new());
    let engine = setup.past_the_guard("shop", "writer");
    let orders = F::ORDERS;
    let contents = async || engine.run(&format!("SELECT * FROM {orders} ORDER BY id")).await;
    let before = contents().await.unwrap();
    assert_eq!(before.len(), 5);

    for sql in [
        format!("DELETE FROM {orders}"),
        format!("UPDATE {orders} SET total = 0"),
        format!(
            "INSERT INTO {orders} SELECT id + 9, customer_id, total, status, placed_at, tags, details FROM {orders}"
        ),
        format!("CREATE TABLE {orders}_copy AS SELECT * FROM {orders}"),
        format!("ALTER TABLE {orders} ADD COLUMN note integer"),
        format!("DROP TABLE {orders}"),
    ] {
        assert_eq!(engine.run(&sql).await.expect_err(&sql).code, ErrorCode::NotReadOnly, "{sql}");
    }
    for first in ["SELECT 1", "COMMIT"] {
        let sql = format!("{first}; DELETE FROM {orders}");
        engine.run(&sql).await.expect_err(&sql);
    }
    assert_eq!(contents().await.unwrap(), before);
    engine.run(&format!("SELECT * FROM {orders}_copy")).await.expect_err("no table was made");
}
