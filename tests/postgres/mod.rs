//! PostgreSQL as a source.

#[tokio::test]
async fn the_shop_has_its_orders() {
    let database = crate::support::postgres::Database::shop().await;
    assert_eq!(database.value("SELECT count(*) FROM shop.orders").await, "5");
}
