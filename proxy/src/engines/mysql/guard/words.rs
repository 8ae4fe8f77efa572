//! The function names and keywords of MySQL and MariaDB together, in lower case.

use std::collections::BTreeSet;
use std::sync::LazyLock;

type Words = LazyLock<BTreeSet<&'static str>>;

/// The built-in functions that only compute a value.
pub static BUILT_IN: Words = Words::new(|| words(include_str!("built_in.txt")));
/// The keywords and types that a parenthesis may follow.
pub static SYNTAX: Words = Words::new(|| words(include_str!("syntax.txt")));
static RESERVED: Words = Words::new(|| words(include_str!("reserved.txt")));

fn words(list: &'static str) -> BTreeSet<&'static str> {
    list.split_ascii_whitespace().collect()
}

/// Puts a name in backticks if a query would need them.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !RESERVED.contains(name.to_ascii_lowercase().as_str());
    if is_plain { name.into() } else { format!("`{}`", name.replace('`', "``")) }
}

/// A string literal in hex, so that nothing in it needs escaping.
pub fn text_literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", hex::encode(text))
}
