//! `dqctl login` and refresh with each documented block, at a mock that behaves as the provider's
//! documentation and public reports say.

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::oauth::{Rules, TokenRequest};
use super::{RSA, Site};
use crate::support::actor::{HTTP, send};
use crate::support::person::Person;
use crate::support::process::Ran;

type Decision = Result<Value, (&'static str, &'static str)>;

const OKTA: &str = "https://example.okta.com";
const OKTA_CUSTOM: &str = "https://example.okta.com/oauth2/SERVER_ID";
const ENTRA: &str = "https://login.microsoftonline.com/TENANT_ID/v2.0";

impl Site {
    /// A site that gives the group `analysts` and the email `ana@example.com` a role. `edit`
    /// changes the documented block.
    async fn with_rules(
        heading: &str,
        issuer: &str,
        rules: Rules,
        edit: fn(String) -> String,
    ) -> Self {
        let site =
            Self::edited(heading, issuer, &format!("{issuer}/keys"), RSA.key_set(), edit).await;
        site.mock.sign_in_by(rules);
        site.map(&[("group", "analysts"), ("email", "ana@example.com")]).await;
        site
    }

    async fn log_in(&self, person: &Person, options: &str) -> Ran {
        // The documented blocks share one redirect port.
        static REDIRECT_PORT: Mutex<()> = Mutex::const_new(());
        let _lock = REDIRECT_PORT.lock().await;
        let (login, page) = person.start_login(&format!("{options} {}", self.app.url)).await;
        if let Some(callback) = send(HTTP.get(page)).await.headers.get("location") {
            send(HTTP.get(callback.to_str().unwrap())).await;
        }
        login.finish().await
    }

    /// Signs in to query and to manage, and uses both logins after a refresh.
    async fn check_both_logins(&self, options: &str) -> Person {
        let person = Person::new();
        self.log_in(&person, options).await.ok();
        self.log_in(&person, &format!("--manage {options}")).await.ok();
        person.let_token_expire();
        assert_eq!(person.run("dqctl run -- dq query 'SELECT 1 AS n'").await.ok(), "n\n1\n");
        person.run("dqctl audit list").await.ok();
        assert_eq!(self.mock.refreshes(), 2);
        person
    }

    /// Checks that dq refuses the token which the query login's refresh token gets with `extra`.
    async fn check_query_login_cannot_manage(
        &self,
        person: &Person,
        extra: (&str, &str),
        kind: &str,
    ) {
        let saved: Value = std::fs::read_to_string(person.query_login()).unwrap().parse().unwrap();
        let endpoint = saved["registration"]["provider"]["token_endpoint"].as_str().unwrap();
        let token = saved["refresh_token"].as_str().unwrap();
        let form = [("grant_type", "refresh_token"), ("refresh_token", token), extra];
        let tokens = send(HTTP.post(endpoint).form(&form)).await.ok();
        let reply = self.app.with_token(tokens[kind].as_str().unwrap()).get("/v1/mappings").await;
        reply.is_refused("unauthenticated", "issued to the query client");
    }
}

/// A refresh token serves any API. An app that refreshes a token for itself must name itself by its
/// id.
fn entra(request: &TokenRequest<'_>) -> Decision {
    let params = if request.is_refresh() { request.form } else { request.sign_in };
    let scopes = params.get("scope").map_or("", String::as_str);
    let api = scopes.split(' ').find_map(|scope| scope.strip_suffix("/access"));
    let own_uri = format!("api://{}", request.client());
    if request.is_refresh() && api.is_none_or(|api| api == own_uri) {
        return Err((
            "invalid_request",
            "AADSTS90009: Application is requesting a token for itself.",
        ));
    }
    Ok(json!({"access_token": {"iss": "https://sts.windows.net/TENANT_ID/", "aud": api,
        "appid": request.client(), "oid": "auditor", "roles": ["analysts"]}}))
}

#[tokio::test]
async fn entra_refreshes_with_the_scopes_and_its_query_login_cannot_manage() {
    let site = Site::with_rules("Microsoft Entra ID", ENTRA, entra, |it| it).await;
    let person = site.check_both_logins("").await;
    let other_api = ("scope", "api://MANAGE_APP_ID/access");
    site.check_query_login_cannot_manage(&person, other_api, "access_token").await;
}

#[tokio::test]
async fn entra_refusing_a_scope_with_a_uri_names_the_form_that_works() {
    let with_uri = |block: String| block.replace("\"QUERY_APP_ID/", "\"api://QUERY_APP_ID/");
    let site = Site::with_rules("Microsoft Entra ID", ENTRA, entra, with_uri).await;
    let person = Person::new();
    site.log_in(&person, "").await.ok();
    person.let_token_expire();
    person.run("dqctl token").await.ends_with(3, "`APP_ID/access`, without `api://`");
}

#[tokio::test]
async fn google_clients_of_one_project_work_and_the_query_login_cannot_manage() {
    let google: Rules = |request| {
        let audience = request.form.get("audience").map_or(request.client(), String::as_str);
        Ok(json!({"id_token": {"aud": audience, "azp": request.client(), "hd": "example.com",
            "email": "ana@example.com", "email_verified": true}}))
    };
    let site = Site::with_rules("Google", "https://accounts.google.com", google, |it| it).await;
    let person = site.check_both_logins("").await;
    let other_client = ("audience", "MANAGE_CLIENT_ID.apps.googleusercontent.com");
    site.check_query_login_cannot_manage(&person, other_client, "id_token").await;
}

/// The ID token has neither `email_verified` nor groups, and the access token is for Okta itself.
fn okta_org(request: &TokenRequest<'_>) -> Decision {
    Ok(json!({"id_token": {"aud": request.client(), "email": "ana@example.com"},
        "access_token": {"aud": request.issuer, "cid": request.client()}}))
}

#[tokio::test]
async fn the_okta_org_server_is_mapped_by_email() {
    Site::with_rules("Okta", OKTA, okta_org, |it| it).await.check_both_logins("").await;
}

#[tokio::test]
async fn mistakes_with_the_okta_org_server_name_their_remedy() {
    let untrusted = |block: String| block.replace("trust_email = true", "");
    let site = Site::with_rules("Okta", OKTA, okta_org, untrusted).await;
    assert!(site.log_in(&Person::new(), "").await.ok().contains("only with `trust_email`"));

    let access_token = site.issued_now(&json!({"aud": site.mock.issuer, "sub": "ana"}));
    for key in ["current", "unpublished"] {
        let token = RSA.sign_with_header(json!({"kid": key}), &access_token);
        site.present(&token).await.is_refused("unauthenticated", r#"token = "id""#);
    }
}

#[tokio::test]
async fn a_custom_okta_server_has_no_groups_scope() {
    let okta_custom: Rules = |request| {
        if request.sign_in["scope"].contains("groups") {
            let why =
                "One or more scopes are not configured for the authorization server resource.";
            return Err(("invalid_scope", why));
        }
        Ok(json!({"id_token": {"aud": request.client(), "groups": ["analysts"]}}))
    };
    let heading = "Okta with a custom authorization server";
    Site::with_rules(heading, OKTA_CUSTOM, okta_custom, |it| it).await.check_both_logins("").await;

    let with_groups = |block: String| block.replace("\"openid\"", "\"openid\", \"groups\"");
    let site = Site::with_rules(heading, OKTA_CUSTOM, okta_custom, with_groups).await;
    let login = site.log_in(&Person::new(), "").await;
    assert!(login.status == 3 && login.stdout.contains("no `groups` scope by default"), "{login}");
}

const KEYCLOAK: &str = "https://keycloak.example.com/realms/REALM";

fn keycloak_enforcing_pkce(request: &TokenRequest<'_>) -> Decision {
    if request.sign_in.get("code_challenge_method").is_none_or(|method| method != "S256") {
        return Err(("invalid_request", "Missing parameter: code_challenge_method"));
    }
    let audience = if request.client() == "dq-cli" { "dq" } else { "dq-manage" };
    Ok(json!({"access_token": {"aud": [audience, "account"], "azp": request.client(),
        "groups": ["analysts"]}}))
}

#[tokio::test]
async fn a_keycloak_client_that_enforces_pkce_allows_both_flows() {
    for flow in ["", "--device"] {
        let site = Site::with_rules("Keycloak", KEYCLOAK, keycloak_enforcing_pkce, |it| it).await;
        site.check_both_logins(flow).await;
    }
}

#[tokio::test]
async fn a_provider_that_refuses_the_scopes_of_a_refresh_is_asked_without_them() {
    let strict: Rules = |request| {
        if request.is_refresh() && request.form.contains_key("scope") {
            return Err(("invalid_scope", "the scope `email` was not granted"));
        }
        keycloak_enforcing_pkce(request)
    };
    Site::with_rules("Keycloak", KEYCLOAK, strict, |it| it).await.check_both_logins("").await;
}
