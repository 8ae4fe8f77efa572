//! The worker process, which runs one request on a SQLite file.

mod authorizer;
mod compiler;
mod definitions;
mod describe;
mod empty_copy;
mod errors;
mod fence;
mod file;
mod findings;
mod masks;
mod math;
mod names;
mod output;
mod params;
mod query;
mod regexp;
mod schema;
mod schema_table;
mod temporary_files;
mod values;

use std::io::{BufRead, stdin};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, setrlimit};

pub use self::errors::out_of_temporary_space;
pub use self::masks::PSEUDONYM_FUNCTION;
pub use self::names::quoted;
use self::output::FrameWriter;
use self::schema::RoleSchema;
pub use self::temporary_files::FOLDER_VARIABLES;
use super::process::worker_failed;
use super::protocol::{RoleAccess, Task, WorkerError, WorkerReply, WorkerRequest};
use crate::engines::masks::not_in_force;

/// The body of `dq-proxy sqlite-worker`, which runs before any runtime or logging is set up.
pub fn run() -> ExitCode {
    let mut line = String::new();
    let request = stdin().read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
    let (Some(request), Ok(output)) = (request, FrameWriter::open()) else {
        return ExitCode::FAILURE;
    };
    std::thread::spawn(exit_with_the_proxy);
    // Lowering a limit cannot fail.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    let reply = match (answer(&request, &output), &request.task) {
        (Ok(reply), _) => reply,
        (Err(WorkerError::ForOperator(finding)), Task::Check) => {
            WorkerReply::Findings(vec![finding])
        }
        (Err(failure), _) => WorkerReply::Failed(failure),
    };
    output.finish(&reply)
}

fn exit_with_the_proxy() {
    let _ = stdin().lock().skip_until(0);
    std::process::exit(1);
}

fn answer(request: &WorkerRequest, output: &FrameWriter) -> Result<WorkerReply, WorkerError> {
    let database = file::open(Path::new(&request.file))?;
    temporary_files::limit(output.clone()).map_err(|_| worker_failed())?;
    if let Some(key) = &request.key {
        masks::add_function(&database, key)?;
    }
    let everything = RoleAccess { tables: vec!["*".into()], ..RoleAccess::default() };
    let access = if let Task::Reveal(_) = request.task { &everything } else { &request.access };
    let mut schema = RoleSchema::read(&database, access)?;
    let mut inspection = masks::apply(&database, &mut schema, &access.masks);
    let schema = &Arc::new(schema);
    match &request.task {
        Task::InspectMasks => {
            inspection.findings.extend(masks::foreign_key_faults(&database, schema));
            inspection.findings.extend(fence::open_sources(&database, schema));
            Ok(WorkerReply::Inspection(inspection))
        }
        Task::Check => findings::all(database, schema, access).map(WorkerReply::Findings),
        _ if inspection.faults().next().is_some() => Err(not_in_force().into()),
        Task::Run(query) | Task::Reveal(query) => {
            query::run(database, schema, query, output).map(|()| WorkerReply::Done)
        }
        Task::Explain(query) => query::explain(database, schema, query).map(WorkerReply::Plan),
        Task::ListNames => {
            const NAMES_PER_REPLY: usize = 1_000;
            let names: Vec<_> = schema.listed().map(|relation| relation.name.clone()).collect();
            for some in names.chunks(NAMES_PER_REPLY) {
                output.reply(&WorkerReply::Names(some.into()))?;
            }
            Ok(WorkerReply::Done)
        }
        Task::Describe { names } => {
            for table in describe::tables(database, schema, names.as_deref())? {
                output.reply(&WorkerReply::Table(table.into()))?;
            }
            Ok(WorkerReply::Done)
        }
        Task::Define(names) => {
            let define = |name| definitions::read(&database, schema, name);
            Ok(WorkerReply::Definitions(names.iter().map(define).collect()))
        }
    }
}
