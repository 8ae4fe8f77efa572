//! `dq-proxy masks suggest`: masks and hidden columns for a role, from its catalog. No row is read.

mod names;
mod proposal;

use std::time::Duration;

use anyhow::Context;
use dq_api::limits::MAX_ROW_BYTES;
use dq_api::schema::Table;
use dq_api::text::escape_controls;
use dq_api::{QueryId, RoleName};
use toml::Value;

use self::proposal::Proposal;
use super::{Inspection, MaskedSource, RUN_SCRIPT};
use crate::config::ColumnRule;
use crate::engines::catalog::Scope;
use crate::engines::engine::Engine;
use crate::engines::settings::Settings;
use crate::query::{Deadline, Job, MemoryPool, Requester};

const TIMEOUT: Duration = Duration::from_mins(1);
/// Each round follows the copies of what the last one added. Two are nearly always enough.
const MAX_ROUNDS: usize = 5;

const INTRODUCTION: &str = "\
# dq guessed these from names and types, and read no row: check them, and add what is missing.
# Paste each block under its role's header, in place of the role's `masks` and `hidden_columns`.
";

impl MaskedSource {
    /// `names` are those of the source's roles, in the order of the configuration's map.
    pub async fn suggest(&self, names: impl Iterator<Item = &RoleName>) -> anyhow::Result<String> {
        self.support()?;
        let mut text = String::from(INTRODUCTION);
        for (name, role) in names.zip(&self.roles) {
            let header = format!("[sources.{}.roles.{name}]", self.name);
            let context =
                || format!("cannot read the catalog as {name}; `dq-proxy check` says why");
            let block = self.suggest_for(role).await.with_context(context)?;
            text += &format!("\n# For {}\n{block}", escape_controls(&header));
        }
        Ok(text)
    }

    async fn suggest_for(&self, role: &Settings) -> anyhow::Result<String> {
        // The engine is opened without the check that its masks are in force, which they need not
        // be yet. Where they are, the inspection makes it list the masked columns too.
        let (engine, existing) = self.inspect(role, role.column_rules.clone()).await?;
        let tables = tables(&*engine).await?;
        let mut proposal = Proposal::new(&role.column_rules, &existing, &tables);
        for _ in 0..MAX_ROUNDS {
            proposal.follow_foreign_keys();
            let (_, found) = self.inspect(role, proposal.rules(|_| false)).await?;
            if !proposal.add_copies(&found.copies) {
                break;
            }
        }
        proposal.keep_only(&self.inspect(role, proposal.probes(false)).await?.1);
        // A bare name can also be ambiguous with a table that the role cannot read.
        let (_, by_bare_names) = self.inspect(role, proposal.probes(true)).await?;
        let rules = proposal.rules(|column| column.is_among(&by_bare_names));
        let (_, outcome) = self.inspect(role, rules.clone()).await?;
        let left = outcome.faults().filter(|fault| fault.remedy != RUN_SCRIPT);
        let left = left.map(|fault| format!("To fix first: {}: {}", fault.problem, fault.remedy));
        Ok(block(proposal.notes.iter().cloned().chain(left), &rules))
    }

    /// The role's engine as it would be with `column_rules`, and what it then finds.
    async fn inspect(
        &self,
        role: &Settings,
        column_rules: Vec<ColumnRule>,
    ) -> anyhow::Result<(Box<dyn Engine>, Inspection)> {
        let is_empty = column_rules.is_empty();
        let engine = (self.engine_type.open)(&Settings { column_rules, ..role.clone() })?;
        let found = match is_empty {
            true => Inspection::default(),
            false => engine.inspect_masks(Deadline::after(TIMEOUT)).await?,
        };
        Ok((engine, found))
    }
}

async fn tables(engine: &dyn Engine) -> anyhow::Result<Vec<Table>> {
    let requester = &Requester::operator();
    let row_memory = &MemoryPool::with_shares_of(MAX_ROW_BYTES).share_of(&requester.actor);
    let (query_id, deadline) = (QueryId::generate(), Deadline::after(TIMEOUT));
    let job = Job { query_id, requester, deadline, max_rows: u64::MAX, row_memory };
    Ok(engine.relations(job, Scope::All).await?.into_tables())
}

/// It has no table header, so the role's other keys may follow it. It always has `hidden_columns`,
/// so two blocks that were pasted under one role do not load.
fn block(notes: impl Iterator<Item = String>, rules: &[ColumnRule]) -> String {
    let (mut masks, mut hidden) = (String::new(), String::new());
    for ColumnRule { column, domain } in rules {
        // A JSON string is a TOML string on one line, as a key must be, with no control character.
        let column = dq_common::output::json_text(&column.to_string()).unwrap_or_default();
        match domain {
            Some(domain) => {
                masks += &format!("masks.{column} = {}\n", Value::from(domain.as_str()))
            }
            None => hidden += &format!("\n    {column},"),
        }
    }
    let notes: String = notes.map(|note| format!("# {}\n", escape_controls(&note))).collect();
    let end = if hidden.is_empty() { "" } else { "\n" };
    format!("{notes}hidden_columns = [{hidden}{end}]\n{masks}")
}
