//! The planner's view of a query: a compact plan, and its estimated cost.

use dq_api::{Error, ErrorCode};
use serde::Deserialize;

use crate::engines::shared::plan::Plan;

/// The server indents each level by this many spaces, and dq by two.
const LEVEL_WIDTH: usize = 6;

#[derive(Default)]
pub struct CompactPlan {
    pub plan: Plan,
    /// What follows the tree, such as the JIT compiler's settings, is of no use to a caller.
    past_the_tree: bool,
}

impl CompactPlan {
    pub fn push(&mut self, line: &str) {
        self.past_the_tree |= line == "JIT:";
        if self.past_the_tree {
            return;
        }
        let text = line.trim_start();
        let indent = 2 * (line.len() - text.len()).div_ceil(LEVEL_WIDTH);
        let text = text.replacen("->  ", "-> ", 1);
        let (step, estimate) = split_estimate(&text).unwrap_or((&text, String::new()));
        self.plan.push(indent, step, &estimate);
    }
}

/// `(cost=0.00..35.50 rows=2550 width=4)` becomes `(cost=36 rows=2550)`.
fn split_estimate(line: &str) -> Option<(&str, String)> {
    let (step, estimate) = line.rsplit_once("  (cost=")?;
    let mut words = estimate.split_once("..")?.1.split(' ');
    let (cost, rows) = (words.next()?.parse::<f64>().ok()?, words.next()?);
    Some((step, format!(" (cost={} {rows})", cost.ceil())))
}

pub fn check_cost(json: &str, max_cost: f64) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Explained {
        #[serde(rename = "Plan")]
        plan: Step,
    }
    #[derive(Deserialize)]
    struct Step {
        #[serde(rename = "Total Cost")]
        cost: f64,
    }
    let message = match serde_json::from_str::<[Explained; 1]>(json) {
        Ok([Explained { plan }]) if plan.cost <= max_cost => return Ok(()),
        Ok([Explained { plan }]) => format!(
            "the planner prices this query at {}, and this role's limit is {max_cost}",
            plan.cost.ceil()
        ),
        Err(_) => "the planner gave no price for this query, and this role has a limit".into(),
    };
    let hint = "filter on indexed columns, or add a LIMIT; `dq explain` shows where the cost lies";
    Err(ErrorCode::TooCostly.because(message).with_hint(hint))
}
