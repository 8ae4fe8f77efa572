//! More access never breaks a call that worked.

use serde_json::json;

use super::unmapped;
use crate::support::actor::Actor;
use crate::support::store::Store;

/// The source and role that `dq query` and `dq schema` use with these options.
async fn destination(agent: &Actor, auditor: &Actor, options: &[&str]) -> String {
    let mut found = Vec::new();
    for command in [&["query", "SELECT 1"][..], &["schema"]] {
        agent.dq(&[command, options].concat()).await.ok();
        let logged = &auditor.logged("").await[0];
        found.push(format!("{}/{}", logged["source"], logged["role"]).replace('"', ""));
    }
    assert_eq!(found[0], found[1]);
    found.remove(0)
}

#[tokio::test]
async fn a_second_role_group_or_source_leaves_plain_calls_where_they_went() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    let ana = app.actor(json!({ "groups": ["analysts", "hr"] }));
    let destination =
        async |agent: &Actor, options: &[&str]| destination(agent, &app.auditor(), options).await;
    let add =
        async |rest: &str| shell.run(&format!("dqctl mappings add --issuer test {rest}")).await;
    add("--group analysts --source shop --role analyst").await.ok();
    let lake = "\n[sources.lake]\nurl = 'sqlite:shop.db'\nroles.reader.tables = ['*']";
    app.reload(&(app.config_text() + lake)).await.unwrap();

    for (rest, flags) in [
        ("--subject ana --source shop --role hr_reader", "`--role hr_reader`"),
        ("--group hr --source shop --role hr_reader", "`--role hr_reader`"),
        ("--group analysts --source lake --role reader", "`--source lake --role reader`"),
    ] {
        let ran = add(rest).await;
        ran.ends_with(0, "note: the default is shop/analyst for");
        ran.ends_with(0, flags);
        assert_eq!(destination(&ana, &[]).await, "shop/analyst", "{rest}");
        add(rest).await.ends_with(0, "there is nothing to change");
    }
    assert_eq!(destination(&ana, &["--role", "hr_reader"]).await, "shop/hr_reader");
    assert_eq!(destination(&ana, &["--source", "lake"]).await, "lake/reader");
    assert_eq!(
        destination(&app.actor(json!({ "sub": "hal", "groups": ["hr"] })), &[]).await,
        "shop/hr_reader"
    );
    let test = "dqctl mappings test --issuer test --group analysts";
    shell.run(test).await.ends_with(0, "lake    reader   with --source");
    let groups = json!(["/eng/data", "cafe\u{301}", "analysts"]);
    let refusal =
        app.actor(json!({ "aud": "dq-manage", "groups": groups })).get("/v1/mappings").await;
    let message = refusal.error("forbidden").message;
    let pasted = format!("'{}'", message.split_once("groups ").unwrap().1);
    shell
        .run(&test.replace("analysts", &pasted))
        .await
        .ends_with(0, "lake    reader   with --source");

    // The analysts' own default beats their second source, so neither role below is their default.
    for rest in ["--role analyst --priority -9", "--role hr_reader --priority -1"] {
        let said = add(&format!("--subject cy --source shop {rest} --dry-run")).await.stderr;
        let wrong =
            |line: &str| line.contains("group analysts") && !line.contains("is shop/analyst");
        assert!(!said.lines().any(wrong), "{said}");
    }

    let chosen = add("--group analysts --source lake --role reader --default --replace").await;
    chosen.ends_with(0, "the default is lake/reader for group analysts at test, not shop/analyst");
    assert_eq!(destination(&ana, &[]).await, "lake/reader");

    let tied = add("--group analysts --source lake --role reader --priority 0 --replace").await;
    tied.ends_with(0, "lake/reader ties with shop/analyst");
    ana.query("SELECT 1").await.error("ambiguous");
    shell.run(test).await.ends_with(0, "is refused: this login has more than one source");
}
