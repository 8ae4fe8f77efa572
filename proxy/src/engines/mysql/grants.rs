//! What an account may do. `SHOW GRANTS` is the one place that counts its active roles too.

use std::time::Duration;

use super::connection::Connection;
use super::error::SessionError;
use super::server::begin;
use crate::engines::mysql::guard::lexemes;
use crate::sql::Kind;

/// On `*.*`, each of these leads to every other privilege, or past a read-only server.
const ALL_POWERFUL: &[&str] = &["ALL PRIVILEGES", "SUPER", "CREATE USER"];

pub struct Grant {
    pub privilege: String,
    /// Such as `*.*`, or a table with its database, in backticks.
    pub object: String,
}

pub struct Grants(pub Vec<Grant>);

impl Grants {
    /// Leaves the connection clean.
    pub async fn of(connection: &mut Connection, timeout: Duration) -> Result<Self, SessionError> {
        begin(connection, timeout).await?;
        // MariaDB's lines hold the password's hash, so they are never shown.
        let lines = connection.fetch("SHOW GRANTS").await?;
        connection.reset().await?;
        Ok(Self(lines.iter().flat_map(|[line]| read(line)).collect()))
    }

    pub fn are_all_powerful(&self) -> bool {
        self.0.iter().any(|it| it.object == "*.*" && ALL_POWERFUL.contains(&&*it.privilege))
    }
}

/// Reads `GRANT SELECT (a, b), INSERT ON shop.orders TO …`. The grant of a role has no ON.
fn read(line: &str) -> Vec<Grant> {
    let all = lexemes(line);
    let place = |word| all.iter().position(|lexeme| lexeme.is(word));
    let Some((on, to)) = place("ON").zip(place("TO")).filter(|(on, to)| 0 < *on && on < to) else {
        return Vec::new();
    };
    let object = line[all[on].end()..all[to].at].trim();
    // Columns are in backticks, so they are not words.
    let privileges = all[1..on].split(|lexeme| lexeme.is(",")).map(|privilege| {
        let words = privilege.iter().filter(|lexeme| lexeme.kind == Kind::Word);
        words.map(|word| word.text).collect::<Vec<_>>().join(" ")
    });
    let passes_on = all[to..].iter().any(|it| it.is("GRANT")).then(|| "GRANT OPTION".into());
    let privileges = privileges.chain(passes_on).filter(|privilege| !privilege.is_empty());
    privileges.map(|privilege| Grant { privilege, object: object.into() }).collect()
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
