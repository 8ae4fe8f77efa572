//! The worker process, which runs one request on a SQLite file.

mod authorizer;
mod describe;
mod empty_copy;
mod errors;
mod file;
mod math;
mod output;
mod params;
mod query;
mod schema;
mod schema_table;

use std::io::{BufRead, stdin};
use std::path::Path;
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, setrlimit};

pub use self::errors::out_of_temporary_space;
use self::output::FrameWriter;
use self::schema::RoleSchema;
use super::protocol::{Task, WorkerError, WorkerReply, WorkerRequest};

/// The limit on each file that SQLite spills a large sort into.
const MAX_TEMPORARY_FILE_BYTES: u64 = 4 << 30;

/// The body of `dq-proxy sqlite-worker`, which runs before any runtime or logging is set up.
pub fn run() -> ExitCode {
    let mut line = String::new();
    let request = stdin().read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
    let (Some(request), Ok(output)) = (request, FrameWriter::open()) else {
        return ExitCode::FAILURE;
    };
    std::thread::spawn(exit_with_the_proxy);
    for (resource, max) in [(Resource::Core, 0), (Resource::Fsize, MAX_TEMPORARY_FILE_BYTES)] {
        // The call fails only if a lower limit is already in force.
        let _ = setrlimit(resource, Rlimit { current: Some(max), maximum: Some(max) });
    }
    let reply = match (answer(&request, &output), &request.task) {
        (Ok(reply), _) => reply,
        (Err(WorkerError::ForOperator(finding)), Task::Check) => {
            WorkerReply::Findings(vec![finding])
        }
        (Err(failure), _) => WorkerReply::Failed(failure),
    };
    output.reply(&reply);
    output.flush();
    ExitCode::SUCCESS
}

fn exit_with_the_proxy() {
    let _ = stdin().lock().skip_until(0);
    std::process::exit(1);
}

fn answer(request: &WorkerRequest, output: &FrameWriter) -> Result<WorkerReply, WorkerError> {
    let database = file::open(Path::new(&request.file))?;
    let schema = RoleSchema::read(&database, &request.access)?;
    match &request.task {
        Task::Run(query) => query::run(database, schema, query, output).map(|()| WorkerReply::Done),
        Task::Explain(query) => query::explain(database, schema, query).map(WorkerReply::Plan),
        Task::Describe => describe::tables(database, &schema).map(WorkerReply::Tables),
        Task::Check => {
            describe::findings(database, &schema, &request.access).map(WorkerReply::Findings)
        }
    }
}
