//! A login that `dqctl login` of 0.1.0 saved. Its tokens came from a throwaway test provider.

use std::collections::HashMap;
use std::fs;

use axum::routing::post;
use axum::{Form, Json, Router};
use serde_json::{Value, json};

use super::{extends, fixture, serve};
use crate::support::shell::Shell;

/// The name is derived from the proxy's URL, which the file `url` holds.
const LOGIN: &str = "logins/04efb6f50e351ee711a6cf7328785fff.query.json";

#[tokio::test]
async fn a_login_saved_by_0_1_0_is_found_used_and_refreshed() {
    let text = fs::read_to_string(fixture("state").join(LOGIN)).unwrap();
    let recorded: Value = text.parse().unwrap();
    let refresh_token = recorded["refresh_token"].clone();
    let refresh = async move |Form(form): Form<HashMap<String, String>>| {
        assert_eq!(refresh_token, form["refresh_token"]);
        assert_eq!(form["client_id"], "dq-cli");
        Json(json!({ "access_token": "renewed", "token_type": "Bearer", "refresh_token": "next" }))
    };
    let provider = serve(Router::new().route("/token", post(refresh))).await;
    let text =
        text.replace(recorded["registration"]["provider"]["issuer"].as_str().unwrap(), &provider);

    let (shell, path) = (Shell::new(), format!(".local/state/dq/{LOGIN}"));
    fs::create_dir_all(shell.path(".local/state/dq/logins")).unwrap();
    fs::copy(fixture("state/url"), shell.path(".local/state/dq/url")).unwrap();

    // Only the year of the token's expiry is changed, so that the test does not depend on the date.
    shell.write(&path, text.replace("\"2026-", "\"2999-"));
    assert_eq!(shell.run("dqctl token").await.ok().trim(), recorded["bearer"]["token"]);
    shell.write(&path, text.replace("\"2026-", "\"2000-"));
    assert_eq!(shell.run("dqctl token").await.ok(), "renewed\n");

    // The file is rewritten in a form that 0.1.0 can still read.
    let rewritten: Value = shell.read(&path).parse().unwrap();
    assert_eq!(rewritten["refresh_token"], "next");
    let mut expected: Value = text.parse().unwrap();
    expected["bearer"]["token"] = "renewed".into();
    let varying = ["refresh_token", "renew_at", "expires_at"];
    assert!(extends(&rewritten, &expected, &varying), "{rewritten}");
}
