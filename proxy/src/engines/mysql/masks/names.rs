//! The names of what the script makes. They need no quotes, and fit the servers' 64 characters.

use aws_lc_rs::digest::{SHA256, digest};
use dq_api::TableName;

use crate::engines::mysql::guard::{quote_name, text_literal};

/// Each of dq's databases starts with this.
pub const PREFIX: &str = "dq_masks_";
const MAX_LABEL_CHARS: usize = 40;

/// The database with the key and the script's records. `home` is the URL's database.
pub fn store(home: Option<&str>) -> String {
    let home = home.unwrap_or_default();
    name(PREFIX, home, &[home])
}

/// The view in the store that lists an account's masks. It exists only while they are in force.
pub fn marker(account: &str) -> String {
    name("in_force_", user(account), &[account])
}

/// The database with an account's views of the masked tables in `database`.
pub fn views(home: Option<&str>, account: &str, database: &str) -> String {
    let label = format!("{database}_{}", user(account));
    name(PREFIX, &label, &[home.unwrap_or_default(), account, database])
}

pub fn table(database: &str, name: &str) -> TableName {
    TableName { catalog: None, schema: Some(database.into()), name: name.into() }
}

pub fn database(table: &TableName) -> &str {
    table.schema.as_deref().unwrap_or_default()
}

pub fn quoted(table: &TableName) -> String {
    format!("{}.{}", quote_name(database(table)), quote_name(&table.name))
}

/// The condition that selects one table in `information_schema`.
pub fn only(table: &TableName) -> String {
    let (database, name) = (text_literal(database(table)), text_literal(&table.name));
    format!("table_schema = {database} AND table_name = {name}")
}

fn user(account: &str) -> &str {
    account.rsplit_once('@').map_or(account, |(user, _)| user)
}

/// The label is for people, and the hash of `identity` keeps the names apart.
fn name(prefix: &str, label: &str, identity: &[&str]) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '_' };
    let label: String = label.chars().take(MAX_LABEL_CHARS).map(plain).collect();
    let hash = hex::encode(digest(&SHA256, identity.join("\0").as_bytes()));
    format!("{prefix}{label}_{hash:.10}")
}
