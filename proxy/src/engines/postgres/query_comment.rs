//! The comment that opens each statement. It joins the database's log to dq's, and tells row
//! security policies who the caller is: `deploy/postgres/row-security.sql` reads it.
//!
//! A caller's text can only follow it, and hex keeps any value from ending it.

use crate::query::{Job, Requester};

pub fn of(job: Job<'_>, row_security: bool) -> String {
    let (id, Requester { actor: caller, groups }) = (job.query_id, job.requester);
    if !row_security {
        return format!("/* dq query={id} */ ");
    }
    let (issuer, subject) = (hex::encode(caller.issuer.as_str()), hex::encode(&caller.subject));
    let email = caller.email.as_ref().filter(|_| caller.email_verified);
    let email = email.map(hex::encode).unwrap_or_default();
    let groups: String = groups.iter().map(|group| hex::encode(group) + ",").collect();
    format!("/* dq query={id} issuer={issuer} subject={subject} email={email} groups={groups} */ ")
}
