use super::*;

/// The tables of an accepted query, or the code of its refusal.
fn verdict(sql: &str, home: &Home) -> String {
    match vet(sql, home) {
        Ok(query) => Vec::from_iter(query.tables.iter().map(ToString::to_string)).join(" "),
        Err(refusal) => refusal.error.code.to_string(),
    }
}

#[test]
fn every_table_is_found_and_nothing_else() {
    for (sql, tables) in [
        (r#"SELECT * FROM A, "B" b JOIN (s.c CROSS JOIN k.s."d.e") ON x"#, r#"a b s.c k.s."d.e""#),
        ("SELECT * FROM a JOIN b ON x IS NOT DISTINCT FROM y, c", "a b c"),
        ("SELECT * FROM a JOIN b ON ARRAY[x, y] = f(x, y), c WHERE x IN (y, z)", "a b c"),
        ("SELECT * FROM a JOIN b ON listagg(x) WITHIN GROUP (ORDER BY y, z) = '', c", "a b c"),
        ("SELECT * FROM a limit, b offset, c window, window w, fetch", "a b c fetch window"),
        ("SELECT 1 FROM a WINDOW v AS (), w AS () ORDER BY x, y", "a"),
        ("SELECT extract(day FROM x), trim(FROM y), substring((SELECT z FROM a) FROM 2)", "a"),
        (
            "SELECT * FROM UNNEST(x, y) WITH ORDINALITY t(v, n), LATERAL (TABLE a), lateral",
            "a lateral",
        ),
        ("SELECT * FROM ((VALUES x, y) UNION (TABLE a) ORDER BY x, y), b", "a b"),
        ("SELECT * FROM a FOR VERSION AS OF 1, b TABLESAMPLE SYSTEM (x), c", "a b c"),
        (
            "SELECT * FROM TABLE(exclude_columns(input => TABLE(a), columns => DESCRIPTOR(x, y))), b",
            "a b",
        ),
        ("SELECT * FROM TABLE(exclude_columns(TABLE(SELECT (1) FROM a), DESCRIPTOR(x)))", "a"),
        ("WITH a AS (TABLE a), b (x, y) AS (SELECT * FROM A, c), c AS (TABLE b) TABLE c", "a c"),
        ("SELECT * FROM (WITH a AS (VALUES 1) SELECT * FROM a, s.a), (TABLE b), a", "a b s.a"),
        ("WITH function AS (VALUES 1), session (x) AS (VALUES 1) TABLE function", ""),
        ("WITH RECURSIVE a (n) AS (VALUES 1 UNION ALL SELECT n FROM a) TABLE a", ""),
        ("WITH RECURSIVE a (n) AS (WITH a AS (TABLE a) TABLE a) TABLE a", "a"),
        ("SELECT '\\' FROM a -- '\r, b /* /* */, c -- */", "a b c"),
        (
            "SELECT 1 FROM a MATCH_RECOGNIZE (PATTERN ({- x -} y{1,2}?) DEFINE x AS z, y AS z), b",
            "a b",
        ),
    ] {
        assert_eq!(verdict(sql, &Home::default()), tables, "{sql}");
    }
}

#[test]
fn a_short_name_is_judged_by_what_it_means_in_the_urls_catalog() {
    let home = |catalog: &str, schema: &str| Home {
        catalog: Some(catalog.into()),
        schema: Some(schema.into()),
    };
    assert_eq!(verdict("TABLE runtime.queries", &home("system", "jdbc")), "not_read_only");
    assert_eq!(verdict("TABLE queries", &home("system", "runtime")), "not_read_only");
    assert_eq!(verdict("TABLE runtime.queries", &home("lake", "runtime")), "runtime.queries");
}

#[test]
fn no_prefix_of_a_query_makes_the_guard_panic() {
    let sql =
        "WITH RECURSIVE é (n) AS (TABLE(a.b.(U&'x', 0x, 1.e)))) SELECT ] FROM a FOR VERSION AS OF";
    for (end, _) in sql.char_indices() {
        names_tables_in_full(&sql[..end]);
        verdict(&sql[..end].replace('é', "e").replace("0x, 1.e", "1"), &Home::default());
    }
}
