//! The process that runs one request on a SQLite file.

mod authorizer;
mod catalog;
mod describe;
mod failure;
mod file;
mod listing;
mod math;
mod output;
mod params;
mod query;
mod rehearsal;

use std::io::{BufRead, stdin};
use std::path::Path;
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, setrlimit};

use self::catalog::Catalog;
pub use self::failure::out_of_temporary_space;
use self::output::Output;
use super::protocol::{Failure, Reply, Request, Task};

/// The limit on each file that SQLite spills a large sort into.
const MAX_TEMPORARY_FILE_BYTES: u64 = 4 << 30;

/// The body of `dq-proxy sqlite-worker`, which runs before any runtime or logging is set up.
pub fn run() -> ExitCode {
    let mut line = String::new();
    let request = stdin().read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
    let (Some(request), Ok(output)) = (request, Output::open()) else { return ExitCode::FAILURE };
    std::thread::spawn(exit_with_the_proxy);
    for (resource, most) in [(Resource::Core, 0), (Resource::Fsize, MAX_TEMPORARY_FILE_BYTES)] {
        // This fails only where a lower limit is in force.
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    let reply = match (answer(&request, &output), &request.task) {
        (Ok(reply), _) => reply,
        (Err(Failure::Source(finding)), Task::Check) => Reply::Findings(vec![finding]),
        (Err(failure), _) => Reply::Failed(failure),
    };
    output.reply(&reply);
    output.flush();
    ExitCode::SUCCESS
}

fn exit_with_the_proxy() {
    let _ = stdin().lock().skip_until(0);
    std::process::exit(1);
}

fn answer(request: &Request, output: &Output) -> Result<Reply, Failure> {
    let database = file::open(Path::new(&request.file))?;
    let catalog = Catalog::read(&database, &request.access)?;
    match &request.task {
        Task::Run(query) => query::run(database, catalog, query, output).map(|()| Reply::Done),
        Task::Explain(query) => query::explain(database, catalog, query).map(Reply::Plan),
        Task::Describe => describe::tables(database, &catalog).map(Reply::Tables),
        Task::Check => describe::findings(database, &catalog, &request.access).map(Reply::Findings),
    }
}
