//! Reads an account's privileges from `SHOW GRANTS`, the only source that includes those of its
//! active roles.

use std::time::Duration;

use super::connection::Connection;
use super::error::SessionError;
use super::server::begin;
use crate::engines::mysql::guard::lexemes;
use crate::sql::Kind;

/// On `*.*`, each of these lets an account obtain every other privilege, or write to a read-only
/// server.
const SUPERUSER_PRIVILEGES: &[&str] = &["ALL PRIVILEGES", "SUPER", "CREATE USER"];

pub struct AccountGrant {
    pub privilege: String,
    /// What the privilege applies to: `*.*`, or a database and table in backticks.
    pub object: String,
    /// The role that holds it, or `PUBLIC`. MySQL lists a role's grants as the account's own.
    pub role: Option<String>,
}

impl AccountGrant {
    pub fn allows_reading(&self) -> bool {
        ["SELECT", "ALL PRIVILEGES"].contains(&&*self.privilege)
    }
}

pub struct AccountGrants(pub Vec<AccountGrant>);

impl AccountGrants {
    /// Reads the grants of the connection's account, and then resets the connection.
    pub async fn of(connection: &mut Connection, timeout: Duration) -> Result<Self, SessionError> {
        begin(connection, timeout, u64::MAX).await?;
        let grants = Self::read(connection).await?;
        connection.reset().await?;
        Ok(grants)
    }

    pub async fn read(connection: &mut Connection) -> Result<Self, SessionError> {
        // On MariaDB these lines hold the password's hash, so they must never be shown.
        let lines = connection.fetch("SHOW GRANTS").await?;
        Ok(Self(lines.iter().flat_map(|[line]| read(line)).collect()))
    }

    /// The privileges on `*.*`.
    pub fn global(&self) -> impl Iterator<Item = String> {
        let global = self.0.iter().filter(|it| it.object == "*.*" && it.privilege != "USAGE");
        global.map(|it| it.privilege.clone())
    }

    /// Whether one grant lets the account read every table of `database`.
    pub fn cover_database(&self, database: &str) -> bool {
        let objects = ["*.*".into(), format!("`{}`.*", database.replace('`', "``"))];
        self.0
            .iter()
            .any(|it| it.allows_reading() && objects.contains(&it.object.replace('\\', "")))
    }

    pub fn make_superuser(&self) -> bool {
        self.0.iter().any(|it| it.object == "*.*" && SUPERUSER_PRIVILEGES.contains(&&*it.privilege))
    }
}

/// Parses a line such as `GRANT SELECT (a, b), INSERT ON shop.orders TO …`. A line that grants a
/// role has no ON, and yields nothing.
fn read(line: &str) -> Vec<AccountGrant> {
    let all = lexemes(line);
    let place = |word| all.iter().position(|lexeme| lexeme.is(word));
    let Some((on, to)) = place("ON").zip(place("TO")).filter(|(on, to)| 0 < *on && on < to) else {
        return Vec::new();
    };
    let object = line[all[on].end()..all[to].at].trim();
    // Column names are in backticks, so keeping only the words drops them.
    let privileges = all[1..on].split(|lexeme| lexeme.is(",")).map(|privilege| {
        let words = privilege.iter().filter(|lexeme| lexeme.kind == Kind::Word);
        words.map(|word| word.text).collect::<Vec<_>>().join(" ")
    });
    let grant_option = all[to..].iter().any(|it| it.is("GRANT")).then(|| "GRANT OPTION".into());
    let privileges = privileges.chain(grant_option).filter(|privilege| !privilege.is_empty());
    // An account has a host after its name.
    let is_account = all.get(to + 2).is_some_and(|it| it.kind == Kind::Variable);
    let role = all.get(to + 1).filter(|_| !is_account).map(|it| it.unquoted().into_owned());
    let grant = |privilege| AccountGrant { privilege, object: object.into(), role: role.clone() };
    privileges.map(grant).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_pass_for_a_part_of_a_grant() {
        for (line, expected) in [
            ("GRANT SUPER, CREATE USER ON *.* TO `a`@`%`", "SUPER *.*|CREATE USER *.*"),
            (
                "GRANT SELECT (`a), SUPER`, `b`), INSERT (`c`) ON `d`.`t` TO `a`",
                "SELECT `d`.`t`|INSERT `d`.`t`",
            ),
            (
                "GRANT ALL PRIVILEGES ON `*`.* TO `a` WITH GRANT OPTION",
                "ALL PRIVILEGES `*`.*|GRANT OPTION `*`.*",
            ),
            ("GRANT `SUPER ON *.* TO x` TO `a`@`%`", ""),
            ("SET DEFAULT ROLE `r` FOR `a`@`%`", ""),
        ] {
            let grants = read(line).into_iter().map(|it| format!("{} {}", it.privilege, it.object));
            assert_eq!(grants.collect::<Vec<_>>().join("|"), expected);
        }
    }
}
