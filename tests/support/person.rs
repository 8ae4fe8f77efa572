//! A person at a terminal, who signs in and starts relays.

use std::ops::Deref;

use super::idp::Idp;
use super::process::Ran;
use super::shell::{Running, Shell};

pub struct Person(Shell);

pub struct Relay {
    pub url: String,
    pub process: Running,
}

impl Deref for Person {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.0
    }
}

impl Person {
    pub fn new() -> Self {
        Self(Shell::new())
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        Self(self.0.with(name, value))
    }

    pub async fn relay(&self, options: &str) -> Relay {
        let mut process = self.start(&format!("dqctl relay {options}"));
        match process.line().await.strip_prefix("DQ_URL=") {
            Some(url) => Relay { url: url.to_owned(), process },
            None => panic!("the relay did not start: {:?}", process.finish().await),
        }
    }

    /// Starts `dqctl login`, and gives the page that it asks the person to open.
    pub async fn start_login(&self, arguments: &str) -> (Running, String) {
        let mut login = self.start(&format!("dqctl login --no-browser {arguments} 2>&1"));
        let mut said = String::new();
        loop {
            let line = login.line().await;
            assert!(!line.is_empty(), "dqctl named no page: {said}");
            if let Some(page) = line.strip_prefix("  ") {
                return (login, page.to_owned());
            }
            said += &line;
        }
    }

    /// The whole of `dqctl login`. What it says after naming the page is in `stdout`.
    pub async fn log_in(&self, idp: &Idp, name: &str, arguments: &str) -> Ran {
        let (login, page) = self.start_login(arguments).await;
        if let Some(callback) = idp.sign_in(&page, name).await {
            idp.visit(callback).await;
        }
        login.finish().await
    }
}
