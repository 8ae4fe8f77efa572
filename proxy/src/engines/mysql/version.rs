//! The servers that dq supports.

use std::fmt;

pub const SUPPORTED: &str = "dq needs MySQL 8.0.22 or MariaDB 10.5, or later. \
    Other servers that speak their protocol, such as Vitess and TiDB, are not supported";
/// From these versions on, the servers say what a placeholder is compared with.
const MIN_MYSQL: [u32; 3] = [8, 0, 22];
const MIN_MARIADB: [u32; 3] = [10, 5, 0];
/// These give a version of MySQL, followed by their own name.
const OTHER_SERVERS: &[&str] = &["vitess", "planetscale", "tidb"];

/// The server's `@@version`, such as `8.4.3` or `10.11.19-MariaDB`.
#[derive(Debug, Default)]
pub struct Version(pub String);

impl Version {
    pub fn is_mariadb(&self) -> bool {
        self.0.contains("MariaDB")
    }

    pub fn is_supported(&self) -> bool {
        let numbers = self.0.split(['.', '-']).map_while(|part| part.parse::<u32>().ok());
        let name = self.0.to_lowercase();
        numbers.ge(if self.is_mariadb() { MIN_MARIADB } else { MIN_MYSQL })
            && !OTHER_SERVERS.iter().any(|other| name.contains(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "server version {}", self.0.escape_debug())
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn old_servers_and_other_products_are_not_supported() {
        let is_supported = |text: &str| Version(text.into()).is_supported();
        for text in ["8.0.22", "8.0.36-28", "9.6.0", "10.5.0-MariaDB-log", "11.4.2-MariaDB"] {
            assert!(is_supported(text), "{text}");
        }
        for text in
            ["5.7.44-log", "8.0.21", "10.4.34-MariaDB", "8.0.30-Vitess", "8.4.0-TiDB-v8", ""]
        {
            assert!(!is_supported(text), "{text}");
        }
    }
}
