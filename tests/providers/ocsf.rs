//! What a SIEM that follows OCSF 1.3 accepts.

use serde_json::{Value, json};

use crate::support::app::Setup;
use crate::support::shell::Shell;

fn longest_string(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(longest_string).max().unwrap_or(0),
        Value::Object(fields) => fields.values().map(longest_string).max().unwrap_or(0),
        _ => 0,
    }
}

#[tokio::test]
async fn no_string_is_too_long_and_no_text_is_lost() {
    let app = Setup::new().sqlite_shop().start().await;
    let sql = format!("SELECT /* {} */ length(?) FROM orders", "é".repeat(70_000));
    let param = "p".repeat(65_536);
    app.analyst().post("/v1/query", json!({"sql": sql, "params": [param]})).await.ok();

    let shell = Shell::new().with("DQ_URL", &app.url).with("DQ_MANAGE_TOKEN", app.auditor().token);
    let event: Value = shell.run("dqctl audit export --format ocsf").await.ok().parse().unwrap();
    assert_eq!(longest_string(&event), 65_535);
    for (pointer, whole) in [("/query_info/query_string", sql), ("/unmapped/params/0", param)] {
        let rest = event["unmapped"]["overflow"][pointer].as_array().unwrap();
        let pieces = event.pointer(pointer).into_iter().chain(rest);
        assert!(pieces.map(|piece| piece.as_str().unwrap()).collect::<String>() == whole);
    }
}
