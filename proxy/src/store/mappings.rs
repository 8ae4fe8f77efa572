//! The revisions of the mappings.

use anyhow::Context;
use dq_api::Revision;
use dq_api::audit::Actor;
use dq_api::mapping::{Difference, Mappings};
use jiff::Timestamp;
use sqlx::Row;

use super::statement::Value;
use super::{Commit, Link};

pub struct NewRevision<'a> {
    pub revision: Revision,
    pub time: Timestamp,
    pub actor: &'a Actor,
    pub difference: &'a Difference,
    /// The whole set, as a JSON array.
    pub mappings: &'a str,
}

impl Link {
    /// The newest revision. One that cannot be read is an error, never an empty set.
    pub async fn mappings(&mut self) -> anyhow::Result<Mappings> {
        let newest = "SELECT revision, mappings FROM dq_mappings ORDER BY revision DESC LIMIT 1";
        let Some(row) = sqlx::query(newest).fetch_optional(&mut self.connection).await? else {
            return Ok(Mappings { revision: Revision(0), mappings: Vec::new() });
        };
        let revision = Revision(row.try_get::<i64, _>("revision")?.try_into()?);
        let mappings = serde_json::from_str(&row.try_get::<String, _>("mappings")?)
            .with_context(|| format!("revision {revision} of the mappings is damaged"))?;
        Ok(Mappings { revision, mappings })
    }
}

impl Commit {
    pub async fn add_revision(&mut self, new: NewRevision<'_>) -> anyhow::Result<()> {
        let row = [
            Value::from(i64::from(new.revision.0)),
            Value::text(new.time),
            Value::text(serde_json::to_string(new.actor)?),
            Value::text(serde_json::to_string(new.difference)?),
            Value::text(new.mappings),
        ];
        let insert = "INSERT INTO dq_mappings (revision, time, actor, difference, mappings)";
        self.link.write_rows((insert, ""), vec![row]).await
    }
}
