//! Reloading the configuration on SIGHUP.

mod access;
mod failures;
mod queries;

use crate::support::app::TestApp;

const SECOND_SOURCE: &str =
    "\n[sources.second]\nurl = 'sqlite:shop.db'\nroles.reader.tables = ['*']\n";

/// The configuration that the proxy started with, with `old` replaced by `new`.
fn edited(app: &TestApp, old: &str, new: &str) -> String {
    let text = app.config_text();
    assert!(text.contains(old), "{old} is not in:\n{text}");
    text.replace(old, new)
}
