//! A value is written exactly, or the export fails and leaves the old file.

use super::Source;

impl Source {
    async fn assert_fails(&self, sql: &str, words: &str) {
        let file = self.app.write("out.parquet", "old");
        self.export(sql).await.ends_with(1, words);
        assert_eq!(std::fs::read_to_string(file).unwrap(), "old");
        let mut names = self.app.folder().read_dir().unwrap().map(|it| it.unwrap().file_name());
        assert!(!names.any(|name| name.to_string_lossy().ends_with(".part")));
    }

    /// The cast that the error suggests must work.
    async fn assert_needs_cast(&self, from: &str, text_type: &str, words: &str) {
        let words = format!("{words}\nhint: select CAST(… AS varchar) (in MySQL, AS char)");
        self.assert_fails(&format!("SELECT v FROM {from}"), &words).await;
        self.export(&format!("SELECT CAST(v AS {text_type}) FROM {from}")).await.ok();
    }
}

#[tokio::test]
async fn a_value_that_parquet_cannot_hold_names_its_column_and_a_cast() {
    let source = Source::postgres("").await;
    for (value, type_name, parquet_type) in [
        ("NaN", "numeric(5,2)", "a decimal(5,2)"),
        ("-Infinity", "numeric", "a decimal(38,0)"),
        ("infinity", "date", "a date"),
        ("-infinity", "timestamptz", "a timestamp"),
        ("294276-12-31 00:00:00", "timestamp", "a timestamp"),
        ("24:00:00", "time", "a time of day"),
    ] {
        let words = format!("column v, row 2: Parquet cannot hold '{value}' as {parquet_type}");
        let from = format!("(VALUES (NULL::{type_name}), ('{value}'::{type_name})) t (v)");
        source.assert_needs_cast(&from, "varchar", &words).await;
    }
    source.assert_fails("SELECT 1e76 AS v", "as a decimal(76,0)").await;
    source.assert_fails("SELECT FROM shop.orders", "needs at least one column").await;
    let printed = source.app.analyst().dq(&["query", "SELECT 1", "--format", "parquet"]).await;
    printed.ends_with(2, "use --out NAME.parquet");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_zero_date_is_not_taken_for_a_real_one() {
    let source = Source::mysql(
        "CREATE TABLE a (v date); INSERT INTO a VALUES ('0000-00-00');
         CREATE TABLE b (v datetime); INSERT INTO b VALUES ('2024-05-00 10:00:00')",
    )
    .await;
    source.assert_needs_cast("a", "char", "'0000-00-00' as a date").await;
    source.assert_needs_cast("b", "char", "'2024-05-00 10:00:00' as a timestamp").await;
}

#[tokio::test]
async fn a_late_sqlite_value_of_another_type_is_never_changed() {
    let source = Source::sqlite("CREATE TABLE t (a)").await;
    for (usual, late, words) in [
        ("1", "1.5", "'1.5' as an integer"),
        ("1", "'007'", "'007' as an integer"),
        ("1.5", "'n/a'", "'n/a' as a float"),
        ("1.5", "9007199254740993", "'9007199254740993' as a float"),
        ("X'00'", "'text'", "'text' as bytes"),
    ] {
        let from = format!(
            "(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 1001)
              SELECT iif(n < 1001, {usual}, {late}) AS v FROM s)"
        );
        let words = format!("column v, row 1001: Parquet cannot hold {words}");
        source.assert_needs_cast(&from, "varchar", &words).await;
    }
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_later_row_group_is_as_exact_as_the_first() {
    let source = Source::postgres("").await;
    // The first row group ends after 16 rows.
    let ending_in = |last: &str| {
        format!(
            "SELECT CASE WHEN n < 18 THEN n ELSE {last} END AS v, repeat('x', 1 << 20) AS filler
             FROM generate_series(1, 18) n"
        )
    };
    let file = source.read_back(&ending_in("0.123456789012345678")).await;
    let expected = (1..18).map(|n| format!("{n}.{:018}", 0)).chain(["0.123456789012345678".into()]);
    assert_eq!(file.columns[0].values, expected.map(Some).collect::<Vec<_>>());
    assert_eq!(file.row_groups, 2);

    let too_fine = "row 18: Parquet cannot hold '0.1234567890123456789' as a decimal(38,18)";
    source.assert_fails(&ending_in("0.1234567890123456789"), too_fine).await;
    source.assert_fails(&ending_in("1 / (18 - n)"), "division by zero").await;
}
