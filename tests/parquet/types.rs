//! Every common type of each engine keeps its values.

use super::Source;
use super::reader::Column;

/// A declared type and Arrow's name for what it becomes. Then two values, each as SQL and as
/// `read.py` prints it. A third row is all NULL.
type Case = (&'static str, &'static str, [(&'static str, &'static str); 2]);

/// A value that SQL and Python spell alike.
const fn same(text: &'static str) -> (&'static str, &'static str) {
    (text, text)
}

const TEXTS: [(&str, &str); 2] = [("'007'", "007"), ("'é😀,\"\n'", "é😀,\"\n")];
const INT64: [(&str, &str); 2] = [same("-9223372036854775808"), same("9223372036854775807")];
const UUID: (&str, &str) =
    ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
const WIDE: &str = "-99999999999999999999999999999999999.999999999999999999999999999999";

#[rustfmt::skip]
const POSTGRES: &[Case] = &[
    ("boolean", "bool", [("true", "True"), ("false", "False")]),
    ("smallint", "int16", [same("-32768"), same("32767")]),
    ("integer", "int32", [same("-2147483648"), same("0")]),
    ("bigint", "int64", INT64),
    ("oid", "uint32", [same("4294967295"), same("0")]),
    ("real", "float", [("0.1", "0.10000000149011612"), ("'-Infinity'", "-inf")]),
    ("float8", "double", [same("0.30000000000000004"), same("5e-324")]),
    ("float8", "double", [("'NaN'", "nan"), ("'Infinity'", "inf")]),
    ("float8", "double", [("'-0'", "-0.0"), same("1.2345678901234568e+17")]),
    ("numeric(9,2)", "decimal128(9, 2)", [same("-9999999.99"), ("0", "0.00")]),
    ("numeric(18,0)", "decimal128(18, 0)", [same("999999999999999999"), same("-128")]),
    ("numeric(38,38)", "decimal128(38, 38)", [same("0.99999999999999999999999999999999999999"), same("-0.00000000000000000000000000000000000001")]),
    ("numeric(65,30)", "decimal256(65, 30)", [same(WIDE), ("1", "1.000000000000000000000000000000")]),
    ("numeric(3,-2)", "decimal128(5, 0)", [same("99900"), same("-100")]),
    ("numeric(2,5)", "decimal128(5, 5)", [same("0.00099"), ("0", "0.00000")]),
    ("numeric", "decimal128(38, 9)", [same("12345678901234567890.123456789"), ("-1.10", "-1.100000000")]),
    ("numeric", "decimal256(76, 1)", [("1e40", "10000000000000000000000000000000000000000.0"), same("0.5")]),
    ("numeric(1000,1)", "decimal128(38, 1)", [same("1.5"), same("-2.5")]),
    ("text", "string", TEXTS),
    ("varchar(9)", "string", [("''", ""), ("'NULL'", "NULL")]),
    ("char(3)", "string", [("'a'", "a  "), ("'010'", "010")]),
    ("bytea", "binary", [("'\\x00ff'", "00ff"), ("''", "")]),
    ("date", "date32[day]", [("'2024-02-29'", "2024-02-29"), ("'1969-12-31'", "1969-12-31")]),
    ("date", "date32[day]", [("'0044-03-15 BC'", "-0043-03-15"), ("'12345-06-07'", "12345-06-07")]),
    ("time", "time64[us]", [("'00:00'", "00:00:00.000000"), ("'23:59:59.99999'", "23:59:59.999990")]),
    ("timestamp", "timestamp[us]", [("'1969-12-31 23:59:59.000001'", "1969-12-31 23:59:59.000001"), ("'0001-02-29 12:00 BC'", "0000-02-29 12:00:00.000000")]),
    ("timestamptz", "timestamp[us, tz=UTC]", [("'2024-03-10 12:34:56.5+05:30'", "2024-03-10 07:04:56.500000Z"), ("'1900-01-01 00:00Z'", "1900-01-01 00:00:00.000000Z")]),
    ("timetz", "string", [("'04:05+02'", "04:05:00+02"), ("'24:00-01'", "24:00:00-01")]),
    ("interval", "string", [("'1 month'", "1 mon"), ("'100 hours'", "100:00:00")]),
    ("uuid", "extension<arrow.uuid>", [UUID, UUID]),
    ("jsonb", "extension<arrow.json>", [("'{\"a\": 1.10}'", "{\"a\": 1.10}"), ("'null'", "null")]),
    ("integer[]", "string", [("'{1,NULL}'", "{1,NULL}"), ("'{}'", "{}")]),
    ("inet", "string", [("'10.1.2.3/8'", "10.1.2.3/8"), ("'::1'", "::1")]),
];

#[rustfmt::skip]
const MYSQL: &[Case] = &[
    ("boolean", "int8", [("true", "1"), same("-128")]),
    ("tinyint unsigned", "uint8", [same("255"), same("0")]),
    ("smallint", "int16", [same("-32768"), same("32767")]),
    ("mediumint", "int32", [same("-8388608"), same("8388607")]),
    ("int(5) zerofill", "uint32", [same("4294967295"), same("42")]),
    ("bigint", "int64", INT64),
    ("bigint unsigned", "uint64", [same("18446744073709551615"), same("9223372036854775808")]),
    ("float", "float", [same("1.5"), ("0.1", "0.10000000149011612")]),
    ("double", "double", [same("0.30000000000000004"), same("1.2345678901234568e+17")]),
    ("decimal(10,2)", "decimal128(10, 2)", [same("-99999999.99"), same("0.10")]),
    ("decimal(5,2) zerofill", "decimal128(5, 2)", [same("999.99"), same("1.50")]),
    ("decimal(65,30)", "decimal256(65, 30)", [same(WIDE), ("1", "1.000000000000000000000000000000")]),
    ("varchar(9)", "string", TEXTS),
    ("text", "string", [("''", ""), ("'0x00'", "0x00")]),
    ("enum('a','b')", "string", [("'a'", "a"), ("'b'", "b")]),
    ("set('a','b')", "string", [("'a,b'", "a,b"), ("''", "")]),
    ("blob", "binary", [("X'00FF'", "00ff"), ("''", "")]),
    ("binary(2)", "binary", [("'a'", "6100"), ("X'FFFE'", "fffe")]),
    ("bit(9)", "binary", [("257", "0101"), ("0", "0000")]),
    ("date", "date32[day]", [("'1000-01-01'", "1000-01-01"), ("'9999-12-31'", "9999-12-31")]),
    ("datetime(6)", "timestamp[us]", [("'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"), ("'1969-01-01'", "1969-01-01 00:00:00.000000")]),
    ("timestamp null", "timestamp[us]", [("'2024-05-01 10:00:00'", "2024-05-01 10:00:00.000000"), ("'2038-01-01'", "2038-01-01 00:00:00.000000")]),
    ("time", "string", [("'838:59:59'", "838:59:59"), ("'-00:00:01'", "-00:00:01")]),
    ("year", "uint16", [same("2155"), same("0")]),
    ("json", "extension<arrow.json>", [("'{\"a\": 1}'", "{\"a\": 1}"), ("'[]'", "[]")]),
];

#[rustfmt::skip]
const SQLITE: &[Case] = &[
    ("INTEGER", "int64", INT64),
    ("REAL", "double", [same("0.30000000000000004"), ("-1e999", "-inf")]),
    ("DECIMAL(10,2)", "double", [("120.00", "120.0"), same("35.5")]),
    ("TEXT", "string", TEXTS),
    ("BLOB", "binary", [("X'00FF'", "00ff"), ("X''", "")]),
    ("BOOLEAN", "bool", [("1", "True"), ("0", "False")]),
    ("JSON", "extension<arrow.json>", [("'{\"a\":1}'", "{\"a\":1}"), ("'[]'", "[]")]),
    ("DATETIME", "string", [("'2024-05-01 10:00'", "2024-05-01 10:00"), same("1714557600")]),
    ("", "string", [same("1"), ("'007'", "007")]),
];

fn table_of(cases: &[Case]) -> String {
    let columns: String = cases
        .iter()
        .enumerate()
        .map(|(at, (declared, ..))| format!(", c{at} {declared}"))
        .collect();
    let row =
        |at: usize| -> String { cases.iter().map(|it| format!(", {}", it.2[at].0)).collect() };
    let (first, second) = (row(0), row(1));
    format!(
        "CREATE TABLE t (id bigint{columns}); INSERT INTO t VALUES (1{first}), (3{second});
         INSERT INTO t (id) VALUES (2)"
    )
}

async fn assert_round_trip(source: &Source, cases: &[Case]) {
    let file = source.read_back("SELECT * FROM t ORDER BY id").await;
    let expected = cases.iter().enumerate().map(|(at, (_, arrow_type, [first, second]))| Column {
        name: format!("c{at}"),
        arrow_type: (*arrow_type).into(),
        values: vec![Some(first.1.into()), None, Some(second.1.into())],
    });
    assert_eq!(file.columns.len(), 1 + cases.len());
    let wrong: Vec<_> = file.columns[1..].iter().zip(expected).filter(|(a, b)| *a != b).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");

    let empty = source.read_back("SELECT id, id, id AS id_2 FROM t WHERE id = 0").await;
    let columns = empty.columns.iter().map(|it| (&*it.name, &*it.arrow_type, it.values.len()));
    let expected = [("id", "int64", 0), ("id_3", "int64", 0), ("id_2", "int64", 0)];
    assert_eq!(columns.collect::<Vec<_>>(), expected);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn postgres_values_are_read_back_exactly() {
    let source = Source::postgres(&table_of(POSTGRES)).await;
    assert_round_trip(&source, POSTGRES).await;
    source.export("SELECT c12 FROM t").await.ends_with(0, "note: column c12 has over 38 digits");
}

#[tokio::test]
#[ignore = "needs Python, and MariaDB or MySQL"]
async fn mysql_values_are_read_back_exactly() {
    assert_round_trip(&Source::mysql(&table_of(MYSQL)).await, MYSQL).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn sqlite_values_are_read_back_exactly() {
    assert_round_trip(&Source::sqlite(&table_of(SQLITE)).await, SQLITE).await;
}
