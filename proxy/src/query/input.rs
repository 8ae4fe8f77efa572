//! What a caller asked for. One value serves the guard, the log and the engine, so that they all
//! see the same SQL.

use dq_api::QueryId;
use dq_api::audit::{Actor, QueryKind};
use dq_api::query::{Param, QueryRequest};
use dq_api::schema::SchemaRequest;

#[derive(Debug)]
pub struct QueryInput {
    pub query_id: QueryId,
    pub requester: Requester,
    pub work: Work,
    pub request: QueryRequest,
}

/// The caller, as the log and row security policies see them.
#[derive(Debug)]
pub struct Requester {
    pub actor: Actor,
    pub groups: Vec<String>,
}

impl Requester {
    /// For a statement that no caller has asked for.
    pub fn operator() -> Self {
        let actor = Actor {
            issuer: "dq".into(),
            subject: "dq-proxy".into(),
            email: None,
            email_verified: false,
            client_id: None,
            client_ip: None,
            claims: Default::default(),
        };
        Self { actor, groups: Vec::new() }
    }
}

#[derive(Debug)]
pub enum Work {
    Query,
    Export,
    /// A query whose rows are summarized.
    Values,
    Explain,
    Schema(SchemaRequest),
}

impl QueryInput {
    pub fn new(requester: Requester, work: Work, request: QueryRequest) -> Self {
        Self { query_id: QueryId::generate(), requester, work, request }
    }

    /// A request for the schema has no SQL. The log shows its tables and search words as parameters.
    pub fn schema(requester: Requester, schema: SchemaRequest) -> Self {
        let request = QueryRequest {
            params: schema.tables.iter().chain(&schema.search).cloned().map(Param::from).collect(),
            source: schema.source.clone(),
            role: schema.role.clone(),
            session: schema.session.clone(),
            ..QueryRequest::default()
        };
        Self::new(requester, Work::Schema(schema), request)
    }

    pub fn kind(&self) -> QueryKind {
        match self.work {
            Work::Query | Work::Values => QueryKind::Query,
            Work::Export => QueryKind::Export,
            Work::Explain => QueryKind::Explain,
            Work::Schema(_) => QueryKind::Schema,
        }
    }
}

/// Roughly how many bytes a query with this SQL and these values adds to the log.
pub fn logged_size<'a>(sql: &str, values: impl Iterator<Item = Option<&'a str>>) -> usize {
    sql.len() + values.map(value_size).sum::<usize>()
}

pub fn value_size(value: Option<&str>) -> usize {
    value.map_or(0, str::len) + "null,".len()
}

/// The numbers, counted from 1, of the parameters that are lists.
pub fn list_numbers(params: &[Param]) -> impl Iterator<Item = usize> {
    (1..).zip(params).filter(|(_, param)| param.as_list().is_some()).map(|(number, _)| number)
}
