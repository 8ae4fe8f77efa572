//! Lets a query start only on a session like the one that was last inspected.
//!
//! A session keeps the global privileges and the roles that it had at login, whatever is revoked
//! later. So an inspection speaks only for sessions that logged in with the same ones.

use std::sync::{Arc, PoisonError, RwLock};

use dq_api::Error;

use super::catalog::MaskedTable;
use super::facts::if_present;
use super::inspection::inspect;
use super::names;
use crate::config::ColumnRule;
use crate::engines::masks::{Inspection, not_in_force};
use crate::engines::mysql::connection::{Connection, Transaction};
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::grants::AccountGrants;
use crate::engines::mysql::guard::quote_name;
use crate::engines::mysql::wire::malformed;
use crate::engines::mysql::{Lease, MySql, server};
use crate::engines::shared::pool::{Connect, Session};
use crate::engines::{Finding, Severity};
use crate::query::Deadline;

const LOGIN: &str =
    "SELECT CURRENT_USER(), NULLIF(CURRENT_ROLE(), 'NONE'), @@lower_case_table_names";
/// The statements that would give the session roles that it does not have at login.
const OTHER_MARIADB_ROLES: &str = "SELECT CONCAT('SET ROLE `', REPLACE(role_name, '`', '``'), '`')
    FROM information_schema.applicable_roles
    WHERE grantee = CURRENT_USER() AND NOT role_name <=> CURRENT_ROLE()";
const OTHER_MYSQL_ROLES: &str = "SELECT 'SET ROLE ALL' FROM DUAL
    WHERE (SELECT COUNT(*) FROM information_schema.enabled_roles) < (
        SELECT COUNT(DISTINCT role_name, role_host) FROM information_schema.applicable_roles)";

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Login {
    /// `user@host`, as the server names the account that matched.
    pub account: String,
    pub roles: String,
    pub global: Vec<String>,
    /// Whether the server ignores letter case in the names of tables.
    pub ignores_case: bool,
}

pub struct MaskState {
    pub rules: Vec<ColumnRule>,
    in_force: RwLock<Arc<InForce>>,
}

#[derive(Default)]
pub struct InForce {
    /// That of the last session whose inspection found no fault.
    pub login: Login,
    /// The tables that had a view at the last inspection.
    pub tables: Vec<MaskedTable>,
}

impl Login {
    pub async fn read(
        connection: &mut Connection,
        grants: &AccountGrants,
    ) -> Result<Self, SessionError> {
        let [account, roles, folds] = connection.fetch(LOGIN).await?.pop().ok_or_else(malformed)?;
        Ok(Self { account, roles, global: grants.global().collect(), ignores_case: folds != "0" })
    }
}

impl MaskState {
    pub fn new(rules: Vec<ColumnRule>) -> Self {
        Self { rules, in_force: RwLock::default() }
    }

    pub fn in_force(&self) -> Arc<InForce> {
        Arc::clone(&self.in_force.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl MySql {
    /// Selects the URL's database again, because a session keeps its privileges there until it does.
    /// An account whose tables are all masked has none there, and uses dq's database.
    pub async fn choose_database(&self, connection: &mut Connection) -> Result<(), SessionError> {
        let Some(home) = self.database().filter(|_| !self.masks.rules.is_empty()) else {
            return Ok(());
        };
        if if_present(connection.execute(&format!("USE {}", quote_name(home))).await)?.is_none() {
            if_present(connection.execute(&format!("USE {}", names::store(Some(home)))).await)?;
        }
        Ok(())
    }

    /// Starts a transaction that holds a lock on the marker, so the masks cannot be undone under it.
    pub async fn begin_masked(&self, transaction: &Transaction<'_>) -> Result<Lease, SessionError> {
        let in_force = self.masks.in_force();
        let mut lease = self.lease(transaction).await?;
        if lease.login != in_force.login {
            self.discard_sessions(&mut lease).await;
            drop(lease);
            lease = self.lease(transaction).await?;
        }
        let (store, marker) = (names::store(self.database()), names::marker(&lease.login.account));
        let locked = lease.execute(&format!("SELECT 1 FROM {store}.{marker} LIMIT 0")).await;
        if if_present(locked)?.is_none() || lease.login != in_force.login {
            return Err(not_in_force().into());
        }
        Ok(lease)
    }

    pub async fn find_ways(&self, deadline: Deadline) -> Result<Inspection, Error> {
        let found = async {
            let mut lease = self.lease(&Transaction::own(deadline)).await?;
            let (mut inspection, tables) =
                inspect(&mut lease, self.database(), &self.masks.rules).await?;
            if inspection.faults().next().is_none() {
                inspection.findings.extend(self.other_roles_faults(&mut lease, deadline).await?);
            }
            let (login, is_sound) = (lease.login.clone(), inspection.faults().next().is_none());
            let is_fixed_at_login = !login.global.is_empty() || !login.roles.is_empty();
            let login = if is_sound { login } else { self.masks.in_force().login.clone() };
            let in_force = Arc::new(InForce { login, tables });
            *self.masks.in_force.write().unwrap_or_else(PoisonError::into_inner) = in_force;
            if !is_sound && is_fixed_at_login {
                // The fix would not reach the sessions that are open.
                self.discard_sessions(&mut lease).await;
            }
            lease.drain(0).await;
            Ok::<_, SessionError>(inspection)
        };
        found.await.map_err(|cause| cause.in_own_statement("dq cannot check this role's masks"))
    }

    /// dq never sets a role, but the account could. Each is inspected in a session of its own.
    async fn other_roles_faults(
        &self,
        lease: &mut Lease,
        deadline: Deadline,
    ) -> Result<Vec<Finding>, SessionError> {
        let is_mariadb = lease.server.version.is_mariadb();
        let other_roles = if is_mariadb { OTHER_MARIADB_ROLES } else { OTHER_MYSQL_ROLES };
        let mut faults = Vec::new();
        for [set_role] in lease.fetch(other_roles).await? {
            let mut session = self.pool.connector.connect().await?;
            server::begin(&mut session, deadline.remaining(), u64::MAX).await?;
            session.execute(&set_role).await?;
            session.login = Login::read(&mut session, &AccountGrants(Vec::new())).await?;
            let (inspection, _) = inspect(&mut session, self.database(), &self.masks.rules).await?;
            session.close().await;
            let found = inspection.findings.into_iter().filter(|it| it.severity == Severity::Fault);
            let after = |it: Finding| Finding {
                problem: format!("after {set_role}, {}", it.problem),
                ..it
            };
            faults.extend(found.map(after));
        }
        Ok(faults)
    }

    async fn discard_sessions(&self, lease: &mut Lease) {
        lease.quit().await;
        self.pool.forget_idle();
    }
}
