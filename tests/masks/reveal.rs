//! From pseudonyms to values and back, on every engine.

use serde_json::{Value, json};

use super::{Fixture, RULES, Shop, assert_no_fragment};
use crate::support::actor::Actor;
use crate::support::app::{Setup, TestApp};

pub const WHY: &str = "--source shop --reason 'ticket 7'";

impl<F: Fixture> Shop<F> {
    /// A shop whose pseudonyms the group `support` may reveal. `more` follows the role's rules.
    pub async fn revealing(database: F, more: &str) -> Self {
        let reveal = "[sources.shop.reveal]\nwho = [{ issuer = 'test', group = 'support' }]";
        let login = database.revealing_login().await.map_or(String::new(), |user| {
            format!("user = '{user}'\npassword_command = ['echo', '{user}']")
        });
        Self::on(database, &format!("{RULES}\n{more}\n{reveal}\n{login}")).await
    }
}

impl TestApp {
    pub fn revealer(&self) -> Actor {
        self.actor(json!({ "sub": "sam", "aud": "dq-manage", "groups": ["support"] }))
    }
}

pub fn asking(pseudonyms: Value) -> Value {
    json!({ "source": "shop", "reason": "ticket 7", "pseudonyms": pseudonyms })
}

pub async fn a_person_gets_what_a_role_without_masks_would_have_got<F: Fixture>() {
    let Shop { app, analyst, database: _database } = Shop::revealing(F::create().await, "").await;
    app.proxy(&["check"]).await.ends_with(0, "ok       sources.shop.reveal");
    let sam = app.revealer().manage_shell().with("DQ_TOKEN", &analyst.token);
    let sql = "SELECT id, email, card FROM customers ORDER BY id";
    let clear = app.agent("shop", "clear").dq(&["query", sql]).await.ok();
    let ran = sam.run(&format!("dq query '{sql}' | dqctl reveal {WHY}")).await;
    assert_eq!((ran.stderr.as_str(), ran.stdout), ("", clear));

    let rows = analyst.query(sql).await.rows();
    for (value, domain, expected) in
        [("zq7x.zoë@secret.test", "email", &rows[1][1]), ("4111222233330003", "card", &rows[2][2])]
    {
        let why = format!("--source shop --reason 'about {}'", value.to_ascii_uppercase());
        let found = sam.run(&format!("dqctl pseudonym {value} --domain {domain} {why}")).await.ok();
        assert_eq!(found.trim_end(), expected);
    }
    // The digits of an email's pseudonym mean nothing in another domain.
    let as_card = rows[0][1].as_str().unwrap().replace("email", "card");
    let absent =
        sam.run(&format!("echo nobody | dqctl pseudonym - --domain email {WHY}")).await.ok();
    let unknown = json!([as_card, absent.trim_end(), "key_0123456789abcdef"]);
    let reply = app.revealer().post("/v1/reveal", asking(unknown.clone())).await.ok();
    assert_eq!(reply, json!({ "values": {}, "unknown": unknown }));

    let auditor = app.auditor();
    let [first, last] = &auditor.events("reveal_requested").await[..] else { panic!() };
    assert_eq!(
        [&first["actor"]["subject"], &first["source"], &first["reason"]],
        ["sam", "shop", "ticket 7"]
    );
    assert_eq!(first["pseudonyms"].as_array().unwrap().len(), 6);
    assert_eq!(last["pseudonyms"], json!(unknown.as_array().unwrap()[..2]));
    let returned = &auditor.events("pseudonym_returned").await[0];
    assert_eq!((&returned["pseudonym"], &returned["reason"]), (&rows[1][1], &json!("about ***")));
    let mut requested = auditor.events("pseudonym_requested").await;
    assert_eq!(requested.len(), 3);
    requested.iter_mut().for_each(|event| drop(event["instance"].take()));
    assert_no_fragment(&json!(requested).to_string(), "the log");
    assert!(!["zq7x", "411122223333"].iter().any(|it| app.daemon.output().contains(it)));
    auditor.dqctl(&["audit", "verify"]).await.ok();
}

pub async fn suggested_masks_load_as_printed_and_hold<F: Fixture>() {
    let database = F::create().await;
    let own = "masks = { 'Customers.EMAIL' = 'mail' }";
    let setup = database.source(Setup::new());
    setup.clone().config(own).write_config();
    let printed = setup.proxy(&["masks", "suggest", "--source", "shop"]).await.ok();
    let block = block_of(&printed, "analyst");
    let expected = r#"hidden_columns = [
    "customers.password_hash",
]
masks."Customers.EMAIL" = "mail"
masks."customers.card" = "card"
masks."tickets.sender" = "mail"
"#;
    assert_eq!(block, expected, "{printed}");
    let app = setup.config(block).start().await;
    database.put_in_force(&app).await;
    app.proxy(&["check"]).await.ok();
    let again = app.proxy(&["masks", "suggest", "--source", "shop"]).await.ok();
    assert_eq!(block_of(&again, "analyst"), expected);
}

/// One role's part of what `masks suggest` printed.
pub fn block_of<'a>(printed: &'a str, role: &str) -> &'a str {
    let (_, rest) = printed.split_once(&format!(".roles.{role}]\n")).expect(printed);
    rest.split("\n# For [").next().unwrap()
}
