//! Sends the person's browser to the provider, and waits on loopback for it to come back.

use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use dq_api::{Error, ErrorCode};
use dq_common::oidc::{Callback, IssuedTokens, ProviderClient, Registration};
use dq_common::root_cause;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use url::Url;

use super::sign_in::prompt;
use crate::client::env_var;

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How long the local server may take to deliver its final page to the browser.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);
const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

/// A reply to the browser. It is fixed plain text, so it never echoes the request.
type Page = (StatusCode, &'static str);
type CallbackRequest = (Callback, oneshot::Sender<Page>);

const DONE: Page = (StatusCode::OK, "Done. You can close this page and return to dqctl.\n");
const FAILED: Page = (StatusCode::BAD_REQUEST, "The sign-in failed. dqctl shows why.\n");
const WRONG_STATE: Page = (StatusCode::BAD_REQUEST, "dqctl is waiting for another sign-in.\n");

pub async fn sign_in(
    http: &ProviderClient,
    registration: &Registration,
    open: bool,
) -> Result<IssuedTokens, Error> {
    let (listener, redirect) = listen(registration.client.redirect_port.unwrap_or(0)).await?;
    let (page, pending) = registration.start_sign_in(redirect)?;
    let (sender, mut requests) = mpsc::channel::<CallbackRequest>(1);
    let (stop, stopped) = oneshot::channel::<()>();
    let routes = Router::new().route("/callback", get(callback)).with_state(sender);
    let server = axum::serve(listener, routes).with_graceful_shutdown(async {
        let _ = stopped.await;
    });
    let server = tokio::spawn(server.into_future());

    prompt("Open this page in a browser on this machine, or start again with --device:");
    prompt(&format!("  {page}"));
    if open {
        open_in_browser(&page);
    }
    let answer = async {
        while let Some((callback, reply)) = requests.recv().await {
            if pending.matches_state(&callback) {
                return Some((callback, reply));
            }
            let _ = reply.send(WRONG_STATE);
        }
        None
    };
    let (callback, reply) =
        timeout(SIGN_IN_TIMEOUT, answer).await.ok().flatten().ok_or_else(|| {
            ErrorCode::Unauthenticated.because("the browser did not come back from the provider")
        })?;
    let tokens = registration.finish_sign_in(http, pending, callback).await;
    let _ = reply.send(if tokens.is_ok() { DONE } else { FAILED });
    drop((stop, requests));
    let _ = timeout(SHUTDOWN_TIMEOUT, server).await;
    tokens
}

async fn listen(port: u16) -> Result<(TcpListener, Url), Error> {
    let bind = async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let redirect = format!("http://{}/callback", listener.local_addr()?);
        Ok((listener, redirect.parse().map_err(std::io::Error::other)?))
    };
    bind.await.map_err(|error: std::io::Error| {
        ErrorCode::Unavailable
            .because(format!("cannot wait for the browser on port {port}: {}", root_cause(&error)))
            .with_hint("free that port, or sign in with --device")
    })
}

async fn callback(
    State(sender): State<mpsc::Sender<CallbackRequest>>,
    Query(callback): Query<Callback>,
) -> Page {
    let (reply, page) = oneshot::channel();
    let _ = sender.send((callback, reply)).await;
    page.await.unwrap_or(WRONG_STATE)
}

/// Opens `page` in a browser. A failure is ignored, since the page's address has been printed.
fn open_in_browser(page: &Url) {
    let program = env_var("BROWSER").unwrap_or_else(|| OPENER.to_owned());
    let mut opener = Command::new(program);
    opener.arg(page.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let _ = opener.spawn();
}
