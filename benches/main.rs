//! Measures the real programs: `cargo bench` for every part, or `cargo bench -- lookups` for one.

mod accounts;
mod commands;
mod first_release;
mod log;
mod lookups;
mod measure;
#[cfg(target_os = "linux")]
mod memory;
#[path = "../tests/support/mod.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
mod support;
mod trino;

use self::accounts::Accounts;

const PARTS: [&str; 8] = ["lookups", "export", "call", "memory", "scale", "tables", "log", "trino"];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    assert!(named.iter().all(|name| PARTS.contains(&name.as_str())), "the parts are {PARTS:?}");
    for part in
        PARTS.into_iter().filter(|part| named.is_empty() || named.iter().any(|it| it == part))
    {
        match part {
            "lookups" => lookups::on_each_store(&Accounts::create().await).await,
            "export" => commands::export(&Accounts::create().await).await,
            "call" => commands::call(&Accounts::create().await).await,
            #[cfg(target_os = "linux")]
            "memory" => memory::run(&Accounts::create().await).await,
            "scale" => lookups::at_scale(&Accounts::create().await).await,
            "tables" => {
                lookups::among_many_tables(&Accounts::create().await, &Accounts::create().await)
                    .await
            }
            "trino" => trino::export().await,
            "log" => log::run().await,
            _ => println!("\nthe part `{part}` runs only on Linux"),
        }
    }
}
