//! The sources of a relay's token. A relay never uses the manage login.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use dq_api::limits::MAX_TOKEN_BYTES;
use dq_api::{Error, ErrorCode};
use dq_common::oidc::Bearer;
use dq_common::root_cause;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::client::{Address, Token, env_var};
use crate::control::login::{Purpose, SavedLogin};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of the command's output is read. It is enough to detect a token that is too long.
const MAX_OUTPUT_BYTES: u64 = 2 * MAX_TOKEN_BYTES as u64;

pub struct TokenSource {
    source: Arc<Mutex<Source>>,
    /// What a person must do when there is no valid token.
    pub hint: &'static str,
}

enum Source {
    Fixed(Token),
    File(PathBuf),
    Command { script: String, last: Option<Bearer> },
    Login(SavedLogin),
}

impl TokenSource {
    pub fn from_env(proxy: &Address) -> Result<Self, Error> {
        let (source, hint) = if let Some(token) = env_var("DQ_TOKEN") {
            let hint = "a person must sign in again, and restart the relay with a new DQ_TOKEN";
            (Source::Fixed(Token::new(&token)?), hint)
        } else if let Some(path) = env_var("DQ_TOKEN_FILE") {
            let hint = "a person must sign in again, or check the relay's DQ_TOKEN_FILE";
            (Source::File(path.into()), hint)
        } else if let Some(script) = env_var("DQ_TOKEN_COMMAND") {
            let hint = "a person must sign in again, or check the relay's DQ_TOKEN_COMMAND";
            (Source::Command { script, last: None }, hint)
        } else {
            (Source::Login(SavedLogin::at(proxy, Purpose::Query)?), Purpose::Query.sign_in_hint())
        };
        Ok(Self { source: Arc::new(Mutex::new(source)), hint })
    }

    /// Returns the token to send. If the proxy has `refused` one, it tries to get another.
    pub async fn get(&self, refused: Option<Token>) -> Result<Token, Error> {
        let mut source = Arc::clone(&self.source).lock_owned().await;
        // The work runs in its own task, because a client that disconnects must not cancel a
        // refresh.
        let token = tokio::spawn(async move { source.get(refused).await }).await;
        let mut token =
            token.map_err(|_| ErrorCode::Unavailable.because("the relay is stopping"))?;
        if let Err(error) = &mut token {
            error.hint.get_or_insert_with(|| self.hint.to_owned());
        }
        token
    }

    /// Waits until a refresh that is in progress has been saved.
    pub async fn wait_for_refresh(&self) {
        drop(self.source.lock().await);
    }
}

impl Source {
    async fn get(&mut self, refused: Option<Token>) -> Result<Token, Error> {
        let is_refused = |bearer: &Bearer| {
            Token::new(bearer.secret()).is_ok_and(|token| Some(&token) == refused.as_ref())
        };
        let bearer = match self {
            Self::Fixed(token) => return Ok(token.clone()),
            Self::File(path) => return Token::from_file(path),
            Self::Login(saved) if refused.is_some() => saved.refresh_if(is_refused).await?,
            Self::Login(saved) => saved.bearer().await?,
            Self::Command { script, last } => {
                let bearer = match last.take().filter(|last| !is_refused(last)) {
                    Some(good) if !good.is_due() => good,
                    Some(mut due) if !due.is_expired() => run(script).await.unwrap_or_else(|_| {
                        due.postpone_renewal();
                        due
                    }),
                    _ => run(script).await?,
                };
                last.insert(bearer).clone()
            }
        };
        Token::new(bearer.secret())
    }
}

/// Runs `DQ_TOKEN_COMMAND`. Its errors reach the sandbox, so they quote neither the command nor its
/// output.
async fn run(script: &str) -> Result<Bearer, Error> {
    let failed = |why: &str| ErrorCode::Unauthenticated.because(format!("DQ_TOKEN_COMMAND {why}"));
    let work = async {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = shell.kill_on_drop(true).spawn()?;
        let mut output = String::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_OUTPUT_BYTES).read_to_string(&mut output).await?;
        }
        std::io::Result::Ok((child.wait().await?, output))
    };
    let (status, output) = tokio::time::timeout(COMMAND_TIMEOUT, work)
        .await
        .map_err(|_| failed(&format!("took more than {} seconds", COMMAND_TIMEOUT.as_secs())))?
        .map_err(|error| failed(&format!("failed: {}", root_cause(&error))))?;
    if !status.success() {
        return Err(failed(&format!("failed ({status})")));
    }
    Token::new(&output).map_err(|error| failed(&format!("gave no token: {}", error.message)))?;
    Ok(Bearer::new(output.trim(), None))
}
