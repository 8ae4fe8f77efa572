//! Logs in to a server: by SCRAM, MD5 or a password, or without one (certificate, peer, trust).

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bytes::{Buf, BytesMut};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    self, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;
use secrecy::{ExposeSecret, SecretString};

use super::address::{Address, ChannelBinding};
use super::connection::Connection;
use super::error::{ServerError, SessionError};
use super::request::{FIXED_SETTINGS, timeout_value};
use super::transport::Route;
use super::wire::{Wire, malformed, tag};

/// The codes of the server's authentication requests.
const OK: u32 = 0;
const PASSWORD: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

const NO_CHANNEL_BINDING: &str =
    "`channel_binding=require`, but the server offers no SCRAM login bound to TLS";

#[derive(Clone, Copy)]
pub struct Handshake<'a> {
    pub address: &'a Address,
    pub user: &'a str,
    pub password: Option<&'a SecretString>,
    /// Whether to ask for all of [`FIXED_SETTINGS`], most of which PgBouncer refuses here.
    pub sends_settings: bool,
    pub usual_timeout: Option<Duration>,
}

impl Handshake<'_> {
    /// The `statement_timeout` that this login asks for.
    pub fn session_timeout(&self) -> Option<Duration> {
        self.usual_timeout.filter(|_| self.sends_settings)
    }

    pub async fn run(&self, route: Route) -> anyhow::Result<Connection> {
        let opened = route.open().await?;
        let mut wire = Wire::new(opened.stream);
        wire.send(&self.startup_message()?).await?;
        self.authenticate(&mut wire, opened.end_point).await?;
        let mut cancel_key = None;
        loop {
            let mut message = wire.receive().await?;
            match message.tag {
                tag::BACKEND_KEY => {
                    cancel_key = Some((message.body.try_get_i32()?, message.body.try_get_i32()?));
                }
                tag::READY => {
                    let search_path = self.address.search_path.clone();
                    return Ok(Connection::new(wire, route, cancel_key, search_path));
                }
                tag::ERROR => bail!(ServerError::read(&message.body, 0)),
                _ => bail!(malformed()),
            }
        }
    }

    fn startup_message(&self) -> std::io::Result<BytesMut> {
        let timeout = self.session_timeout().map(timeout_value);
        let settings = [
            ("user", Some(self.user)),
            ("database", self.address.database.as_deref()),
            ("application_name", Some(&self.address.application_name)),
            ("options", self.address.options.as_deref()),
            ("statement_timeout", timeout.as_deref()),
        ];
        let mut startup_message = BytesMut::new();
        let given = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let fixed = FIXED_SETTINGS
            .into_iter()
            .filter(|(name, _)| self.sends_settings || *name == "client_encoding");
        frontend::startup_message(given.chain(fixed), &mut startup_message)?;
        Ok(startup_message)
    }

    async fn authenticate(
        &self,
        wire: &mut Wire,
        end_point: Option<Vec<u8>>,
    ) -> anyhow::Result<()> {
        let (method, mut data) = next_request(wire).await?;
        ensure!(
            method == SASL || self.address.channel_binding != ChannelBinding::Require,
            NO_CHANNEL_BINDING
        );
        let mut answer = BytesMut::new();
        match method {
            OK => return Ok(()),
            PASSWORD => frontend::password_message(self.password()?, &mut answer)?,
            MD5 => {
                let salt = data.try_get_u32()?.to_be_bytes();
                let hash = md5_hash(self.user.as_bytes(), self.password()?, salt);
                frontend::password_message(hash.as_bytes(), &mut answer)?;
            }
            SASL => self.scram(wire, &data, end_point).await?,
            _ => bail!("the server asks for a kind of login that dq lacks, such as GSSAPI"),
        }
        wire.send(&answer).await?;
        expect(wire, OK).await.map(drop)
    }

    async fn scram(
        &self,
        wire: &mut Wire,
        offered: &[u8],
        end_point: Option<Vec<u8>>,
    ) -> anyhow::Result<()> {
        let offers = |name: &str| offered.split(|byte| *byte == 0).any(|it| it == name.as_bytes());
        let setting = self.address.channel_binding;
        let (mechanism, binding) = match end_point.filter(|_| setting != ChannelBinding::Disable) {
            Some(hash) if offers(SCRAM_SHA_256_PLUS) => {
                (SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
            }
            _ if setting == ChannelBinding::Require => bail!(NO_CHANNEL_BINDING),
            _ if !offers(SCRAM_SHA_256) => bail!("the server offers no SCRAM login"),
            // dq says that it supports binding, so the server notices if its offer was stripped.
            Some(_) => (SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
            None => (SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
        };
        let mut scram = ScramSha256::new(self.password()?, binding);
        let mut answer = BytesMut::new();
        frontend::sasl_initial_response(mechanism, scram.message(), &mut answer)?;
        wire.send(&answer.split()).await?;
        scram.update(&expect(wire, SASL_CONTINUE).await?)?;
        frontend::sasl_response(scram.message(), &mut answer)?;
        wire.send(&answer).await?;
        Ok(scram.finish(&expect(wire, SASL_FINAL).await?)?)
    }

    fn password(&self) -> anyhow::Result<&[u8]> {
        let missing = "the server asks for a password, and the role has no `password_env`, \
                       `password_file` or `password_command`";
        Ok(self.password.context(missing)?.expose_secret().as_bytes())
    }
}

async fn next_request(wire: &mut Wire) -> Result<(u32, BytesMut), SessionError> {
    let mut message = wire.receive().await?;
    match message.tag {
        tag::AUTHENTICATION => Ok((message.body.try_get_u32()?, message.body)),
        tag::ERROR => Err(ServerError::read(&message.body, 0)),
        _ => Err(malformed().into()),
    }
}

async fn expect(wire: &mut Wire, step: u32) -> anyhow::Result<BytesMut> {
    let (found, data) = next_request(wire).await?;
    ensure!(found == step, "the server skipped a step of the login");
    Ok(data)
}
