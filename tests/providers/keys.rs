//! Finding a provider's keys, following their rotation, and doing without the provider.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Site;
use super::mock::Mock;
use crate::support::actor::Reply;
use crate::support::app::Setup;
use crate::support::https::Certificate;
use crate::support::process::eventually;
use crate::support::signer::{Signer, merged};

async fn provider_with(keys: Option<Value>) -> Mock {
    let mock = Mock::start("https://idp.example", "https://keys.example/jwks").await;
    keys.inspect(|keys| mock.publish(keys));
    mock
}

async fn site(setup: Setup, mock: Mock, more: &str) -> Site {
    let block = format!(
        "[[issuers]]\nname = 'corp'\nissuer = '{}'\naudiences = ['dq']\n{more}",
        mock.issuer
    );
    let site = Site::start(setup, mock, &block).await;
    site.map(&[("subject", "ana")]).await;
    site
}

async fn trusting(key: &Signer) -> Site {
    site(Setup::new(), provider_with(Some(key.key_set())).await, "").await
}

impl Site {
    async fn signed_by(&self, key: &Signer) -> Reply {
        self.present(&key.sign(&self.issued_now(&json!({"aud": "dq", "sub": "ana"})))).await
    }

    /// Retries until `key` is accepted, because the proxy may have reached its rate limit on
    /// fetches.
    async fn comes_to_accept(&self, key: &Signer) {
        let accepted = async || (self.signed_by(key).await.status == 200).then_some(());
        eventually("the key is accepted", accepted).await;
    }
}

#[tokio::test]
async fn a_new_key_is_fetched_once_and_a_withdrawn_one_then_fails() {
    let (old, new) = (Signer::es256("old"), Signer::ed25519("new"));
    let site = trusting(&old).await;
    site.signed_by(&old).await.ok();
    let fetches = site.mock.requests_for("jwks");

    site.mock.publish(new.key_set());
    for reply in join_all([(); 4].map(|()| site.signed_by(&new))).await {
        reply.ok();
    }
    assert_eq!(site.mock.requests_for("jwks"), fetches + 1);
    site.signed_by(&old).await.is_refused("unauthenticated", "signing key \"old\"");
}

#[tokio::test]
async fn unknown_keys_cannot_make_dq_flood_the_provider() {
    let key = Signer::es256("current");
    let start = std::time::Instant::now();
    let site = trusting(&key).await;
    for number in 0..50 {
        let stranger = Signer::es256(&format!("made-up-{number}"));
        site.signed_by(&stranger).await.error("unauthenticated");
    }
    // One at the start, a burst of three, and then one every five seconds.
    let allowed = 4 + start.elapsed().as_secs().div_ceil(5) as usize;
    assert!(site.mock.requests_for("jwks") <= allowed);
    site.signed_by(&key).await.ok();
}

#[tokio::test]
async fn the_last_good_keys_bridge_an_outage_and_an_unknown_one_is_then_unavailable() {
    let (key, next) = (Signer::es256("current"), Signer::es256("next"));
    let site = trusting(&key).await;
    site.signed_by(&key).await.ok();

    site.mock.go_down();
    site.signed_by(&next).await.is_refused("unavailable", "502 Bad Gateway");
    site.signed_by(&key).await.ok();
    for spoiled in ["<html>Maintenance</html>".to_owned(), " ".repeat(2 << 20)] {
        site.mock.publish(spoiled);
        site.signed_by(&next).await.error("unavailable");
        site.signed_by(&key).await.ok();
    }
}

#[tokio::test]
async fn a_reload_keeps_fetched_keys_unless_they_are_to_come_from_elsewhere() {
    let key = Signer::es256("current");
    let site = trusting(&key).await;
    site.signed_by(&key).await.ok();
    site.mock.go_down();
    let with = |setting: &str| {
        site.app.config_text().replace("name = 'corp'", &format!("name = 'corp'\n{setting}"))
    };
    site.app.reload(&with("trust_email = true")).await.unwrap();
    site.signed_by(&key).await.ok();

    let elsewhere = site.mock.on_loopback("jwks_url = 'https://moved.example/keys'");
    site.app.reload(&with(&elsewhere)).await.unwrap();
    let fetched = async || (site.mock.requests_for("moved") > 0).then_some(());
    eventually("the keys are fetched before any token needs them", fetched).await;
    site.signed_by(&key).await.error("unavailable");
}

#[tokio::test]
async fn a_proxy_starts_without_its_provider_and_recovers() {
    let key = Signer::es256("current");
    let site = site(Setup::new(), provider_with(None).await, "").await;
    site.signed_by(&key).await.is_refused("unavailable", "dq-proxy check");
    site.mock.publish(key.key_set());
    site.comes_to_accept(&key).await;
}

#[tokio::test]
async fn keys_that_dq_cannot_use_spoil_no_other() {
    let key = Signer::es256("current");
    let keys = json!({"keys": [7, {"kty": "oct", "k": "c2VjcmV0"}, {"kty": "RSA", "n": "!", "e": "!"},
        merged(key.jwk(), json!({"crv": "P-521"})), merged(key.jwk(), json!({"alg": null, "use": null}))]});
    site(Setup::new(), provider_with(Some(keys)).await, "").await.signed_by(&key).await.ok();
}

#[tokio::test]
async fn an_issuer_off_by_a_slash_is_told_the_providers_spelling() {
    let key = Signer::es256("current");
    let mock = provider_with(Some(key.key_set())).await;
    let mut misspelled = mock.clone();
    misspelled.issuer += "/";
    let site = site(Setup::new(), misspelled, "").await;
    site.signed_by(&key)
        .await
        .is_refused("unavailable", &format!("calls itself {:?}", mock.issuer));
}

#[tokio::test]
async fn keys_behind_a_private_authority_need_its_certificate() {
    let key = Signer::es256("current");
    let mock = provider_with(Some(key.key_set())).await;
    let (own, stranger) = (Certificate::new(), Certificate::new());
    let plain = mock.issuer.split('/').nth(2).unwrap().to_owned();
    let keys_url = format!("https://{}/keys.example/jwks", own.in_front_of(plain).await);
    for (trusted, code) in [(own, "ok"), (stranger, "unavailable")] {
        let setup = Setup::new();
        setup.write("ca.pem", trusted.pem);
        let more = format!("jwks_url = '{keys_url}'\nca_file = 'ca.pem'");
        assert_eq!(site(setup, mock.clone(), &more).await.signed_by(&key).await.code(), code);
    }
}
