//! The whole way: a person signs in, and an agent that holds nothing queries as them.

use super::Company;
use crate::support::manual::block_under;

const PAGE: &str = include_str!("../../docs/sandboxes.md");

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs Node.js and bubblewrap"]
async fn the_bubblewrap_recipe_queries_as_the_person_with_no_network_and_no_secret() {
    let company = Company::start().await;
    let alice = company.signed_in("alice").await;
    let alice_state = alice.path(".local/state/dq");
    let recipe = format!("export TMPDIR=$HOME; {}", block_under(PAGE, "bubblewrap"));
    assert_eq!(alice.run(&recipe).await.ok(), "one\n1\n");

    let logged = company.app.auditor().logged("").await;
    let [query] = logged.as_slice() else { panic!("{logged:?}") };
    let shown = ["issuer", "subject", "email", "client_id", "sql"].map(|field| &query[field]);
    assert_eq!(shown, ["sso", "alice", "alice@example.test", "dq-cli", "SELECT 1 AS one"]);
    assert!(query["session"].as_str().unwrap().starts_with("bwrap-"), "{query}");

    let inside = async |command: &str| {
        alice.run(&recipe.replace("dq query 'SELECT 1 AS one'", command)).await
    };
    let environment = inside("env").await.ok();
    let mut names: Vec<_> = environment.lines().filter_map(|it| it.split('=').next()).collect();
    names.sort_unstable();
    assert_eq!(names, ["DQ_URL", "PATH", "PWD"]);
    assert!(alice_state.exists());
    inside(&format!("ls {}", alice_state.display())).await.ends_with(2, "No such file");
    let direct = format!("env DQ_URL={} dq whoami", company.app.url);
    inside(&direct).await.ends_with(5, "cannot reach");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_narrowed_relay_holds_against_the_real_proxy() {
    let company = Company::start().await;
    let salaries = serde_json::json!({"issuer": "sso", "subject": "alice", "source": "shop",
        "role": "hr_reader", "priority": 10});
    company.app.admin().add_mapping(salaries).await;
    let alice = company.signed_in("alice").await;
    let query = "dq query 'SELECT count(*) AS n FROM salaries'";
    assert_eq!(alice.run(&format!("dqctl run -- {query}")).await.ok(), "n\n2\n");

    for place in ["", "--listen 127.0.0.1:0"] {
        let agent = format!("dqctl run {place} --role analyst --no-export -- env -u DQ_ROLE");
        for (status, words, command) in [
            (0, "n\n5\n", "dq query 'SELECT count(*) AS n FROM orders'"),
            (4, "permission_denied", query),
            (4, "allows only the role `analyst`", &format!("{query} --role hr_reader")),
            (4, "does not allow exports", "dq query 'SELECT 1' --out -"),
        ] {
            alice.run(&format!("{agent} {command}")).await.ends_with(status, words);
        }
    }
}
