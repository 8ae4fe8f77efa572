//! The comment that opens each statement. It joins the database's log to dq's, and tells row
//! security policies who the caller is: `deploy/postgres/row-security.sql` reads it.
//!
//! A caller's text can only follow it, and hex keeps any value from ending it.

use crate::engines::Job;

pub fn mark(job: &Job, row_security: bool) -> String {
    let (id, caller) = (job.query_id, &job.requester);
    if !row_security {
        return format!("/* dq query={id} */ ");
    }
    let (issuer, subject) = (hex::encode(caller.issuer.as_str()), hex::encode(&caller.subject));
    let email = caller.verified_email.as_ref().map(hex::encode).unwrap_or_default();
    let groups: String = caller.groups.iter().map(|group| hex::encode(group) + ",").collect();
    format!("/* dq query={id} issuer={issuer} subject={subject} email={email} groups={groups} */ ")
}
