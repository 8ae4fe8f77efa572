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
use super::failure::Failure;
use super::pool::Pool;
use super::request::Request;
use crate::engines::Row;
use crate::engines::net::{silent, unavailable};
use crate::engines::pool::{Connect, Session};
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
            let note = |row: &Row| {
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
            };
            let mut lease = pool.send(Request::fixed(FUNCTIONS, give_up), give_up).await?;
            lease.for_each_row(note).await.map(|()| functions)
        });
        finish(give_up, read).await
    }

    /// To be called before a query takes its connection.
    pub async fn prepare_types(&self, pool: &Arc<Pool>, give_up: Instant) -> Result<(), Error> {
        if self.types.younger_than(TYPES_MAX_AGE).is_some() {
            return Ok(());
        }
        let give_up = give_up.min(Instant::now() + READ_TIMEOUT);
        let read = self.types.renew(async {
            read_types(&mut *pool.send(Request::fixed(TYPES, give_up), give_up).await?).await
        });
        finish(give_up, read).await.map(drop)
    }

    pub async fn columns(&self, pool: &Pool, fields: Vec<Field>) -> Vec<Column> {
        let mut names = self.types.younger_than(Duration::MAX).unwrap_or_default();
        if fields.iter().any(|field| !names.contains_key(&field.type_id)) {
            // A new type. The query's connection is busy, and waiting for the pool could deadlock.
            let mut spare = None;
            let read = self.types.renew(async {
                let connection = spare.insert(pool.connector.connect().await?);
                connection.send(Request::fixed(TYPES, Instant::now() + READ_TIMEOUT)).await?;
                read_types(connection).await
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

/// Boxed, so that the queries that need no reading do not carry room for one.
async fn finish<T>(
    give_up: Instant,
    read: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Error> {
    timeout_at(give_up, Box::pin(read)).await.map_err(|_| silent())?.map_err(|cause| match cause {
        Failure::Told(error) => *error,
        cause => {
            tracing::warn!(%cause, "cannot read a source's catalog");
            unavailable("dq cannot read the database's catalog")
        }
    })
}

async fn read_types(connection: &mut Connection) -> Result<TypeNames, Failure> {
    let mut names = TypeNames::new();
    let read = connection.for_each_row(|row| {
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
