//! The revisions of the mappings.

use anyhow::Context;
use dq_api::Revision;
use dq_api::audit::Actor;
use dq_api::mapping::{Change, Difference, Mappings};
use jiff::Timestamp;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::statement::{Statement, Value};
use super::{StoreConnection, Transaction};

const EMPTY_MAPPINGS: Mappings = Mappings { revision: Revision(0), mappings: Vec::new() };

pub struct NewRevision {
    pub revision: Revision,
    pub actor: Actor,
    pub difference: Difference,
    /// All the mappings of the revision, as a JSON array.
    pub mappings: String,
}

impl StoreConnection {
    /// Reads the newest revision. A revision that cannot be read is an error, never an empty set.
    pub async fn mappings(&mut self) -> anyhow::Result<Mappings> {
        let newest = "SELECT revision, mappings FROM dq_mappings ORDER BY revision DESC LIMIT 1";
        let row = sqlx::query(newest).fetch_optional(&mut self.driver).await?;
        row.as_ref().map_or(Ok(EMPTY_MAPPINGS), mappings_of)
    }

    pub async fn mappings_at(&mut self, revision: Revision) -> anyhow::Result<Option<Mappings>> {
        if revision == EMPTY_MAPPINGS.revision {
            return Ok(Some(EMPTY_MAPPINGS));
        }
        let mut read =
            Statement::new("SELECT revision, mappings FROM dq_mappings WHERE revision = ");
        read.bind(i64::from(revision.0));
        self.fetch(read).await?.first().map(mappings_of).transpose()
    }

    /// The mappings that were in force at `time`.
    pub async fn mappings_as_of(&mut self, time: Timestamp) -> anyhow::Result<Mappings> {
        // A time is stored as RFC 3339 text in UTC, which sorts in order to the second.
        let mut read = Statement::new("SELECT revision, mappings FROM dq_mappings");
        read.push(" WHERE substr(time, 1, 19) < ").bind(Value::text(time.strftime("%FT%T")));
        read.push(" ORDER BY revision DESC LIMIT 1");
        self.fetch(read).await?.first().map_or(Ok(EMPTY_MAPPINGS), mappings_of)
    }

    /// Up to `limit` of the changes that came before the revision `before`, newest first.
    pub async fn changes(&mut self, before: Revision, limit: usize) -> anyhow::Result<Vec<Change>> {
        let mut read = Statement::new("SELECT revision, time, actor, difference FROM dq_mappings");
        read.push(" WHERE revision < ").bind(i64::from(before.0));
        read.push(" ORDER BY revision DESC LIMIT ").bind(i64::try_from(limit)?);
        let change = |row: &AnyRow| {
            let text = |column| row.try_get::<String, _>(column);
            Ok(Change {
                revision: revision_of(row)?,
                time: text("time")?.parse()?,
                actor: serde_json::from_str(&text("actor")?)?,
                difference: serde_json::from_str(&text("difference")?)?,
            })
        };
        self.fetch(read).await?.iter().map(change).collect()
    }
}

fn revision_of(row: &AnyRow) -> anyhow::Result<Revision> {
    Ok(Revision(row.try_get::<i64, _>("revision")?.try_into()?))
}

fn mappings_of(row: &AnyRow) -> anyhow::Result<Mappings> {
    let revision = revision_of(row)?;
    let mappings = serde_json::from_str(&row.try_get::<String, _>("mappings")?)
        .with_context(|| format!("revision {revision} of the mappings is damaged"))?;
    Ok(Mappings { revision, mappings })
}

impl Transaction {
    pub(super) async fn add_revision(&mut self, new: &NewRevision) -> anyhow::Result<()> {
        let row = [
            Value::from(i64::from(new.revision.0)),
            Value::text(Timestamp::now()),
            Value::text(serde_json::to_string(&new.actor)?),
            Value::text(serde_json::to_string(&new.difference)?),
            Value::text(&new.mappings),
        ];
        let insert = "INSERT INTO dq_mappings (revision, time, actor, difference, mappings)";
        self.connection.insert(insert, row).await?;
        self.tip.revision = new.revision;
        Ok(())
    }
}
