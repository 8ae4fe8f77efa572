//! A mock provider's OAuth endpoints. The person always consents at once, and each test supplies the
//! rules that are particular to its provider.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};
use url::Url;

use super::RSA;
use crate::support::signer::{base64url, merged, now};

pub type Params = HashMap<String, String>;

/// Decides a request for tokens. Gives the claims of `access_token` and of `id_token`, or an OAuth
/// error's code and description.
pub type Rules = fn(&TokenRequest<'_>) -> Result<Value, (&'static str, &'static str)>;

pub struct TokenRequest<'a> {
    pub issuer: &'a str,
    /// The parameters with which the sign-in began.
    pub sign_in: &'a Params,
    pub form: &'a Params,
}

impl TokenRequest<'_> {
    pub fn client(&self) -> &str {
        &self.sign_in["client_id"]
    }

    pub fn is_refresh(&self) -> bool {
        self.form["grant_type"] == "refresh_token"
    }
}

pub struct OAuth {
    rules: Rules,
    /// A code or a refresh token is an index into this list.
    sign_ins: Vec<Params>,
    refreshes: usize,
}

impl OAuth {
    pub fn new(rules: Rules) -> Self {
        Self { rules, sign_ins: Vec::new(), refreshes: 0 }
    }

    pub fn refreshes(&self) -> usize {
        self.refreshes
    }

    pub fn answer(&mut self, issuer: &str, endpoint: &str, params: Params) -> Response {
        if endpoint == "token" {
            return self.issue(issuer, &params).unwrap_or_else(|(error, description)| {
                let body = json!({"error": error, "error_description": description});
                (StatusCode::BAD_REQUEST, Json(body)).into_response()
            });
        }
        let code = self.sign_ins.len().to_string();
        self.sign_ins.push(params.clone());
        if endpoint == "device" {
            let reply = json!({"device_code": code, "user_code": "WDJB", "verification_uri": issuer,
                "expires_in": 600});
            return Json(reply).into_response();
        }
        let answer = [("code", &code), ("state", &params["state"])];
        Redirect::to(Url::parse_with_params(&params["redirect_uri"], answer).unwrap().as_str())
            .into_response()
    }

    fn issue(
        &mut self,
        issuer: &str,
        form: &Params,
    ) -> Result<Response, (&'static str, &'static str)> {
        let grant = ["code", "device_code", "refresh_token"].iter().find_map(|it| form.get(*it));
        let sign_in = &self.sign_ins[grant.unwrap().parse::<usize>().unwrap()];
        let request = TokenRequest { issuer, sign_in, form };
        let proof = form.get("code_verifier").map(|it| base64url(digest(&SHA256, it.as_bytes())));
        if !request.is_refresh() && sign_in.get("code_challenge") != proof.as_ref() {
            return Err(("invalid_grant", "PKCE verification failed"));
        }
        let mut reply =
            json!({"token_type": "Bearer", "access_token": "opaque", "refresh_token": grant});
        for (name, claims) in (self.rules)(&request)?.as_object().unwrap() {
            let usual = json!({"iss": issuer, "sub": "auditor", "exp": now() + 3600});
            reply[name] = RSA.sign(&merged(usual, claims.clone())).into();
        }
        self.refreshes += usize::from(request.is_refresh());
        Ok(Json(reply).into_response())
    }
}
