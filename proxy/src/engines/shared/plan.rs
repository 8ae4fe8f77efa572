//! A query's plan, cut to a size that an agent can read.

use dq_api::text::shorten;
use serde::{Deserialize, Serialize};

const MAX_LINES: usize = 200;
const MAX_STEP_BYTES: usize = 400;
const MAX_INDENT: usize = 400;

#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    lines: Vec<String>,
    left_out: usize,
}

impl Plan {
    /// Adds a line, indented by `indent` spaces. A long `step` is shortened, and `estimate` is kept.
    pub fn push(&mut self, indent: usize, step: &str, estimate: &str) {
        if self.lines.len() == MAX_LINES {
            self.left_out += 1;
            return;
        }
        let (indent, step) = (indent.min(MAX_INDENT), shorten(step, MAX_STEP_BYTES));
        self.lines.push(format!("{:indent$}{step}{estimate}", ""));
    }

    pub fn into_lines(mut self) -> Vec<String> {
        if self.left_out > 0 {
            self.lines.push(format!("… {} more lines", self.left_out));
        }
        self.lines
    }
}
