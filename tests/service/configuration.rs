//! The configuration file, as people write it.

use serde_json::json;

use crate::support::app::Setup;

#[tokio::test]
async fn a_file_saved_on_windows_works() {
    let setup = Setup::new().sqlite_shop().start().await.setup;
    let text = format!("\u{FEFF}{}", setup.config_text().replace('\n', "\r\n"));
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        setup.write("dq.toml", bytes);
        let app = setup.serve().await;
        assert_eq!(app.analyst().query("SELECT count(*) FROM orders").await.rows(), json!([["5"]]));
    }
}

#[tokio::test]
async fn paths_start_from_the_file_and_not_from_where_the_proxy_runs() {
    let setup = Setup::new().sqlite_shop().init().await;
    let elsewhere = Setup::new().env("DQ_CONFIG", setup.path("dq.toml").to_str().unwrap());
    let report = elsewhere.proxy(&["check"]).await.ok();
    assert!(report.contains("ok       sources.shop.roles.analyst"), "{report}");
}

#[tokio::test]
async fn a_mistake_stops_the_start_with_its_cause_and_its_place() {
    let setup = Setup::new().init().await;
    let issuer = "[[issuers]]\nname = 'corp'\nissuer = 'https://login.test'\naudiences = ['dq']\n";
    let postgres =
        "[sources.shop]\nurl = 'postgres://127.0.0.1:1/shop'\n[sources.shop.roles.analyst]\n";
    let sqlite = "[sources.shop]\nurl = 'sqlite:shop.db'\n[sources.shop.roles.analyst]\n";
    let files = [
        "\n\nlisen = '127.0.0.1:0'".into(),
        "listen = 8470".into(),
        "[store\n".into(),
        "listen\u{A0}= '127.0.0.1:0'".into(),
        "listen = “127.0.0.1:0”".into(),
        "```toml\nlisten = '127.0.0.1:0'\n```".into(),
        "[limits]\ntimeout = 30".into(),
        "[limits]\nmax_rows = 5\npool_size = 0".into(),
        format!("{issuer}manage_audiences = ['admin', 'dq']"),
        format!("{issuer}jwks_url = 'http://login.test/keys'"),
        format!("{issuer}jwks_file = 'missing.jwks'"),
        format!("{issuer}{issuer}"),
        format!("{issuer}[access]\nadmins = [{{ issuer = 'crop', group = 'admins' }}]"),
        format!("{issuer}[access]\nadmins = [{{ issuer = 'corp' }}]"),
        format!("{postgres}password = 'hunter2'"),
        format!("{postgres}password_env = 'ANALYST_PASSWORD'"),
        format!("{postgres}password_file = 'missing.password'"),
        format!("{postgres}password_command = 'echo hunter2; echo hunter2 >&2; exit 3'"),
        format!("{postgres}tables = ['orders']"),
        postgres.replace("://", "://analyst:hunter2@"),
        postgres.replace("/shop'", "/shop?password=hunter2'"),
        postgres.replace("postgres:", "oracle:"),
        sqlite.into(),
        format!("{sqlite}tables = ['*']\nhidden_columns = ['email']"),
        format!("{sqlite}tables = ['*']").replace("shop.db", "./dq.db"),
    ];
    let mut told = String::new();
    for text in files {
        setup.write("dq.toml", &text);
        let ran = setup.proxy(&["serve"]).await;
        assert!(ran.status == 1 && !ran.to_string().contains("hunter2"), "{ran}");
        told += &ran.stderr.replace(setup.folder().to_str().unwrap(), "[FOLDER]");
    }
    insta::assert_snapshot!("mistakes", told);
}
