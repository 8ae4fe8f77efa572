//! The handshake: the server's greeting, TLS, and then authentication.

use anyhow::{Context, anyhow, ensure};
use bytes::{Buf, BufMut};
use rustls::pki_types::ServerName;

use super::address::Address;
use super::auth_plugin::{AuthPlugin, Channel, terminated};
use super::error::SessionError;
use super::wire::{END, OK, Wire, malformed, take_terminated};
use crate::net::{Host, SslMode, TlsFailed};

/// The capability flags that dq uses. It never asks for several statements in one text, or lets the
/// server read local files.
mod capability {
    /// MariaDB clears this flag, and then sends capability flags of its own.
    pub const MYSQL: u32 = 1;
    pub const LONG_FLAG: u32 = 1 << 2;
    pub const WITH_DATABASE: u32 = 1 << 3;
    pub const PROTOCOL_41: u32 = 1 << 9;
    pub const TLS: u32 = 1 << 11;
    pub const TRANSACTIONS: u32 = 1 << 13;
    pub const SECURE_CONNECTION: u32 = 1 << 15;
    pub const PLUGIN_AUTH: u32 = 1 << 19;
    pub const MARIADB_EXTENDED_TYPES: u32 = 1 << 3;
}

const PROTOCOL_VERSION: u8 = 10;
const UTF8MB4: u8 = 45;
const MAX_PACKET_BYTES: u32 = 1 << 30;
const MORE_DATA: u8 = 1;

pub struct Handshake<'a> {
    pub address: &'a Address,
    pub database: Option<&'a str>,
    pub user: &'a str,
    pub password: &'a str,
}

pub struct Authenticated {
    pub wire: Wire,
    pub encrypted: bool,
    /// Whether each column definition includes MariaDB's extended type information.
    pub extended_types: bool,
}

struct Greeting {
    capabilities: u32,
    mariadb_capabilities: u32,
    nonce: Vec<u8>,
    plugin: AuthPlugin,
}

impl Handshake<'_> {
    pub async fn run(&self) -> anyhow::Result<Authenticated> {
        match self.attempt(self.address.tls.mode() != SslMode::Disable).await {
            Err(error) if self.allows_plaintext() && error.is::<TlsFailed>() => {
                self.attempt(false).await
            }
            outcome => outcome,
        }
    }

    fn allows_plaintext(&self) -> bool {
        self.address.tls.mode() == SslMode::Prefer
    }

    async fn attempt(&self, with_tls: bool) -> anyhow::Result<Authenticated> {
        use capability::*;
        let Address { host, tls, .. } = self.address;
        let mut wire = Wire::new(host.open().await?);
        let greeting = Greeting::read(&wire.receive().await?)?;
        let tls_name = match host {
            Host::Tcp(name, _) if with_tls => {
                Some(ServerName::try_from(name.clone()).context(TlsFailed)?)
            }
            _ => None,
        };
        let encrypted = tls_name.is_some() && greeting.capabilities & TLS != 0;
        if tls_name.is_some() && !encrypted && !self.allows_plaintext() {
            return Err(anyhow!("the server does not offer it").context(TlsFailed));
        }
        let extended_types = greeting.mariadb_capabilities & MARIADB_EXTENDED_TYPES;
        let mut packet = Vec::new();
        packet.put_u32_le(
            (greeting.capabilities & MYSQL)
                | (LONG_FLAG | PROTOCOL_41 | TRANSACTIONS | SECURE_CONNECTION | PLUGIN_AUTH)
                | if self.database.is_some() { WITH_DATABASE } else { 0 }
                | if encrypted { TLS } else { 0 },
        );
        packet.put_u32_le(MAX_PACKET_BYTES);
        packet.put_u8(UTF8MB4);
        packet.put_bytes(0, 19);
        packet.put_u32_le(extended_types);
        if let Some(name) = tls_name.filter(|_| encrypted) {
            let connector = tls.connector()?;
            wire.send(&packet).await?;
            wire = wire.encrypt(connector, name).await.context(TlsFailed)?;
        }
        let channel = Channel {
            private: encrypted || matches!(host, Host::Socket(_)),
            verified: encrypted && tls.verifies() || host.is_this_machine(),
        };
        self.authenticate(&mut wire, packet, greeting, channel).await?;
        Ok(Authenticated { wire, encrypted, extended_types: extended_types != 0 })
    }

    /// `packet` is the fixed start of the reply to the greeting.
    async fn authenticate(
        &self,
        wire: &mut Wire,
        mut packet: Vec<u8>,
        Greeting { mut plugin, mut nonce, .. }: Greeting,
        channel: Channel,
    ) -> anyhow::Result<()> {
        ensure!(!self.user.contains('\0'), "the user's name holds a NUL");
        let proof = plugin.first_response(self.password, &nonce, channel)?;
        packet.extend(terminated(self.user));
        packet.put_u8(proof.len().try_into()?);
        packet.extend(proof);
        packet.extend(self.database.into_iter().flat_map(terminated));
        packet.extend(terminated(plugin.name()));
        let mut reply = Some(packet);
        loop {
            if let Some(reply) = reply {
                wire.send(&reply).await?;
            }
            reply = match *wire.receive().await? {
                [OK, ..] => return Ok(()),
                [END, ref rest @ ..] => {
                    let mut rest = rest;
                    plugin = AuthPlugin::named(take_terminated(&mut rest))?;
                    nonce = rest.strip_suffix(&[0]).unwrap_or(rest).into();
                    Some(plugin.first_response(self.password, &nonce, channel)?)
                }
                [MORE_DATA, ref data @ ..] => {
                    plugin.next_response(data, self.password, &nonce, channel)?
                }
                _ => return Err(malformed().into()),
            };
        }
    }
}

impl Greeting {
    fn read(mut packet: &[u8]) -> Result<Self, SessionError> {
        let packet = &mut packet;
        if packet.try_get_u8()? != PROTOCOL_VERSION {
            return Err(malformed());
        }
        let (_version, _id) = (take_terminated(packet), packet.try_get_u32()?);
        let mut nonce = packet.try_get_u64()?.to_be_bytes().to_vec();
        let (_filler, low) = (packet.try_get_u8()?, packet.try_get_u16_le()?);
        let (_charset_and_status, high) = (packet.try_get_uint(3)?, packet.try_get_u16_le()?);
        let (_nonce_length_and_filler, own) = (packet.try_get_uint(7)?, packet.try_get_u32_le()?);
        nonce.extend(take_terminated(packet));
        let capabilities = u32::from(high) << 16 | u32::from(low);
        // If the account uses another plugin, the server asks to switch after this first attempt.
        let plugin = match AuthPlugin::named(take_terminated(packet)) {
            Ok(AuthPlugin::CachingSha2) => AuthPlugin::CachingSha2,
            _ => AuthPlugin::Native,
        };
        let mariadb_capabilities = if capabilities & capability::MYSQL == 0 { own } else { 0 };
        Ok(Self { capabilities, mariadb_capabilities, nonce, plugin })
    }
}
