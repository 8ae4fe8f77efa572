//! What `dq-proxy check` says of a role, and which roles `serve` refuses.

use serde_json::json;

use crate::support::app::Setup;
use crate::support::link::Link;
use crate::support::postgres::{ANALYST, Database, HR_READER};
use crate::support::process::eventually;

/// The lines that `dq-proxy check` printed about `SOURCE/ROLE`, each without the role's name.
fn findings(output: &str, role: &str) -> Vec<String> {
    let about = output.lines().filter_map(|line| {
        let (label, rest) =
            line.split_once(&format!(" sources.{}", role.replace('/', ".roles.")))?;
        (rest.is_empty() || rest.starts_with(':')).then(|| format!("{}{rest}", label.trim()))
    });
    about.collect()
}

#[tokio::test]
async fn check_names_each_weakness_of_a_role() {
    let database = Database::shop().await;
    database.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE TABLE guarded ()").await;
    database.execute("ALTER TABLE guarded ENABLE ROW LEVEL SECURITY").await;
    let cases = [
        ("SELECT 1", "ok"),
        ("ALTER ROLE @ SUPERUSER", "FAULT: @ is a superuser, so dq refuses its queries"),
        ("GRANT UPDATE (salary) ON hr.salaries TO @", "warning: the role can write to hr.salaries"),
        ("GRANT pg_write_all_data TO @", "warning: the role can write to guarded, hr.salaries"),
        ("GRANT CREATE ON SCHEMA hr TO @", "warning: the role can create objects in schema hr"),
        ("ALTER ROLE @ CREATEROLE", "warning: the role has an administrator's powers, through @"),
        ("ALTER ROLE @ BYPASSRLS", "warning: the role bypasses row security: BYPASSRLS on @"),
        ("ALTER TABLE guarded OWNER TO @", "warning: the role bypasses row security: as the owner"),
        (
            "GRANT pg_read_server_files TO @",
            "warning: the role can read or write the server's files",
        ),
        (
            "GRANT EXECUTE ON FUNCTION pg_read_file(text) TO @",
            "warning: the role can read or write",
        ),
        ("REVOKE hr_reader FROM @", "warning: the role can read no table"),
        ("ALTER ROLE @ NOLOGIN", "FAULT: cannot log in as @"),
    ];
    let (mut setup, mut roles) = (Setup::new().source("shop", &database.url()), Vec::new());
    for (change, _) in cases {
        let role = database.create_role("IN ROLE hr_reader").await;
        database.execute(&change.replace('@', &role)).await;
        setup = setup.role("shop", (&role, &role));
        roles.push(role);
    }
    let marked = setup.source("marked", &database.url()).config("row_security = true");
    let missing = marked.role("marked", HR_READER).source("missing", &(database.url() + "_"));
    let ran = missing.role("missing", HR_READER).init().await.proxy(&["check"]).await;
    assert_eq!((ran.status, &*ran.stderr), (1, "error: 3 faults to fix\n"), "{ran}");

    let of_roles =
        roles.iter().zip(cases).map(|(it, case)| (format!("shop/{it}"), case.1.replace('@', it)));
    let of_sources = [
        ("marked/hr_reader".into(), "warning: `row_security` is on, but".into()),
        ("missing/hr_reader".into(), "FAULT: cannot log in as hr_reader".into()),
    ];
    for (role, expected) in of_roles.chain(of_sources) {
        let found = findings(&ran.stdout, &role);
        assert!(found.iter().any(|line| line.starts_with(&expected)), "{expected}\n{ran}");
    }
}

#[tokio::test]
async fn a_superuser_runs_queries_only_where_that_is_allowed() {
    let database = Database::shop().await;
    let (root, promoted) =
        (database.create_role("SUPERUSER").await, database.create_role("").await);
    let setup = Setup::new().source("shop", &database.url()).login("shop", "root", &root);
    let setup = setup.login("shop", "promoted", &promoted).login("shop", "allowed", &root);
    let app = setup.config("allow_superuser = true").start().await;

    let refused = app.agent("shop", "root");
    for sql in ["SELECT 1", "SELECT abs(1)"] {
        let hint = refused.query(sql).await.error("forbidden").hint.unwrap();
        assert!(hint.contains("allow_superuser"), "{hint}");
    }
    refused.get("/v1/schema").await.error("forbidden");
    let allowed = app.agent("shop", "allowed");
    assert_eq!(allowed.query("SELECT count(*) FROM hr.salaries").await.rows(), json!([["2"]]));
    allowed.query("SELECT pg_read_file('PG_VERSION')").await.error("not_read_only");

    let agent = app.agent("shop", "promoted");
    agent.query("SELECT 1").await.ok();
    database.execute(&format!("ALTER ROLE {promoted} SUPERUSER")).await;
    let is_refused = async || (agent.query("SELECT 1").await.code() == "forbidden").then_some(());
    eventually("its open session is refused too", is_refused).await;
}

#[tokio::test]
async fn the_store_is_no_source_under_another_name() {
    let database = Database::empty().await;
    let setup = Setup::new().store_in(&database, &database.url());
    let other_address = Link::to(&database).await;
    let setup = setup.source("shop", &other_address.url);
    let app = setup.login("shop", "analyst", &database.create_role("").await).start().await;
    let error = app.analyst().query("SELECT 1").await.error("forbidden");
    assert_eq!(error.message, "this database holds dq's own store");
    assert!(app.proxy(&["check"]).await.stdout.contains("holds dq's own store"));
}

#[tokio::test]
#[ignore = "needs psql"]
async fn the_scripts_make_a_role_that_check_finds_nothing_wrong_with() {
    let database = Database::shop().await;
    database.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC").await;
    let (role, taken) = (format!("{}_Reader", database.name), database.create_role("").await);
    let create = async |role: &str, schema: &str| {
        let variables = [&format!("--set=role={role}"), &format!("--set=schema={schema}")];
        database.psql("create-role.sql", &variables.map(String::as_str)).await
    };
    assert!(database.psql("create-role.sql", &[]).await.stderr.contains("-v role=NAME"));
    assert!(create(&taken, "shop").await.stderr.contains("already exists"));
    assert_ne!(create(&role, "misspelled").await.status, 0);
    for _ in 0..2 {
        create(&role, "shop").await.ok();
        database.psql("row-security.sql", &["--set=ON_ERROR_STOP=on"]).await.ok();
    }
    database.execute(&format!("ALTER ROLE \"{role}\" PASSWORD '{role}'")).await;

    let setup = Setup::new().source("shop", &database.url()).config("row_security = true");
    let app = setup.login("shop", "analyst", &role).start().await;
    assert_eq!(findings(&app.proxy(&["check"]).await.ok(), "shop/analyst"), ["ok"]);
    let orders = app.analyst().query("SELECT dq.subject(), count(*) FROM shop.orders").await;
    assert_eq!(orders.rows(), json!([["analyst", "5"]]));
    app.analyst().query("TABLE hr.salaries").await.error("permission_denied");
    create(&role, "hr").await.ok();
    app.analyst().query("TABLE hr.salaries").await.ok();
}

#[tokio::test]
#[ignore = "needs psql"]
async fn running_the_script_again_keeps_every_restriction() {
    let database = Database::shop().await;
    let role = format!("{}_reader", database.name);
    let variable = format!("--set=role={role}");
    let run =
        async || database.psql("create-role.sql", &[&variable, "--set=schema=shop"]).await.ok();
    run().await;
    let changes = format!(
        "ALTER ROLE {role} PASSWORD '{role}';
         REVOKE SELECT ON shop.customers, shop.orders FROM {role};
         GRANT SELECT (id) ON shop.customers TO {role};
         CREATE TABLE shop.child () INHERITS (shop.customers);
         CREATE TABLE shop.\"New one\" ()"
    );
    database.execute(&changes).await;
    assert!(run().await.contains("Granted: shop.\"New one\"\n"));

    let app = Setup::new().source("shop", &database.url()).login("shop", "analyst", &role);
    let app = app.start().await;
    app.analyst().assert_runs("SELECT id FROM shop.customers\nTABLE shop.\"New one\"").await;
    for table in ["customers", "orders", "child"] {
        app.analyst().query(&format!("TABLE shop.{table}")).await.error("permission_denied");
    }
}

const VIEWS: &str = "
REVOKE CREATE ON SCHEMA public FROM PUBLIC;
REVOKE ALL ON shop.ticket_seq FROM analyst;
CREATE VIEW leaky AS SELECT * FROM hr.salaries WHERE salary < 100;
CREATE VIEW outer_view AS TABLE leaky;
CREATE VIEW fenced WITH (security_barrier) AS SELECT * FROM hr.salaries WHERE salary < 100;
CREATE VIEW unfiltered AS SELECT salary FROM hr.salaries;
CREATE VIEW convenient AS SELECT * FROM shop.orders WHERE id > 1;
GRANT SELECT ON leaky, outer_view, fenced, unfiltered, convenient TO analyst;
CREATE EXTENSION tablefunc";

#[tokio::test]
async fn check_names_views_without_a_barrier_and_functions_that_cannot_be_allowed() {
    let database = Database::shop().await;
    database.execute(VIEWS).await;
    let setup = Setup::new().source("shop", &database.url());
    let setup = setup.config("allow_functions = ['crosstab', 'misspelled', 'public.normal_rand']");
    let output = setup.role("shop", ANALYST).init().await.proxy(&["check"]).await.ok();
    let expected = [
        "warning: crosstab in `allow_functions` cannot be allowed: it reads tables or runs SQL that dq cannot see",
        "warning: misspelled in `allow_functions` is not a function of this database",
        "warning: the role can learn of the rows that a view filters out, through leaky, outer_view",
    ];
    assert_eq!(findings(&output, "shop/analyst"), expected, "{output}");
    assert!(output.contains("security_barrier"), "{output}");
}
