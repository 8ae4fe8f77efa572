//! A provider's public documents and endpoints, on loopback.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Form, Json, Router};
use serde_json::json;
use tokio::net::TcpListener;

use super::oauth::{OAuth, Params, Rules};

/// A real provider's address `https://HOST/PATH` is here `http://127.0.0.1:PORT/HOST/PATH`.
#[derive(Clone)]
pub struct Mock {
    origin: String,
    pub issuer: String,
    keys_url: String,
    published: Arc<Mutex<Published>>,
}

#[derive(Default)]
struct Published {
    /// `None` during an outage.
    keys: Option<String>,
    requests: Vec<String>,
    oauth: Option<OAuth>,
}

impl Mock {
    /// Discovery names another port for the keys, as Google's names another host.
    pub async fn start(issuer: &str, keys_url: &str) -> Self {
        let bind = || TcpListener::bind("127.0.0.1:0");
        let listeners = [bind().await.unwrap(), bind().await.unwrap()];
        let [origin, other] =
            listeners.each_ref().map(|it| format!("http://{}/", it.local_addr().unwrap()));
        let mock = Self {
            issuer: issuer.replacen("https://", &origin, 1),
            keys_url: keys_url.replacen("https://", &other, 1),
            origin,
            published: Arc::default(),
        };
        for listener in listeners {
            let routes = Router::new().fallback(answer).with_state(mock.clone());
            tokio::spawn(axum::serve(listener, routes).into_future());
        }
        mock
    }

    pub fn on_loopback(&self, text: &str) -> String {
        text.replacen("https://", &self.origin, 1)
    }

    pub fn publish(&self, keys: impl ToString) {
        self.published.lock().unwrap().keys = Some(keys.to_string());
    }

    pub fn sign_in_by(&self, rules: Rules) {
        self.published.lock().unwrap().oauth = Some(OAuth::new(rules));
    }

    /// How many refreshes it has granted.
    pub fn refreshes(&self) -> usize {
        self.published.lock().unwrap().oauth.as_ref().unwrap().refreshes()
    }

    pub fn go_down(&self) {
        self.published.lock().unwrap().keys = None;
    }

    /// How many requests had `word` in their path.
    pub fn requests_for(&self, word: &str) -> usize {
        self.published.lock().unwrap().requests.iter().filter(|path| path.contains(word)).count()
    }
}

async fn answer(State(mock): State<Mock>, uri: Uri, Form(params): Form<Params>) -> Response {
    let mut published = mock.published.lock().unwrap();
    published.requests.push(uri.path().to_owned());
    if let Some(endpoint) = uri.path().strip_prefix("/oauth/") {
        return published.oauth.as_mut().unwrap().answer(&mock.issuer, endpoint, params);
    }
    let is_at = |url: &str| url.parse::<Uri>().unwrap().path() == uri.path();
    let discovery =
        format!("{}/.well-known/openid-configuration", mock.issuer.trim_end_matches('/'));
    match &published.keys {
        None => StatusCode::BAD_GATEWAY.into_response(),
        Some(keys) if is_at(&mock.keys_url) => keys.clone().into_response(),
        Some(_) if is_at(&discovery) => {
            let endpoint = |name| format!("{}oauth/{name}", mock.origin);
            let document = json!({"issuer": mock.issuer, "jwks_uri": mock.keys_url,
                "authorization_endpoint": endpoint("authorize"), "token_endpoint": endpoint("token"),
                "device_authorization_endpoint": endpoint("device")});
            Json(document).into_response()
        }
        Some(_) => StatusCode::NOT_FOUND.into_response(),
    }
}
