//! Decides who may use a relay. File permissions protect a socket, but every local user and every
//! web page can reach a loopback port.

use std::net::SocketAddr;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use dq_api::{Error, ErrorCode};

#[derive(Clone)]
pub enum AccessGuard {
    Socket,
    Port { address: SocketAddr, key: String },
}

impl AccessGuard {
    /// Checks that the request is allowed, and returns its route.
    pub fn admit<'a>(&self, head: &'a Parts) -> Result<&'a str, Error> {
        let refuse = |why: &str| {
            ErrorCode::Forbidden
                .because(why)
                .with_hint("set DQ_URL to the URL that the relay printed")
        };
        if head.headers.contains_key(ORIGIN) {
            return Err(ErrorCode::Forbidden.because("a relay takes no requests from web pages"));
        }
        let Self::Port { address, key } = self else {
            return Ok(head.uri.path());
        };
        // An HTTP proxy may send the whole URL as the target, and then both must name this relay.
        let target = head.uri.authority().map(|authority| authority.as_str().as_bytes());
        let headers = head.headers.get_all(HOST).iter().map(|host| host.as_bytes());
        let mut hosts = headers.chain(target).peekable();
        let names = [address.to_string(), format!("localhost:{}", address.port())];
        let is_mine =
            |host: &[u8]| names.iter().any(|name| host.eq_ignore_ascii_case(name.as_bytes()));
        if hosts.peek().is_none() || !hosts.all(is_mine) {
            return Err(refuse("the request is addressed to another host"));
        }
        let parts =
            head.uri.path().strip_prefix('/').and_then(|path| path.split_at_checked(key.len()));
        match parts {
            Some((given, route))
                if verify_slices_are_equal(given.as_bytes(), key.as_bytes()).is_ok() =>
            {
                Ok(route)
            }
            _ => Err(refuse("the URL's path does not start with this relay's key")),
        }
    }
}
