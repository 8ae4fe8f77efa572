//! Turns the output of EXPLAIN into a few short lines.

use std::collections::BTreeMap;

use dq_api::{Error, ErrorCode};
use serde::Deserialize;

use super::rows::Rows;
use crate::engines::shared::plan::Plan;
use crate::query::{Row, RowSource};

pub const PREFIX: &str = "EXPLAIN (FORMAT JSON)";
/// Steps that only move rows or compute columns. Their inputs take their place.
const LEFT_OUT: &[&str] = &["Output", "Project", "LocalExchange", "RemoteSource"];
const SOURCE_FRAGMENTS: &str = "sourceFragmentIds";

#[derive(Deserialize)]
struct Step {
    name: String,
    descriptor: BTreeMap<String, String>,
    #[serde(default)]
    estimates: Vec<Estimate>,
    children: Vec<Step>,
}

#[derive(Deserialize)]
struct Estimate {
    /// A number, or the text `NaN`.
    #[serde(rename = "outputRowCount")]
    rows: serde_json::Value,
}

/// Trino gives a tree for each fragment, which is a part that runs on its own. They are joined again.
pub async fn read(mut rows: Rows) -> Result<Plan, Error> {
    let mut row = Row::default();
    rows.read(&mut row).await?;
    let json = row.cells().flatten().next().unwrap_or_default();
    let mut fragments: BTreeMap<String, Step> = serde_json::from_str(json).map_err(|_| {
        ErrorCode::TooLarge
            .because("dq cannot read this plan")
            .with_hint("explain a part of the query")
    })?;
    row.clear();
    // Reading to the end lets Trino record the statement as finished, and not as cancelled.
    rows.read(&mut row).await?;

    let mut plan = Plan::default();
    let mut pending = Vec::from_iter(fragments.remove("0").map(|root| (root, 0)));
    while let Some((mut step, mut indent)) = pending.pop() {
        let sources = step.descriptor.remove(SOURCE_FRAGMENTS).unwrap_or_default();
        if !LEFT_OUT.contains(&&*step.name) {
            plan.push(indent, &step.describe(), &step.estimate().unwrap_or_default());
            indent += 2;
        }
        step.children
            .extend(sources.split(['[', ',', ' ', ']']).filter_map(|id| fragments.remove(id)));
        pending.extend(step.children.into_iter().rev().map(|child| (child, indent)));
    }
    Ok(plan)
}

impl Step {
    fn describe(&self) -> String {
        let table = self.descriptor.get("table").cloned();
        let details = self.descriptor.iter().filter(|(key, value)| {
            !matches!(key.as_str(), "table" | "dynamicFilters")
                && !matches!(value.as_str(), "" | "[]")
        });
        let details = details.map(|(key, value)| format!("{key}={value}"));
        Vec::from_iter([self.name.clone()].into_iter().chain(table).chain(details)).join(" ")
    }

    fn estimate(&self) -> Option<String> {
        Some(format!(" (rows={:.0})", self.estimates.last()?.rows.as_f64()?))
    }
}
