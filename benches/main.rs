//! Measures the real programs: `cargo bench` for every part, or `cargo bench -- log` for one.

mod log;
mod measure;
#[path = "../tests/support/mod.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
mod support;

#[tokio::main]
async fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let is_wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    if is_wanted("log") {
        log::run().await;
    }
}
