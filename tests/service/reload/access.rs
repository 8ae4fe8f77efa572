//! Reloading issuers and `[access]`. `providers::keys` tests what happens to cached keys.

use serde_json::json;

use super::edited;
use crate::support::app::Setup;
use crate::support::signer::Signer;

#[tokio::test]
async fn a_changed_issuer_applies_from_the_next_request() {
    let app = Setup::new().sqlite_shop().start().await;
    let claims = json!({ "aud": "new", "groups": ["shop/analyst"] });
    app.reload(&edited(&app, r#"audiences = ["dq"]"#, "audiences = ['new']")).await.unwrap();
    app.analyst().query("SELECT 1").await.error("unauthenticated");
    app.actor(claims).query("SELECT 1").await.ok();

    app.write("test.jwks", Signer::es256("another").key_set().to_string());
    app.reload(&app.config_text()).await.unwrap();
    app.analyst().query("SELECT 1").await.error("unauthenticated");
}

#[tokio::test]
async fn a_follower_outlasts_a_reload_unless_it_removes_the_auditor() {
    let app = Setup::new().sqlite_shop().start().await;
    let shell = app.auditor().manage_shell();
    let mut follower = shell.start("dqctl audit list --follow");
    assert!(follower.line().await.starts_with("time "));
    for sql in ["DROP TABLE first", "DROP TABLE second"] {
        app.reload(&app.config_text()).await.unwrap();
        app.analyst().query(sql).await;
        assert!(follower.line().await.ends_with(sql));
    }

    app.reload(&edited(&app, "dq-auditors", "others")).await.unwrap();
    app.analyst().query("DROP TABLE third").await;
    let ran = follower.finish().await;
    ran.ends_with(4, "not an auditor");
    assert_eq!(ran.stdout, "");
}
