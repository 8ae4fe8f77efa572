//! Code that the clients and the proxy share: signing in with OpenID Connect, and output formats.

pub mod oidc;
pub mod output;
