//! Describes a way to a protected column, and how to close it.

use crate::engines::Finding;
use crate::engines::masks::{CopiedColumn, RUN_SCRIPT};

/// A row of `paths.sql`.
pub struct Path<'a> {
    pub kind: &'a str,
    /// The protected column.
    pub origin: &'a str,
    pub object: &'a str,
    /// The column of `object`, or empty if dq cannot tell which.
    pub column: &'a str,
    /// The role whose right gives the access, or empty if the role has a grant of its own.
    pub holder: &'a str,
}

impl Path<'_> {
    pub fn copy(&self) -> Option<CopiedColumn> {
        let is_copy = ["view", "parent", "foreign_key", "generated", "origin"].contains(&self.kind);
        is_copy.then(|| CopiedColumn {
            origin: self.origin.into(),
            relation: self.object.into(),
            column: Some(self.column).filter(|it| !it.is_empty()).map(String::from),
        })
    }
}

impl From<Path<'_>> for Finding {
    fn from(Path { kind, origin, object, column, holder }: Path<'_>) -> Self {
        let revoke = match holder {
            "" => format!("REVOKE SELECT ON {object} from the role"),
            "PUBLIC" => format!("REVOKE SELECT ON {object} FROM PUBLIC, and grant it by name"),
            _ => format!("give the role grants of its own in place of the rights of {holder}"),
        };
        let copy = |noun: &str| match column {
            "" => (format!("{noun} {object}"), revoke.clone()),
            _ => (
                format!("{noun} {object} ({column})"),
                format!("mask or hide {object}.{column} too, or {revoke}"),
            ),
        };
        let (route, remedy) = match (kind, holder) {
            ("no_view", _) => {
                let problem = format!("{object} has no view, so its masked columns cannot be read");
                return Self::warning(problem, RUN_SCRIPT);
            }
            ("changed_view", _) => {
                let problem = format!("the view of {object} does not match the configured masks");
                return Self::fault(problem, RUN_SCRIPT);
            }
            ("unlisted_view", _) => {
                let problem = format!("the view {object} is left from masks that were removed");
                return Self::fault(problem, RUN_SCRIPT);
            }
            ("shaped_view", _) => {
                let problem = format!("the masked view {object} may sort or filter by {origin}");
                return Self::fault(problem, format!("hide all its columns; then {RUN_SCRIPT}"));
            }
            ("shared_index", _) => {
                let problem = format!("the index {object} can show a query how {origin} sorts");
                return Self::warning(problem, "if that order is a secret, drop the index");
            }
            ("clustered", _) => {
                let problem = format!("the rows are stored in the order of {origin}, by {object}");
                return Self::warning(
                    problem,
                    "if that order is a secret, CLUSTER by another index",
                );
            }
            ("partitioned", _) => {
                let problem = format!("a row's partition of {object} narrows down its {origin}");
                let remedy = "if the partitions' bounds say too much, partition by another column";
                return Self::warning(problem, remedy);
            }
            ("power", _) => {
                let problem = format!("the role can read any column through {object}");
                return Self::fault(problem, "take that right from the role");
            }
            ("function", _) => (
                format!("the function {object}"),
                "REVOKE EXECUTE on it from the role, and from PUBLIC".into(),
            ),
            ("column", "") => (format!("its grant on {object}"), RUN_SCRIPT.into()),
            ("column", _) => (
                format!("the rights of {holder} on {object}"),
                format!("{revoke}; then {RUN_SCRIPT}"),
            ),
            ("child", "") => (format!("the partition or child table {object}"), RUN_SCRIPT.into()),
            ("child", _) => (format!("the partition or child table {object}"), revoke.clone()),
            ("view", _) => copy("the view"),
            ("parent", _) => copy("the parent table"),
            ("foreign_key", _) => copy("a foreign key of"),
            ("generated", _) => copy("a generated column of"),
            _ => copy("the table"),
        };
        Self::fault(format!("the role can read {origin} through {route}"), remedy)
    }
}
