//! The HTTP server, with the JSON API in `api` and the web console in `console`. Neither of the two
//! imports the other: what they share is in `request`.

mod api;
mod console;
mod listener;
mod metrics;
mod min_rate;
mod request;
mod router;
mod server;
pub mod tls;

pub use self::console::DemoLink;
pub use self::metrics::serve_metrics;
pub use self::server::Server;
