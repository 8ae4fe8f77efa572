//! The functions whose declared volatility does not say whether they are safe.

/// These functions are volatile only because their answers change.
#[rustfmt::skip]
pub const HARMLESS: &[&str] = &[
    "random", "random_normal", "array_sample", "array_shuffle",
    "gen_random_uuid", "uuidv4", "uuidv7", "clock_timestamp", "timeofday",
    "pg_relation_size", "pg_table_size", "pg_indexes_size", "pg_total_relation_size",
    "pg_database_size", "pg_partition_tree", "pg_partition_ancestors",
    "pg_is_in_recovery", "pg_last_xact_replay_timestamp",
];

/// Extensions' functions that are declared volatile and change nothing.
#[rustfmt::skip]
pub const HARMLESS_IN_EXTENSIONS: &[(&str, &[&str])] = &[
    ("pgcrypto", &[
        "gen_random_bytes", "gen_salt", "pgp_pub_encrypt", "pgp_pub_encrypt_bytea",
        "pgp_sym_encrypt", "pgp_sym_encrypt_bytea",
    ]),
    ("postgis", &["st_clusterkmeans", "st_generatepoints", "st_symmetricdifference"]),
    ("postgis_raster", &["st_rotation", "st_setbandnodatavalue", "st_setvalue"]),
    ("postgis_topology", &["geometry", "st_simplify", "st_srid"]),
    ("sslinfo", &["ssl_cipher", "ssl_is_used", "ssl_version"]),
    ("tablefunc", &["normal_rand"]),
    ("timescaledb", &["time_bucket_gapfill", "locf", "interpolate"]),
    ("uuid-ossp", &["uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v4"]),
];

/// These functions are unsafe whatever their declared volatility. A `*` stands for any ending.
const ALWAYS_REFUSED: &[(&str, &[&str])] = &[
    (
        "reads tables or runs SQL that dq cannot see",
        &[
            "table_to_xml*",
            "schema_to_xml*",
            "database_to_xml*",
            "crosstab*",
            "connectby",
            "xpath_table",
        ],
    ),
    ("uses up a transaction id", &["txid_current", "pg_current_xact_id"]),
    (
        "shows other callers' SQL",
        &[
            "pg_stat_get_activity",
            "pg_stat_get_backend_activity",
            "pg_prepared_statement",
            "pg_cursor",
            "pg_stat_statements",
        ],
    ),
];

/// Why no function of this name can be called, even if `allow_functions` lists it.
pub fn why_always_refused(name: &str) -> Option<&'static str> {
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    };
    ALWAYS_REFUSED.iter().find(|(_, names)| names.iter().any(matches)).map(|(why, _)| *why)
}
