//! A real OpenID provider (tests/oidc/idp.mjs), and a person who clicks through its pages.
//!
//! Its people are `alice` and `bob` (analysts), `ada` and `abe` (dq-admins), `audrey` (dq-auditors),
//! `hal` (hr-leads) and `nobody`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};
use tokio::task::spawn_blocking;
use url::Url;

const MAX_PAGES: usize = 20;

/// The provider's folder, once its packages are there.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oidc");
    // Some test runners give each test a process of its own.
    let lock = std::fs::File::open(folder.join("package.json")).unwrap();
    lock.lock().unwrap();
    // npm writes this file last.
    if !folder.join("node_modules/.package-lock.json").exists() {
        let mut npm = Command::new("npm");
        npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]).current_dir(&folder);
        let output = npm.output().expect("npm is installed");
        assert!(output.status.success(), "npm ci: {}", String::from_utf8_lossy(&output.stderr));
    }
    folder
});

pub struct Idp {
    pub issuer: String,
    /// `None` for the shared one.
    process: Option<Node>,
    http: reqwest::Client,
}

/// It exits when its standard input closes, even if the tests are killed.
struct Node(Child);

impl Node {
    /// The process and its issuer.
    fn start(env: Vec<(String, String)>) -> (Self, String) {
        let mut node = Command::new("node");
        node.arg(INSTALLED.join("idp.mjs")).envs(env);
        node.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut node = Self(node.spawn().expect("Node.js is installed"));
        let mut lines = BufReader::new(node.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let issuer = lines.find_map(|line| Some(line.strip_prefix("ready ")?.to_owned()));
        // It prints notices as it goes, and would die of a closed pipe.
        std::thread::spawn(move || lines.count());
        (node, issuer.expect("`node tests/oidc/idp.mjs` starts"))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Idp {
    /// One for the whole run, since Node.js is slow to start. It cannot be stopped.
    pub async fn shared() -> Self {
        static SHARED: LazyLock<(Node, String)> = LazyLock::new(|| Node::start(Vec::new()));
        Self::at(spawn_blocking(|| SHARED.1.clone()).await.unwrap(), None)
    }

    pub async fn start() -> Self {
        Self::with_env(&[]).await
    }

    /// `IDP_OPAQUE` makes its access tokens opaque, and `IDP_TOKEN_TTL` sets their life in seconds.
    pub async fn with_env(env: &[(&str, &str)]) -> Self {
        let env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let (node, issuer) = spawn_blocking(|| Node::start(env)).await.unwrap();
        Self::at(issuer, Some(node))
    }

    fn at(issuer: String, process: Option<Node>) -> Self {
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        Self { issuer, process, http: http.no_proxy().tls_certs_only([]).build().unwrap() }
    }

    /// The block of the proxy's configuration that trusts this provider.
    pub fn issuer_block(&self, name: &str) -> String {
        format!(
            r#"
            [[issuers]]
            name = "{name}"
            issuer = "{}"
            audiences = ["dq"]
            manage_audiences = ["dq-manage"]
            login = {{ client_id = "dq-cli" }}
            manage_login = {{ client_id = "dq-manage" }}
            "#,
            self.issuer
        )
    }

    /// Signs in as `person` from `page` on. Gives the URL that the provider then sends the browser
    /// to, or `None` where it sends it nowhere, as in the device flow.
    pub async fn sign_in(&self, page: &str, person: &str) -> Option<Url> {
        let mut url: Url = page.parse().unwrap();
        let mut form: Option<Vec<(String, String)>> = None;
        let mut cookies = BTreeMap::new();
        for _ in 0..MAX_PAGES {
            if url.origin().ascii_serialization() != self.issuer {
                return Some(url);
            }
            let request = match form.take() {
                Some(form) => self.http.post(url.clone()).form(&form),
                None => self.http.get(url.clone()),
            };
            let jar: Vec<_> =
                cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let reply = request.header(COOKIE, jar.join("; ")).send().await.unwrap();
            for cookie in reply.headers().get_all(SET_COOKIE) {
                let pair = cookie.to_str().unwrap().split(';').next().unwrap();
                let (name, value) = pair.split_once('=').unwrap();
                cookies.insert(name.to_owned(), value.to_owned());
            }
            if let Some(next) = reply.headers().get(LOCATION) {
                url = url.join(next.to_str().unwrap()).unwrap();
                continue;
            }
            let html = reply.text().await.unwrap();
            if html.contains("Sign-in Success") {
                return None;
            }
            let action = tags(&html, "<form").find_map(|tag| attribute(tag, "action"));
            url =
                url.join(&action.unwrap_or_else(|| panic!("a page with no form: {html}"))).unwrap();
            let filled = tags(&html, "<input").filter_map(|tag| {
                let name = attribute(tag, "name")?;
                let typed =
                    matches!(name.as_str(), "login" | "password").then(|| person.to_owned());
                Some((name, typed.or_else(|| attribute(tag, "value"))?))
            });
            form = Some(filled.collect());
        }
        panic!("the provider's pages do not end");
    }

    /// The text of a page, as the person's browser would get it.
    pub async fn visit(&self, page: impl reqwest::IntoUrl) -> String {
        self.http.get(page).send().await.unwrap().text().await.unwrap()
    }

    /// How many refreshes it has been asked for.
    pub async fn refreshes(&self) -> usize {
        self.visit(format!("{}/test/refreshes", self.issuer)).await.parse().unwrap()
    }

    pub async fn stop(self) {
        let node = self.process.expect("the provider is this test's own");
        spawn_blocking(|| drop(node)).await.unwrap();
    }
}

fn tags<'a>(html: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    html.split(start).skip(1).filter_map(|rest| rest.split('>').next())
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, rest) = tag.split_once(&format!(" {name}=\""))?;
    rest.split('"').next().map(str::to_owned)
}
