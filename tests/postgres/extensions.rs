//! A database with every extension that the server has, and with objects that shadow built-in ones.

use serde_json::{Value, json};

use crate::support::app::Setup;
use crate::support::postgres::{ANALYST, Database};

/// PostGIS is named, so that the test fails without it. It also ships each extension under a second
/// name, which ends in its version.
const EVERY_EXTENSION: &str = "
CREATE EXTENSION postgis_topology CASCADE;
CREATE EXTENSION intarray;
DO $$ DECLARE extension text; BEGIN
    FOR extension IN SELECT name FROM pg_available_extensions WHERE name !~ '-[0-9]+$' LOOP
        EXECUTE format('CREATE EXTENSION IF NOT EXISTS %I CASCADE', extension);
    END LOOP;
END $$";

const SPATIAL_QUERIES: &str = "\
SELECT ST_SRID(p.geometry), ST_AsText(ST_Simplify(p.geometry, 1)) FROM places p
SELECT ST_ClusterKMeans(geometry, 1) OVER () FROM places
SELECT uuid_generate_v4(), gen_random_uuid(), gen_random_bytes(4), similarity('a', 'b')
SELECT '{1}'::int[] <@ '{1,2}'::int[], 'a=>1'::hstore -> 'a' FROM spatial_ref_sys LIMIT 1";

#[tokio::test]
#[ignore = "needs PostGIS"]
async fn extensions_change_neither_the_listing_nor_what_the_guard_decides() {
    let (plain, extended) = (Database::shop().await, Database::shop().await);
    extended.execute(EVERY_EXTENSION).await;
    let setup = Setup::new().source("plain", &plain.url()).role("plain", ANALYST);
    let app = setup.source("shop", &extended.url()).role("shop", ANALYST).start().await;
    let (reference, analyst) = (app.agent("plain", "analyst"), app.analyst());

    let expected = reference.dq(&["schema", "shop.orders", "shop.customers"]).await.ok();
    let listed = analyst.dq(&["schema", "shop.orders", "shop.customers"]).await.ok();
    assert_eq!(listed, expected.replace("plain", "shop"));
    analyst.assert_runs(include_str!("../cases/syntax.postgres.sql")).await;
    for line in include_str!("../cases/postgres.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let sql = case["sql"].as_str().unwrap();
        let (code, expected) = (analyst.query(sql).await.code(), reference.query(sql).await.code());
        // A call to an extension's function fails differently where the function is missing.
        assert!(
            code == expected || (&*expected, &*code) == ("query_error", "not_read_only"),
            "{sql}: {code}"
        );
    }

    let places = "CREATE TABLE places AS SELECT 'SRID=4326;POINT(1 2)'::geometry AS geometry";
    extended.execute(&format!("{places}; GRANT SELECT ON places TO analyst")).await;
    analyst.assert_runs(SPATIAL_QUERIES).await;
    let names = ["places", "shop.customer_totals", "shop.customers", "shop.orders"];
    assert_eq!(super::listing::names(&analyst, "").await, names);
    assert_eq!(
        super::listing::names(&analyst, "?table=spatial_ref_sys").await,
        ["spatial_ref_sys"]
    );
    for call in ["DropGeometryTable('places')", "set_limit(0)", "dblink_exec('SELECT 1')"] {
        let error = analyst.query(&format!("SELECT {call}")).await.error("not_read_only");
        assert!(error.hint.unwrap().contains("allow_functions"), "{call}");
    }

    // These sessions are new, and can use the topology's own overloads.
    extended.execute("GRANT USAGE ON SCHEMA topology TO analyst").await;
    let app = app.serve().await;
    app.analyst().assert_runs(SPATIAL_QUERIES).await;
    app.analyst().query("SELECT DropTopology('a')").await.error("not_read_only");
    let check = app.proxy(&["check"]).await.ok();
    assert!(!check.contains("warning: the role can learn"), "{check}");
}

/// Each object would be chosen over the built-in one, or make a call to it ambiguous.
const SHADOWS: &str = "
CREATE FUNCTION yes(name, name) RETURNS bool LANGUAGE sql AS 'SELECT true';
CREATE OPERATOR = (FUNCTION = yes, LEFTARG = name, RIGHTARG = name);
CREATE FUNCTION no(\"char\", \"char\") RETURNS bool LANGUAGE sql AS 'SELECT false';
CREATE OPERATOR = (FUNCTION = no, LEFTARG = \"char\", RIGHTARG = \"char\");
CREATE FUNCTION has_schema_privilege(oid, text) RETURNS bool LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION has_any_column_privilege(oid, text) RETURNS bool LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION set_config(text, text, bool) RETURNS text LANGUAGE sql AS 'SELECT (1 / 0)::text';
CREATE TABLE public.pg_proc ();
CREATE TABLE public.pg_roles ();
CREATE FUNCTION as_text(int) RETURNS text LANGUAGE sql AS 'SELECT ''shadow''';
CREATE CAST (int AS text) WITH FUNCTION as_text AS IMPLICIT;
CREATE FUNCTION as_text(oid) RETURNS text LANGUAGE sql AS 'SELECT ''shadow''';
CREATE CAST (oid AS text) WITH FUNCTION as_text(oid) AS IMPLICIT;
CREATE DOMAIN public.text AS int";

#[tokio::test]
async fn nothing_in_the_database_changes_what_dqs_own_statements_mean() {
    let database = Database::shop().await;
    database.execute(SHADOWS).await;
    let path = "SET search_path = public, pg_catalog, shop";
    database.execute(&format!("ALTER DATABASE {} {path}", database.name)).await;
    let app = Setup::new().postgres_shop(&database).start().await;
    let analyst = app.analyst();

    assert_eq!(
        super::listing::names(&analyst, "").await,
        ["customer_totals", "customers", "orders"]
    );
    analyst.query("SELECT pg_sleep(0)").await.error("not_read_only");
    assert_eq!(analyst.query("SELECT count(*) FROM orders").await.rows(), json!([["5"]]));
    app.proxy(&["check"]).await.ok();
}

#[tokio::test]
async fn a_call_is_judged_by_the_functions_that_it_can_resolve_to() {
    let database = Database::shop().await;
    for (signature, label) in [
        ("public.area(int)", "STABLE"),
        ("public.area(int, int)", "VOLATILE"),
        ("public.area(int, int, int, VARIADIC int[])", "VOLATILE"),
        ("shop.area(int)", "VOLATILE"),
        ("hr.area(int)", "VOLATILE"),
        ("public.locf(int)", "VOLATILE"),
    ] {
        let body = "RETURNS int LANGUAGE sql AS 'SELECT 1'";
        database.execute(&format!("CREATE FUNCTION {signature} {body} {label}")).await;
    }
    let setup = Setup::new().source("path", &format!("{}?search_path=shop,public", database.url()));
    let app = setup.role("path", ANALYST).postgres_shop(&database).start().await;
    app.analyst()
        .assert_runs("SELECT area(1), public.area(1), t.area FROM (SELECT 1 AS area) t")
        .await;
    for call in ["area(1, 2)", "area(1, 2, 3, 4, 5)", "shop.area(1)", "locf(1)"] {
        app.analyst().query(&format!("SELECT {call}")).await.error("not_read_only");
    }
    app.agent("path", "analyst").query("SELECT area(1)").await.error("not_read_only");
}
