//! Writes a parameter's text as a literal. Trino evaluates what it is given for a placeholder, so the
//! text is always either quoted or known to be digits.

use std::borrow::Cow;

use dq_common::output::is_number;

use super::guard::text_literal;

/// The types that Trino does not convert text to, and that have a literal `TYPE 'text'`. Such a
/// literal takes its precision from the text, where a cast would round.
const TYPED: &[&str] = &["boolean", "date", "double", "ipaddress", "json", "real", "time", "uuid"];

/// `type_name` is the type that the query expects, without its length or precision. `None` if that
/// is a number, and the text is not.
pub fn of(type_name: &str, text: &str) -> Option<String> {
    let typed = |name: &str, text: &str| format!("{name} {}", text_literal(text.trim()));
    Some(match type_name.trim_end_matches(" with time zone") {
        name if is_exact_number(name) => number(text)?,
        "timestamp" => match text.split_at_checked("2000-01-01".len()) {
            Some((day, time)) if time.starts_with('T') => {
                typed("timestamp", &format!("{day} {}", &time[1..]))
            }
            _ => typed("timestamp", text),
        },
        "varbinary" if is_bytes_literal(text) => text.into(),
        name if TYPED.contains(&name) => typed(name, text),
        _ => text_literal(text),
    })
}

fn is_bytes_literal(text: &str) -> bool {
    let digits = text.strip_prefix("X'").and_then(|rest| rest.strip_suffix('\''));
    digits.is_some_and(|digits| hex::decode(digits).is_ok())
}

fn is_exact_number(type_name: &str) -> bool {
    matches!(type_name, "tinyint" | "smallint" | "integer" | "bigint" | "decimal")
}

/// The number keeps all its digits, whatever the type beside it: `id = ?` with 1.5 matches no row.
pub fn number(text: &str) -> Option<String> {
    let text = text.trim();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).replacen('.', "", 1);
    if let Ok(whole) = text.parse::<i64>() {
        Some(whole.to_string())
    } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        Some(format!("decimal '{text}'"))
    } else {
        is_number(text).then(|| format!("double '{text}'"))
    }
}

/// A subquery that gives the values of a long list, and the literal for its one placeholder. Trino
/// takes many seconds to plan a list of thousands of literals, and none to split one text.
pub fn long_list(type_name: &str, values: &[String]) -> Option<(String, String)> {
    let (item, texts): (_, Cow<[String]>) = match type_name {
        // In hex, 50,000 integers of any size fit into the million characters that Trino accepts.
        name if is_exact_number(name) => {
            let hex = |n: i64| format!("{}{:x}", if n < 0 { "-" } else { "" }, n.unsigned_abs());
            let texts: Option<Vec<_>> =
                values.iter().map(|it| it.trim().parse().ok().map(hex)).collect();
            ("from_base(item, 16)".into(), texts?.into())
        }
        "date" | "uuid" => (format!("CAST(item AS {type_name})"), values.into()),
        "varchar" | "char" => ("item".into(), values.into()),
        _ => return None,
    };
    let subquery =
        format!("SELECT {item} FROM UNNEST(CAST(json_parse(?) AS array(varchar))) AS list (item)");
    Some((subquery, text_literal(&serde_json::to_string(&texts).ok()?)))
}
