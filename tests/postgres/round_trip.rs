//! A value that dq printed, sent back as a parameter, finds exactly its row.

use fastrand::Rng;
use serde_json::json;

use super::values::set_awkward_defaults;
use crate::support::app::Setup;
use crate::support::postgres::Database;
use crate::support::round_trip::RoundTrip;

const SEED: u64 = 1;
const RANDOM_ROWS: usize = 3;

/// A type, an expression that makes a value of it, and values at its edges. The expression can use
/// a random bigint `n`, a fraction `x` and a text `s`. Each random row has a neighbour, with `n + 1`
/// and the next `x`, which a lossy comparison would also match.
#[rustfmt::skip]
const TYPES: &[(&str, &str, &[&str])] = &[
    ("boolean", "n % 2 = 0", &[]),
    ("smallint", "n % 32768", &["-32768"]),
    ("integer", "n % 2147483648", &["2147483647"]),
    ("bigint", "n", &["-9223372036854775808"]),
    ("numeric(30, 2)", "n + 0.12", &["12345678901234567890.12", "12345678901234567890.13"]),
    ("numeric", "n / 7.0", &["NaN", "1e-40"]),
    ("real", "x", &["0.1", "NaN", "1e-45"]),
    ("double precision", "x", &["0.1", "-Infinity", "5e-324"]),
    ("money", "n % 1000000000 / 100.0", &["-0.01"]),
    ("text", "s", &["", "10115", "010115", "NULL"]),
    ("varchar(20)", "s", &["a", "a "]),
    ("char(12)", "s", &["a", "ab"]),
    ("bytea", "int8send(n)", &["", r"\x5c00"]),
    ("bit(5)", "n::bit(5)", &["10000"]),
    ("varbit", "n::bit(40)", &["1", "10"]),
    ("date", "date '2000-01-01' + (n % 40000)::int", &["infinity", "0044-03-15 BC"]),
    ("time", "time '12:00' + n % 1e12 * interval '1 us'", &["24:00"]),
    ("timetz", "timetz '12:00+05:45' + n % 1e12 * interval '1 us'", &[]),
    ("timestamp", "timestamp 'epoch' + n % 1e15 * interval '1 us'", &["-infinity"]),
    // The first two have the same local time, an hour apart. The third has an offset in seconds.
    ("timestamptz", "timestamptz 'epoch' + n % 1e15 * interval '1 us'",
        &["2024-10-27 00:30Z", "2024-10-27 01:30Z", "1880-01-01 00:00Z"]),
    ("interval", "n % 1e13 * interval '1 us'", &["-1 year 2 days -00:00:03", "-1 day -01:00"]),
    ("uuid", "md5(n::text)", &[]),
    ("jsonb", "jsonb_build_object(s, n)", &["null", "\"1\"", "1"]),
    ("inet", "inet '::' + abs(n)", &["10.0.0.1", "10.0.0.1/8"]),
    ("macaddr", "right(md5(n::text), 12)", &[]),
    ("bigint[]", "ARRAY[n, NULL]", &["{}", "[0:0]={1}", "{1}"]),
    ("text[]", "ARRAY[s, 'NULL', NULL]", &["{{a},{b}}"]),
    ("int8range", "int8range(n, NULL)", &["empty"]),
    ("tsvector", "array_to_tsvector(ARRAY['a' || s])", &[]),
    ("mood", "'sad'", &["so so"]),
    ("postcode", "abs(n) % 100000", &["01234", "1234"]),
];

#[rustfmt::skip]
const LETTERS: &[&str] = &["a", "A", "é", "😀", "0", " ", "\n", "''", "\"", "\\", ",", "{", "%", "$1"];

/// The rows `(n, x, s)`, for a VALUES list.
fn random_rows(random: &mut Rng) -> String {
    let pair = |_| {
        let (n, x) = (random.i64(..) / 2, random.f64());
        let s: String = (0..8).map(|_| *random.choice(LETTERS).unwrap()).collect();
        format!("({n}, {x}::float8, '{s}'), ({}, {}, '{s}.')", n + 1, x.next_up())
    };
    (0..RANDOM_ROWS).map(pair).collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn a_printed_value_finds_exactly_its_row() {
    let database = Database::shop().await;
    let mut random = Rng::with_seed(SEED);
    let mut script = format!(
        "CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE DOMAIN postcode AS varchar(5);
         ALTER DATABASE {0} SET TimeZone = 'Europe/Amsterdam';
         ALTER DATABASE {0} SET IntervalStyle = sql_standard;",
        database.name
    );
    for (index, (name, value, edges)) in TYPES.iter().enumerate() {
        let rows = random_rows(&mut random);
        script += &format!(
            "CREATE TABLE t{index} (id serial, v {name});
             INSERT INTO t{index} (v) SELECT CAST({value} AS {name}) FROM (VALUES {rows}) r (n, x, s);"
        );
        script.extend(edges.iter().map(|it| format!("INSERT INTO t{index} (v) VALUES ('{it}');")));
    }
    database.execute(&(script + "GRANT SELECT ON ALL TABLES IN SCHEMA public TO analyst")).await;
    set_awkward_defaults(&database).await;
    let app = Setup::new().postgres_shop(&database).start().await;
    let actor = &app.analyst();
    for (index, (name, ..)) in TYPES.iter().enumerate() {
        let trip = RoundTrip { actor, table: &format!("t{index}"), placeholders: ["$1", "$2"] };
        assert_eq!(trip.check("v").await, [""; 0], "{name}");
        if *name == "text" {
            assert_eq!(trip.check("coalesce(v, '')").await, [""; 0]);
            assert_eq!(trip.check("jsonb_build_object('zip', v) ->> 'zip'").await, [""; 0]);
        }
    }

    let ask =
        async |sql: &str| actor.post("/v1/query", json!({ "sql": sql, "params": ["1"] })).await;
    let hint = ask("SELECT $1 IS NULL").await.error("query_error").hint.unwrap();
    assert!(hint.contains("CAST($1 AS text)"), "{hint}");
    assert_eq!(ask("SELECT CAST($1 AS text) IS NULL").await.rows(), json!([["f"]]));
}

#[tokio::test]
async fn a_number_that_is_ordered_against_text_from_json_gets_a_note() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).start().await;
    for (test, param, has_note) in [
        ("j->>'n'>$1", "10", true),
        ("(j #>> '{n}') /* at least */ >= $1 AND true", "10", true),
        ("j ->> 'n' NOT BETWEEN '1' AND $1", "10.5", true),
        ("jsonb_extract_path_text(j, 'n') < $1", "-1", true),
        ("j->>'n' = $1", "10", false),
        ("j->>'n' > $1", "2024-01-31", false),
        ("j->>'n' > $1::text", "10", false),
        ("j->'n' > $1", "10", false),
        ("length(j->>'n') > $1", "10", false),
        ("CAST(j->>'n' AS DECIMAL(30,10)) > $1", "10", false),
    ] {
        let sql = format!("SELECT 1 FROM jsonb_build_object('n', 9) j WHERE {test}");
        let reply = app.analyst().post("/v1/query", json!({ "sql": sql, "params": [param] })).await;
        assert_eq!(reply.code(), "ok", "{test}");
        assert_eq!(reply.text.contains("parameter 1 was compared with text"), has_note, "{test}");
    }
}
