//! What `dq-proxy check` reports.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    /// It works, but a wall is weaker than it should be.
    Warning,
    /// It does not work, or dq refuses to use it.
    Fault,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub problem: String,
    pub remedy: String,
}

impl Finding {
    pub fn warning(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, problem: problem.into(), remedy: remedy.into() }
    }

    pub fn fault(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { severity: Severity::Fault, ..Self::warning(problem, remedy) }
    }
}
