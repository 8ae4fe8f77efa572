//! An admin or an auditor at their shell.

use super::actor::Actor;
use super::shell::Shell;

impl Actor {
    /// A machine of their own, with their token as the manage token.
    pub fn manage_shell(&self) -> Shell {
        Shell::new().with("DQ_URL", &self.url).with("DQ_MANAGE_TOKEN", &self.token)
    }
}

/// Leaves out of snapshots what differs from run to run, and keeps the width of columns.
pub fn steady_snapshots() -> insta::Settings {
    let mut settings = insta::Settings::new();
    settings.add_filter(
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "QUERY_ID-0000-0000-0000-000000000000",
    );
    settings.add_filter(r"20[2-9]\d-\d\d-\d\dT[\d:.]+Z", "2000-00-00T00:00:00Z");
    settings.add_filter(r"20[2-9]\d-\d\d-\d\d", "2000-00-00");
    settings.add_filter(r"[0-9a-f]{64}", "HEX");
    settings.add_filter(r"\b[0-9a-f]{16}\b", "KEY_ID");
    settings.add_filter(r"(duration_ms|bytes) +\d+", "$1 N");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings
}
