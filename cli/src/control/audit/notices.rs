//! Tells the auditor, on standard error, what an answer leaves out.

use dq_api::audit::{LoggedQuery, Omissions, Unjudged};

use crate::output::notice;

pub fn omissions(omissions: &Omissions) {
    if let Some(sentence) = omissions.unjudged.and_then(Unjudged::describe) {
        notice(&format!("{sentence}. Add --unjudged to see them"));
    }
    omissions.describe_only_counted().iter().for_each(|sentence| notice(sentence));
}

pub fn if_damaged(logged: &LoggedQuery) {
    if let Some(problem) = &logged.damaged {
        notice(&format!("{problem}; run `dqctl audit verify`"));
    }
}
