//! Mistakes in `masks` and `[reveal]` that need no database to be found.

use crate::support::app::Setup;

#[tokio::test]
async fn a_mistake_is_named_with_its_line() {
    let reveal = "[sources.shop.reveal]\nwho = [{ issuer = 'test', group = 'support' }]";
    for (rest, cause) in [
        ("masks = { customers.email = 'email' }", "with the quotes"),
        ("masks = { email = 'email' }", "\"table.column\" = \"domain\""),
        ("masks = { 'customers.email' = 'E-Mail' }", "a domain is a name such as `email`"),
        ("masks = { 'a.b' = 'x' }\nhidden_columns = ['a.b']", "a.b is in `masks` too"),
        ("masks = { 'a.b' = 'x' }\n[sources.shop.roles.b]\nuser = 'a'", "also logs in as a"),
        (reveal, "name the login that reveals"),
        (&format!("{reveal}\nuser = 'a'"), "a role has this login too"),
        (&reveal.replace("test", "corp"), "no issuer named `corp`"),
    ] {
        let setup = Setup::new().source("shop", "postgres://localhost/shop");
        let setup = setup.config("[sources.shop.roles.a]").config(rest);
        setup.write_config();
        let ran = setup.proxy(&["masks", "script", "--source", "shop"]).await;
        ran.ends_with(1, cause);
        assert!(ran.stderr.contains("dq.toml") && ran.stdout.is_empty(), "{ran}");
    }
}
