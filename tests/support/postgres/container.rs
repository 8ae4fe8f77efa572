//! A server in Docker, for a machine that has no PostgreSQL of its own.

use std::thread;

use testcontainers::runners::AsyncRunner;
use testcontainers::{ImageExt, TestcontainersError};
use testcontainers_modules::postgres::Postgres;

use super::{Server, Watchdog, block_on};

const IMAGE_TAG: &str = "17-alpine";

pub fn start() -> Result<(Server, Watchdog), String> {
    // The calling thread belongs to a test's runtime, and cannot start another.
    let started = thread::spawn(|| block_on(run()).map_err(|error| error.to_string()));
    started.join().map_err(|_| "testcontainers failed")?
}

async fn run() -> Result<(Server, Watchdog), TestcontainersError> {
    let settings = ["-c", "fsync=off", "-c", "max_connections=400"];
    let container = Postgres::default().with_tag(IMAGE_TAG).with_cmd(settings).start().await?;
    let watchdog = Watchdog::on_exit(r#"docker rm -fv "$1""#, &[container.id().as_ref()]);
    let server = Server {
        host: container.get_host().await?.to_string(),
        port: container.get_host_port_ipv4(5432).await?,
        admin_user: "postgres".into(),
        admin_password: "postgres".into(),
    };
    // Dropping it would remove the container. The watchdog does that.
    std::mem::forget(container);
    Ok((server, watchdog))
}
