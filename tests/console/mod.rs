//! The web console: over plain HTTP, and in a real browser.

mod browser;
mod browser_audit;
mod browser_edits;
mod completeness;
mod edits;
mod mappings;
mod protection;
mod provider;
mod queries;
mod requests;
mod reveal;
mod sign_in;
mod visitor;

use crate::support::app::{Setup, TestApp};
use crate::support::idp::Idp;

/// Valid SQL on every engine. It contains HTML that would take effect if a page failed to escape
/// it.
const MARKUP: &str =
    r#"SELECT '</code></pre><img id=planted src=x><script>alert(1)</script>' AS "<b>""#;

async fn shop() -> TestApp {
    Setup::new().sqlite_shop().start().await
}

/// The shop, whose admins and auditors also sign in at `idp`, as the issuer `corp`.
fn shop_with(idp: &Idp) -> Setup {
    Setup::new().sqlite_shop().config(&idp.issuer_block("corp")).config(
        r#"[access]
        admins = [{ issuer = "test", group = "dq-admins" }, { issuer = "corp", group = "dq-admins" }]
        auditors = [{ issuer = "test", group = "dq-auditors" }, { issuer = "corp", group = "dq-auditors" }]"#,
    )
}
