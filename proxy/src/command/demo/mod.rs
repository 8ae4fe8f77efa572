//! `dq-proxy demo`: a real proxy on loopback, set up from nothing.

mod commands;
mod files;
mod tour;

use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Context;
use futures_util::stream;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::files::{ADMIN, DemoFiles};
use super::{logging, serve};
use crate::config::{self, DEFAULT_PORT};
use crate::service::Service;
use crate::telemetry::Telemetry;
use crate::web::{DemoLink, Server};

#[derive(clap::Args)]
pub struct Arguments {
    /// Keep the demo's files here, and not in a temporary folder
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Serve this database, as the URL's user, and not the sample shop
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// Exit after the tour
    #[arg(long)]
    once: bool,
}

pub async fn run(arguments: &Arguments) -> anyhow::Result<()> {
    logging::Arguments::warnings_only().start(&Telemetry::default())?;
    let interrupted = serve::stop_signal()?;
    let (files, config) =
        DemoFiles::create(arguments.dir.as_deref(), arguments.source.as_deref()).await?;
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, DEFAULT_PORT)).await {
        Ok(listener) => listener,
        Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .context("cannot listen on loopback")?,
    };
    let url = format!("http://{}", listener.local_addr()?);
    let demo_link = DemoLink::new(config::read_text(&files.token_file(ADMIN))?.trim().into())?;
    let console = demo_link.url(&url);
    let server = Server::new(listener, Service::open(config).await?, Some(demo_link)).await?;

    let stop = CancellationToken::new();
    let show = async {
        let example = tour::run(&files, &url, &mut io::stdout()).await?;
        if !arguments.once {
            commands::print(&files, &url, &console, &example, &mut io::stdout())?;
            std::future::pending::<()>().await;
        }
        anyhow::Ok(())
    };
    let until_done = async {
        let _stops_the_server = stop.drop_guard_ref();
        tokio::select! {
            shown = show => shown,
            () = interrupted => Ok(()),
        }
    };
    let (served, shown) = tokio::join!(server.run(stream::empty(), stop.cancelled()), until_done);
    shown.and(served)
}
