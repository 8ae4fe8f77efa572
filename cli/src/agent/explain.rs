//! `dq explain`.

use dq_api::text::escape_controls;

use super::args::ExplainArgs;
use super::budget::Budget;
use super::{client, sql, stdout};
use crate::output::{CommandError, notice};

pub async fn run(args: ExplainArgs) -> Result<(), CommandError> {
    let request = sql::request(args.statement)?;
    let reply = client()?
        .explain(&request)
        .await
        .map_err(|error| sql::with_sql_context(error, &request))?;
    let plan: String = reply.plan.iter().map(|line| escape_controls(line) + "\n").collect();
    let budget = Budget::new(args.full);
    let is_whole = budget.fits(&plan);
    stdout::print(budget.truncate(plan).as_bytes())?;
    if !is_whole {
        notice(&format!("the plan is cut at {budget}; explain a part of the query, or use --full"));
    }
    Ok(())
}
