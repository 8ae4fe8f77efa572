//! Compatibility between releases. The stores that 0.1.0 wrote are tested in `store::upgrades`.
//!
//! The files in `0.1.0/` were written by that release's own programs. Never edit or regenerate them.

mod closed_sets;
mod later_release;
mod saved_login;
mod session;

use std::path::{Path, PathBuf};

use axum::Router;
use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release/0.1.0").join(name)
}

/// Serves `routes` on a loopback port until the test ends, and returns the URL.
pub async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

/// Whether `new` has everything that `old` has. Its objects may have more fields. A field that is
/// named in `varying` and holds a string or a number need only have the same type.
pub fn extends(new: &Value, old: &Value, varying: &[&str]) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().all(|(name, old)| {
            new.get(name).is_some_and(|new| match (new, old) {
                (Value::String(_), Value::String(_)) | (Value::Number(_), Value::Number(_))
                    if varying.contains(&name.as_str()) =>
                {
                    true
                }
                _ => extends(new, old, varying),
            })
        }),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(a, b)| extends(a, b, varying))
        }
        _ => new == old,
    }
}

#[test]
fn only_added_fields_and_varying_values_count_as_compatible() {
    let old = serde_json::json!({ "rows": [{ "n": 1 }], "time": "then" });
    for (new, is_compatible) in [
        (r#"{"rows": [{"n": 1, "added": 2}], "time": "now"}"#, true),
        (r#"{"rows": [{"n": 2}], "time": "then"}"#, false),
        (r#"{"rows": [], "time": "then"}"#, false),
        (r#"{"rows": [{"n": 1}], "time": 5}"#, false),
        (r#"{"rows": [{"n": 1}]}"#, false),
    ] {
        assert_eq!(extends(&new.parse().unwrap(), &old, &["time"]), is_compatible, "{new}");
    }
}
