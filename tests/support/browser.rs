//! A headless Chromium with a profile of its own, driven through chromedriver's WebDriver routes.

use std::os::unix::process::CommandExt;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::actor::{HTTP, send};
use super::postgres::Watchdog;
use super::process::{self, Daemon, eventually};

pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    session: String,
    /// Ends the driver's whole process group, and before the driver is reaped.
    _watchdog: Watchdog,
    _driver: Daemon,
    _home: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let home = TempDir::with_prefix("dq-browser-").unwrap();
        let mut command = process::command("chromedriver", home.path());
        command.arg("--port=0").env("TMPDIR", home.path()).process_group(0);
        let driver = Daemon::start(command, home.path().join("log"));
        let watchdog = Watchdog::on_exit(r#"kill -9 "-$1""#, &[driver.id().to_string().as_ref()]);
        let port = driver.wait_for("started successfully on port ").await;
        let sessions = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));

        let mut flags = FLAGS.to_vec();
        // Chromium's sandbox refuses to start as root.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({ "capabilities": { "alwaysMatch": {
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "ALL" },
        }}});
        let started = send(HTTP.post(&sessions).json(&wanted)).await.ok();
        let session = format!("{sessions}/{}", started["value"]["sessionId"].as_str().unwrap());
        Self { session, _watchdog: watchdog, _driver: driver, _home: home }
    }

    pub async fn open(&self, url: &str) {
        self.post("url", json!({ "url": url })).await;
    }

    pub async fn url(&self) -> String {
        self.evaluate("location.href").await.as_str().unwrap().to_owned()
    }

    /// The text of the page, once it holds `words`.
    pub async fn sees(&self, words: &str) -> String {
        let text = json!({ "script": "return document.body.innerText", "args": [] });
        eventually(&format!("the page says {words:?}"), async || {
            let shown = self.try_post("execute/sync", &text).await?;
            shown.as_str().filter(|shown| shown.contains(words)).map(String::from)
        })
        .await
    }

    /// Clicks the first link or button whose text begins with `words`.
    pub async fn click(&self, words: &str) {
        let path =
            format!("//*[self::a or self::button][starts-with(normalize-space(), '{words}')]");
        self.post(&format!("{}/click", self.find(&path).await), json!({})).await;
    }

    /// Replaces the text of the control `name`.
    pub async fn fill(&self, name: &str, text: &str) {
        let control = self.find(&format!("//*[@name='{name}']")).await;
        self.post(&format!("{control}/clear"), json!({})).await;
        self.post(&format!("{control}/value"), json!({ "text": text })).await;
    }

    pub async fn choose(&self, name: &str, option: &str) {
        let option = self.find(&format!("//select[@name='{name}']/option[.='{option}']")).await;
        self.post(&format!("{option}/click"), json!({})).await;
    }

    pub async fn value_of(&self, name: &str) -> Value {
        self.evaluate(&format!("document.getElementsByName('{name}')[0].value")).await
    }

    /// Types into whatever has the focus.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| {
            ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }))
        });
        let keyboard =
            json!({ "type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes) });
        self.post("actions", json!({ "actions": [keyboard] })).await;
    }

    /// Presses Tab until an element that matches `selector` has the focus.
    pub async fn tab_to(&self, selector: &str) {
        for _ in 0..50 {
            self.press(TAB).await;
            if self.evaluate(&format!("document.activeElement.matches('{selector}')")).await == true
            {
                return;
            }
        }
        panic!("the keyboard does not reach {selector}");
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
            .await
    }

    pub async fn set_width(&self, pixels: u32) {
        let size =
            json!({ "width": pixels, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": size });
        self.post("goog/cdp/execute", command).await;
    }

    /// As if the browser had been closed and opened, for every site on this host.
    pub async fn forget_cookies(&self) {
        send(HTTP.request(Method::DELETE, format!("{}/cookie", self.session))).await.ok();
    }

    /// What the content security policy has stopped.
    pub async fn violations(&self) -> Vec<Value> {
        let log = self.post("se/log", json!({ "type": "browser" })).await;
        let entries = log.as_array().unwrap().iter();
        entries.filter(|entry| entry["source"] == "security").cloned().collect()
    }

    async fn find(&self, xpath: &str) -> String {
        let query = json!({ "using": "xpath", "value": xpath });
        let found = eventually(xpath, async || self.try_post("element", &query).await).await;
        format!("element/{}", found[ELEMENT].as_str().unwrap())
    }

    async fn post(&self, route: &str, body: Value) -> Value {
        send(HTTP.post(format!("{}/{route}", self.session)).json(&body)).await.ok()["value"].take()
    }

    /// `None` while the page is being replaced, or lacks what is asked for.
    async fn try_post(&self, route: &str, body: &Value) -> Option<Value> {
        let reply = send(HTTP.post(format!("{}/{route}", self.session)).json(body)).await;
        (reply.status == 200).then(|| reply.ok()["value"].take())
    }
}
