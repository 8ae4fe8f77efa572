use serde_json::json;

use super::{explorer, with_params};

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_parameter_takes_the_type_beside_it_and_is_never_rounded_or_cut() {
    let app = explorer("").await;
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    let cases = [
        ("7 = ?", "07", true),
        ("2 = ?", "1.5", false),
        ("9007199254740993 = ?", "9007199254740992", false),
        ("1.01 = ?", "1.005", false),
        ("1.10 = ?", "1.1", true),
        ("1000 = ?", "1e3", true),
        ("REAL '0.1' = ?", "0.1", true),
        ("2e0 * ? = 3", "1.5", true),
        ("1 -? = 6", "-5", true),
        ("'ab' = ?", "abc", false),
        ("'007' = ?", "007", true),
        ("? LIKE 'a''%'", "a' || 'b", true),
        ("true = ?", "true", true),
        ("DATE '2024-02-29' = ?", "2024-02-29", true),
        ("TIMESTAMP '2024-01-01 00:00:01' = ?", "2024-01-01 00:00:00.9", false),
        ("TIMESTAMP '2024-01-01 00:00:00 UTC' = ?", "2024-01-01T02:00:00+02:00", true),
        ("X'00ff' = ?", "X'00FF'", true),
        (&format!("UUID '{uuid}' = ?"), uuid, true),
        ("CAST(? AS bigint) = 5", "5", true),
    ];
    let sql = format!("SELECT {} LIMIT ?", cases.map(|(sql, ..)| sql).join(", "));
    let params = [&cases.map(|(_, text, _)| text)[..], &["1"]].concat();
    let reply = with_params(&app.analyst(), &sql, json!(params)).await;
    assert_eq!(reply.rows(), json!([cases.map(|(.., holds)| holds.to_string())]));
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_bad_parameter_is_named_and_never_evaluated() {
    let app = explorer("").await;
    for (sql, text, code, words, position) in [
        ("SELECT 1 = ?", "1 + 0", "query_error", "parameter 1 must be a number", Some(12)),
        ("SELECT current_date = ?", "' || '", "query_error", "not a valid", None),
        ("SELECT X'00' = ?", "X'00' || X''", "query_error", "varbinary", Some(14)),
        ("SELECT date_trunc('day', ?)", "2024-01-01", "query_error", "CAST(? AS date)", Some(8)),
        ("SELECT '😀',\n ? FRM a b", "1", "syntax_error", "mismatched input 'a'", Some(20)),
    ] {
        let reply = with_params(&app.analyst(), sql, json!([text])).await;
        assert!(
            reply.error(code).position == position && reply.text.contains(words),
            "{}",
            reply.text
        );
    }
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_long_list_keeps_its_type() {
    let app = explorer("").await;
    let long =
        |last: &str, filler: &str| [vec![filler.to_owned(); 1000], vec![last.into()]].concat();
    let sql = "SELECT -9223372036854775808 IN (?), 2 NOT IN (?), DATE '2024-02-29' IN (?), 'a\"''' IN (?)";
    let lists = [
        long("-9223372036854775808", "0"),
        long("1.5", "0"),
        long("2024-02-29", "2000-01-01"),
        long("a\"'", "?"),
    ];
    let reply = with_params(&app.analyst(), sql, json!(lists)).await;
    assert_eq!(reply.rows(), json!([["true", "true", "true", "true"]]));
}
