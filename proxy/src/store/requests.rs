//! Requests for a role.

use dq_api::access_request::{AccessRequest, Decision, Person, RequestState};
use dq_api::audit::Hash;
use dq_api::mapping::SimulatedLogin;
use dq_api::{RequestId, RoleName, SourceName};
use jiff::Timestamp;
use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::statement::{Statement, Value};
use super::{StoreConnection, Transaction};

/// A request is deleted this long after its time to be decided has ended. The log keeps its events.
const KEPT_SECONDS: i64 = 30 * 24 * 60 * 60;
const COPY_PAGE: usize = 100;

#[derive(Debug, Clone)]
pub struct StoredRequest {
    pub request: AccessRequest,
    /// What the requester's token said, so that later blocks can be matched against it.
    pub login: SimulatedLogin,
    /// The role's configuration when the request was made.
    pub role_sha256: Hash,
    /// `None` while it is open, and if it lapsed.
    pub closed: Option<(RequestState, Decision)>,
}

/// Which requests to read. Each field that is set narrows them.
#[derive(Default)]
pub struct RequestFilter<'a> {
    pub id: Option<RequestId>,
    pub requester: Option<&'a Person>,
    pub roles: Option<Vec<(&'a SourceName, &'a RoleName)>>,
    pub only_open: bool,
    pub before: Option<RequestId>,
}

/// The most requests that one caller may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RequestLimits {
    pub open: u32,
    /// Counts closed requests too, until the time at which they would have lapsed.
    pub recent: u32,
}

impl StoredRequest {
    pub fn state(&self, now: Timestamp) -> RequestState {
        match self.closed {
            Some((state, _)) => state,
            None if self.request.lapses_at <= now => RequestState::Lapsed,
            None => RequestState::Open,
        }
    }

    fn from_row(row: &AnyRow) -> anyhow::Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        let closed = match row.try_get::<Option<String>, _>("decision")? {
            Some(decision) => Some((
                serde_json::from_value(text("state")?.into())?,
                serde_json::from_str(&decision)?,
            )),
            None => None,
        };
        Ok(Self {
            request: serde_json::from_str(&text("request")?)?,
            login: serde_json::from_str(&text("login")?)?,
            role_sha256: serde_json::from_value(text("role_sha256")?.into())?,
            closed,
        })
    }
}

/// Names are hashed, because PostgreSQL can store no NUL and can index no long text.
fn key(names: &serde_json::Value) -> Value {
    Value::text(Hash::of(&[names.to_string().as_bytes()]))
}

fn requester_key(person: &Person) -> Value {
    key(&json!([person.issuer, person.subject]))
}

impl StoreConnection {
    /// Up to `limit` of the requests that meet `filter`, newest first.
    pub async fn requests(
        &mut self,
        filter: &RequestFilter<'_>,
        limit: usize,
    ) -> anyhow::Result<Vec<StoredRequest>> {
        let now = Timestamp::now().as_second();
        let mut read = Statement::new("SELECT state, request, login, role_sha256, decision");
        read.push(" FROM dq_requests WHERE lapses_at > ");
        if filter.only_open {
            read.bind(now).push(" AND state = 'open'");
        } else {
            read.bind(now - KEPT_SECONDS);
        }
        if let Some(id) = filter.id {
            read.push(" AND id = ").bind(Value::text(id));
        }
        if let Some(id) = filter.before {
            read.push(" AND id < ").bind(Value::text(id));
        }
        if let Some(person) = filter.requester {
            read.push(" AND requester = ").bind(requester_key(person));
        }
        if let Some(roles) = &filter.roles {
            read.push(" AND role IN (NULL");
            for role in roles {
                read.push(", ").bind(key(&json!(role)));
            }
            read.push(")");
        }
        read.push(" ORDER BY id DESC LIMIT ").bind(i64::try_from(limit)?);
        self.fetch(read).await?.iter().map(StoredRequest::from_row).collect()
    }
}

impl Transaction {
    pub(super) async fn is_request_open(&mut self, id: RequestId) -> anyhow::Result<bool> {
        let filter = RequestFilter { id: Some(id), only_open: true, ..RequestFilter::default() };
        Ok(!self.connection.requests(&filter, 1).await?.is_empty())
    }

    pub(super) async fn has_room_for_request(
        &mut self,
        requester: &Person,
        limits: RequestLimits,
    ) -> anyhow::Result<bool> {
        let mut count =
            Statement::new("SELECT count(CASE WHEN state = 'open' THEN 1 END), count(*)");
        count.push(" FROM dq_requests WHERE requester = ").bind(requester_key(requester));
        count.push(" AND lapses_at > ").bind(Timestamp::now().as_second());
        let Some(row) = self.connection.fetch(count).await?.pop() else { return Ok(false) };
        let (open, recent): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
        Ok(open < limits.open.into() && recent < limits.recent.into())
    }

    /// Also deletes the requests that are no longer kept.
    pub(super) async fn add_request(&mut self, new: &StoredRequest) -> anyhow::Result<()> {
        let mut delete = Statement::new("DELETE FROM dq_requests WHERE lapses_at <= ");
        delete.bind(Timestamp::now().as_second() - KEPT_SECONDS);
        self.connection.fetch(delete).await?;

        let StoredRequest { request, login, role_sha256, closed } = new;
        let row = [
            Value::text(request.id),
            requester_key(&request.requester),
            key(&json!([request.source, request.role])),
            Value::from(request.lapses_at.as_second()),
            Value::text(closed.as_ref().map_or(RequestState::Open, |it| it.0).as_str()),
            Value::text(serde_json::to_string(request)?),
            Value::text(serde_json::to_string(login)?),
            Value::text(role_sha256),
            Value::Text(closed.as_ref().map(|it| serde_json::to_string(&it.1)).transpose()?),
        ];
        let insert = "INSERT INTO dq_requests \
            (id, requester, role, lapses_at, state, request, login, role_sha256, decision)";
        self.connection.insert(insert, row).await
    }

    pub(super) async fn close_request(
        &mut self,
        id: RequestId,
        state: RequestState,
        decision: &Decision,
    ) -> anyhow::Result<()> {
        let mut update = Statement::new("UPDATE dq_requests SET state = ");
        update.bind(Value::text(state.as_str()));
        update.push(", decision = ").bind(Value::text(serde_json::to_string(decision)?));
        update.push(" WHERE id = ").bind(Value::text(id));
        self.connection.fetch(update).await.map(drop)
    }

    pub async fn copy_requests_to(&mut self, target: &mut Self) -> anyhow::Result<()> {
        let mut filter = RequestFilter::default();
        loop {
            let page = self.connection.requests(&filter, COPY_PAGE).await?;
            let Some(last) = page.last() else { return Ok(()) };
            filter.before = Some(last.request.id);
            for stored in &page {
                target.add_request(stored).await?;
            }
        }
    }
}
