//! Answers who can read a table or a column today: from each role's real grants to its mappings.

use std::time::Duration;

use dq_api::audit::{Fact, TableRead};
use dq_api::mapping::{Access, RoleAccess, WhoCan, WhoCanRequest};
use dq_api::{Error, ErrorCode, QueryId, RoleName};
use futures_util::{StreamExt, stream};

use super::Service;
use super::queries::requester;
use crate::engines::Exposure;
use crate::policy::Manager;
use crate::query::{Deadline, Job};

const MAX_NAME_BYTES: usize = 1024;
const CATALOG_TIMEOUT: Duration = Duration::from_secs(30);
/// Each role's whole catalog is in memory while it is examined.
const ROLES_AT_ONCE: usize = 4;
const MAX_LISTED: usize = 20;

impl Service {
    /// Admins and auditors may ask. It logs in to the source as each role, so it is logged first.
    pub async fn who_can<P: Sync>(
        &self,
        reader: &Manager<P>,
        request: &WhoCanRequest,
    ) -> Result<WhoCan, Error> {
        let (policy, name) = (reader.policy(), request.name.trim());
        let source = policy.source(&request.source)?;
        let roles = &source.roles;
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let message = format!(
                "name a table, or a table and its column, in at most {MAX_NAME_BYTES} bytes"
            );
            return Err(ErrorCode::BadRequest.because(message));
        }
        let (actor, what) =
            (reader.caller().actor().clone(), format!("who can read {name} in {}", request.source));
        self.audit
            .record(Fact::LogRead { actor, what, filter: None, extended_filter: None })
            .await?;

        let mut answer = WhoCan {
            revision: policy.revision(),
            roles: vec![],
            without_access: vec![],
            similar: vec![],
            may_reveal: vec![],
        };
        let examined: Vec<_> =
            roles.keys().map(|role| self.exposure(reader, request, role)).collect();
        let exposures: Vec<_> = stream::iter(examined).buffered(ROLES_AT_ONCE).collect().await;
        for ((role, settings), exposure) in roles.iter().zip(exposures) {
            let error = exposure.as_ref().err().map(|error| error.message.clone());
            let Exposure { mut reads, mut perhaps_via, similar } = exposure.unwrap_or_default();
            if answer.similar.is_empty() {
                answer.similar = similar;
            }
            if let Some(reveal) = &source.reveal
                && reads.iter().any(|read| !read.masked.is_empty())
            {
                answer.may_reveal.clone_from(&reveal.who);
            }
            let access = match (reads.is_empty(), perhaps_via.is_empty() && error.is_none()) {
                (false, _) if reads.iter().all(is_all_masked) => Access::Masked,
                (false, _) => Access::Clear,
                (true, false) => Access::Perhaps,
                (true, true) => {
                    answer.without_access.push(role.clone());
                    continue;
                }
            };
            let left_out = reads.len().saturating_sub(MAX_LISTED)
                + perhaps_via.len().saturating_sub(MAX_LISTED);
            reads.truncate(MAX_LISTED);
            perhaps_via.truncate(MAX_LISTED);
            answer.roles.push(RoleAccess {
                role: role.clone(),
                access,
                reads,
                perhaps_via,
                left_out,
                error,
                mappings: policy.holders(&request.source, role),
                may_request: settings
                    .requests
                    .as_ref()
                    .map(|it| it.from.clone())
                    .unwrap_or_default(),
            });
        }
        if answer.roles.iter().any(|role| !role.reads.is_empty()) {
            answer.similar.clear();
        }
        answer.roles.sort_by_key(|role| role.access);
        Ok(answer)
    }

    async fn exposure<P>(
        &self,
        reader: &Manager<P>,
        request: &WhoCanRequest,
        role: &RoleName,
    ) -> Result<Exposure, Error> {
        let (caller, deadline) = (reader.caller(), Deadline::after(CATALOG_TIMEOUT));
        let job = Job {
            query_id: QueryId::generate(),
            requester: &requester(caller),
            deadline,
            max_rows: u64::MAX,
            row_memory: &self.memory.rows.share_of(caller.actor()),
        };
        let exposure = self.engines.exposure(&request.source, role, request.name.trim(), job);
        tokio::time::timeout_at(deadline.at, exposure).await.map_err(|_| deadline.exceeded())?
    }
}

fn is_all_masked(read: &TableRead) -> bool {
    !read.masked.is_empty() && read.columns.iter().all(|column| read.masked.contains(column))
}
