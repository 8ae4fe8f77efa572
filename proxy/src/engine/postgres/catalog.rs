//! What dq remembers of a source between queries: its functions, and the names of its types.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use dq_api::query::Column;
use dq_api::{Error, TableName};
use postgres_protocol::Oid;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::{Connection, Field};
use super::failure::{Failure, unavailable};
use super::pool::Pool;
use super::request::Request;
use crate::guard::postgres::{Function, Functions, Reading};

const FUNCTIONS_MAX_AGE: Duration = Duration::from_secs(5);
const TYPES_MAX_AGE: Duration = Duration::from_mins(1);
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// A procedure is left out, since no query can call one.
const FUNCTIONS: &str = "SELECT n.nspname, p.proname,
        p.provolatile = 'v' AND 'pg_catalog.internal'::pg_catalog.regtype::pg_catalog.oid <> ALL (p.proargtypes),
        n.nspname = 'pg_catalog' OR l.lanname IN ('c', 'internal'),
        p.pronargs = p.pronargdefaults,
        p.pronargs >= 1 AND p.pronargs - p.pronargdefaults <= 1
    FROM pg_catalog.pg_proc p
    JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
    JOIN pg_catalog.pg_language l ON l.oid = p.prolang
    WHERE p.prokind <> 'p'";
const TYPES: &str = "SELECT oid, pg_catalog.format_type(oid, NULL) FROM pg_catalog.pg_type";

type TypeNames = HashMap<Oid, String>;

pub struct Catalog {
    vouched: Vec<TableName>,
    functions: Snapshot<Functions>,
    types: Snapshot<TypeNames>,
}

impl Catalog {
    pub fn new(allow_functions: &[String]) -> Self {
        let vouched = allow_functions.iter().map(|name| name.as_str().into()).collect();
        Self { vouched, functions: Snapshot::default(), types: Snapshot::default() }
    }

    /// Recent enough to judge `reading` by.
    pub async fn functions(
        &self,
        pool: &Arc<Pool>,
        reading: &Reading,
    ) -> Result<Arc<Functions>, Error> {
        let recent = self.functions.younger_than(FUNCTIONS_MAX_AGE);
        if let Some(functions) = recent.filter(|functions| !reading.calls_beyond(functions)) {
            return Ok(functions);
        }
        let give_up = Instant::now() + READ_TIMEOUT;
        let read = self.functions.renew(async {
            let mut functions = Functions::default();
            let mut lease = pool.lease(give_up).await?;
            let read = lease.for_each_row(Request::fixed(FUNCTIONS, READ_TIMEOUT), |row| {
                let mut cells = row.cells().map(Option::unwrap_or_default);
                let mut next = || cells.next().unwrap_or_default();
                let function = Function {
                    schema: next(),
                    name: next(),
                    volatile: next() != "f",
                    built_in: next() == "t",
                    callable_bare: next() != "f",
                    callable_with_one: next() != "f",
                };
                functions.add(&function, &self.vouched);
            });
            read.await.map_err(|cause| {
                tracing::warn!(%cause, "cannot read a source's list of functions");
                pool.forget_idle();
                unavailable("dq cannot read the database's list of functions")
            })?;
            Ok(functions)
        });
        let read = timeout_at(give_up, Box::pin(read)).await;
        read.unwrap_or_else(|_| Err(unavailable("the database does not answer")))
    }

    /// To be called before a query, while its connection is still free.
    pub async fn prepare_types(&self, connection: &mut Connection) -> Result<(), Failure> {
        if self.types.younger_than(TYPES_MAX_AGE).is_none() {
            self.types.renew(read_types(connection)).await?;
        }
        Ok(())
    }

    pub async fn columns(&self, pool: &Pool, fields: Vec<Field>) -> Vec<Column> {
        let mut names = self.types.younger_than(Duration::MAX).unwrap_or_default();
        if fields.iter().any(|field| !names.contains_key(&field.type_id)) {
            // A new type. The query's connection is busy, and waiting for the pool could deadlock.
            let mut spare = None;
            let read = self.types.renew(async {
                let connection = spare.insert(pool.connector.connect().await.map_err(drop)?);
                read_types(connection).await.map_err(drop)
            });
            if let Ok(Ok(fresh)) = timeout(READ_TIMEOUT, Box::pin(read)).await {
                names = fresh;
            }
            if let Some(connection) = spare {
                connection.close().await;
            }
        }
        let name_of = |id| names.get(&id).map_or("unknown", String::as_str).to_owned();
        let column = |field: Field| Column { name: field.name, type_name: name_of(field.type_id) };
        fields.into_iter().map(column).collect()
    }
}

async fn read_types(connection: &mut Connection) -> Result<TypeNames, Failure> {
    let mut names = TypeNames::new();
    let read = connection.for_each_row(Request::fixed(TYPES, READ_TIMEOUT), |row| {
        let mut cells = row.cells().flatten();
        let id = cells.next().and_then(|id| id.parse::<Oid>().ok());
        names.extend(id.zip(cells.next().map(String::from)));
    });
    read.await.map(|()| names)
}

#[derive(Default)]
struct Snapshot<T> {
    /// With the time at which its reading began.
    latest: RwLock<Option<(Instant, Arc<T>)>>,
    turn: Mutex<()>,
}

impl<T> Snapshot<T> {
    fn younger_than(&self, age: Duration) -> Option<Arc<T>> {
        self.get_if(|taken| taken.elapsed() < age)
    }

    fn get_if(&self, fits: impl FnOnce(Instant) -> bool) -> Option<Arc<T>> {
        let latest = self.latest.read().unwrap_or_else(PoisonError::into_inner);
        latest.as_ref().filter(|(taken, _)| fits(*taken)).map(|(_, value)| value.clone())
    }

    /// A snapshot that is no older than this call. All who wait meanwhile share the next one.
    async fn renew<E>(&self, read: impl Future<Output = Result<T, E>>) -> Result<Arc<T>, E> {
        let asked = Instant::now();
        let _turn = self.turn.lock().await;
        if let Some(shared) = self.get_if(|taken| taken > asked) {
            return Ok(shared);
        }
        let (taken, value) = (Instant::now(), Arc::new(read.await?));
        *self.latest.write().unwrap_or_else(PoisonError::into_inner) = Some((taken, value.clone()));
        Ok(value)
    }
}
