//! The greeting, TLS and the password.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use num_bigint::BigUint;
use ring::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::{READ_BYTES, Wire};
use crate::source::mysql::cursor::{Cursor, Invalid, Parsed, invalid};
use crate::source::{Connection, Error, Result, TlsMode};

const LOGIN_LIMIT: Duration = Duration::from_secs(20);

/// Long passwords and flags, protocol 4.1, transactions, secure logins and plugins.
const CAPABILITIES: u32 = 0x1 | 0x4 | 0x200 | 0x2000 | 0x8000 | 0x8_0000;
const CAN_TLS: u32 = 0x800;
const UTF8MB4: u8 = 45;

const NATIVE: &str = "mysql_native_password";
const CACHING_SHA2: &str = "caching_sha2_password";

struct Greeting {
    version: String,
    offers_tls: bool,
    nonce: Vec<u8>,
    plugin: &'static str,
}

impl Wire {
    pub(in crate::source::mysql) async fn connect(to: &Connection) -> Result<Self> {
        let late = |_| unreachable_server(to, format!("no answer in {LOGIN_LIMIT:?}"));
        timeout(LOGIN_LIMIT, Self::log_in(to)).await.map_err(late)?
    }

    async fn log_in(to: &Connection) -> Result<Self> {
        let tls = to.tls.client_config()?;
        let socket = TcpStream::connect((to.host.as_str(), to.port)).await;
        let socket = socket.map_err(|error| unreachable_server(to, error))?;
        socket.set_nodelay(true).map_err(|error| unreachable_server(to, error))?;
        let mut wire = Self {
            socket: Box::new(socket),
            received: BytesMut::with_capacity(READ_BYTES),
            sequence: 0,
            version: String::new(),
            patience: Duration::from_secs(120),
        };
        let greeting = Greeting::parse(&wire.packet().await?).map_err(Invalid::in_reply)?;
        if tls.is_some() && !greeting.offers_tls && to.tls.mode != TlsMode::Prefer {
            let message = "the server does not offer TLS; set its ssl_cert and ssl_key";
            return Err(Error::refused("TLS_FAILED", message));
        }
        let tls = tls.filter(|_| greeting.offers_tls);
        let is_encrypted = tls.is_some();

        let mut reply = (CAPABILITIES | (CAN_TLS * u32::from(is_encrypted))).to_le_bytes().to_vec();
        reply.extend((1_u32 << 30).to_le_bytes());
        reply.push(UTF8MB4);
        reply.resize(32, 0);
        if let Some(config) = tls {
            wire.send(&reply).await?;
            // Nothing that came in the clear may pass for the server's.
            wire.received.clear();
            let (connector, name) =
                (TlsConnector::from(Arc::new(config)), to.tls.name_for(&to.host)?);
            wire.socket = Box::new(connector.connect(name, wire.socket).await.map_err(tls_failed)?);
        }
        if to.user.contains('\0') {
            return Err(Error::refused("LOGIN_FAILED", "a user's name cannot hold a zero byte"));
        }
        let proof = proof(greeting.plugin, to.password.0.as_bytes(), &greeting.nonce);
        reply.extend([to.user.as_bytes(), &[0, proof.len() as u8], &proof].concat());
        reply.extend([greeting.plugin.as_bytes(), &[0]].concat());
        wire.send(&reply).await?;
        wire.version = greeting.version;
        wire.authenticate(to, greeting.nonce, is_encrypted).await?;
        Ok(wire)
    }

    async fn authenticate(
        &mut self,
        to: &Connection,
        mut nonce: Vec<u8>,
        is_encrypted: bool,
    ) -> Result<()> {
        let password = to.password.0.as_bytes();
        let terminated = [password, &[0]].concat();
        loop {
            let reply = match &self.packet().await?[..] {
                [0, ..] => return Ok(()),
                [0xfe, switch @ ..] => {
                    let mut switch = Cursor(switch);
                    let plugin = String::from_utf8_lossy(switch.terminated());
                    nonce = switch.0.iter().copied().take(20).collect();
                    if plugin != NATIVE && plugin != CACHING_SHA2 {
                        let message = format!(
                            "the user logs in by {plugin}, which is not supported; use one that is \
                             identified with {CACHING_SHA2} or {NATIVE}"
                        );
                        return Err(Error::refused("LOGIN_FAILED", message));
                    }
                    proof(&plugin, password, &nonce)
                }
                // The server's cache knows the password.
                [1, 3] => continue,
                [1, 4] if is_encrypted => terminated.clone(),
                // Asks for its public key.
                [1, 4] => vec![2],
                [1, key @ ..] => {
                    encrypt(&xor(&terminated, &nonce), key).map_err(|Invalid(why)| {
                        let message = format!("cannot encrypt the password: {why}; turn TLS on");
                        Error::refused("LOGIN_FAILED", message)
                    })?
                }
                _ => return Err(invalid("an unknown step of the login").in_reply()),
            };
            self.send(&reply).await?;
        }
    }
}

impl Greeting {
    fn parse(packet: &[u8]) -> Parsed<Self> {
        let mut packet = Cursor(packet);
        if packet.byte()? != 10 {
            return Err(invalid("an unknown greeting"));
        }
        let version = String::from_utf8_lossy(packet.terminated());
        // MariaDB puts this first for the sake of old replicas.
        let version = version.trim_start_matches("5.5.5-").to_owned();
        packet.take(4)?;
        let mut nonce = packet.take(9)?[..8].to_vec();
        let offers_tls = packet.le(2)? as u32 & CAN_TLS != 0;
        packet.take(16)?;
        nonce.extend(&packet.take(13)?[..12]);
        let is_sha2 = packet.terminated() == CACHING_SHA2.as_bytes();
        Ok(Self { version, offers_tls, nonce, plugin: if is_sha2 { CACHING_SHA2 } else { NATIVE } })
    }
}

/// Shows that we know the password, without telling it.
fn proof(plugin: &str, password: &[u8], nonce: &[u8]) -> Vec<u8> {
    if password.is_empty() {
        return Vec::new();
    }
    let algorithm = if plugin == NATIVE { &SHA1 } else { &SHA256 };
    let once = hash(algorithm, &[password]);
    let twice = hash(algorithm, &[&once]);
    let salted: [&[u8]; 2] = if plugin == NATIVE { [nonce, &twice] } else { [&twice, nonce] };
    xor(&once, &hash(algorithm, &salted))
}

/// RSA with OAEP (RFC 8017), which `ring` lacks, under a public key in PEM.
fn encrypt(message: &[u8], pem: &[u8]) -> Parsed<Vec<u8>> {
    let der = SubjectPublicKeyInfoDer::from_pem_slice(pem);
    let der = der.map_err(|_| invalid("the server's key is not PEM"))?;
    let mut info = der_item(&mut Cursor(&der))?;
    der_item(&mut info)?;
    let mut bits = der_item(&mut info)?;
    bits.byte()?;
    let mut key = der_item(&mut bits)?;
    let modulus = BigUint::from_bytes_be(der_item(&mut key)?.0);
    let exponent = BigUint::from_bytes_be(der_item(&mut key)?.0);
    let len = modulus.bits().div_ceil(8) as usize;
    if !(128..=2048).contains(&len) || exponent.bits() > 64 || message.len() + 42 > len {
        return Err(invalid("the server's key does not fit it"));
    }

    let mut seed = [0; 20];
    SystemRandom::new().fill(&mut seed).map_err(|_| invalid("there is no randomness"))?;
    let mask = |data: &[u8], seed: &[u8]| {
        let blocks = 0..data.len().div_ceil(20) as u32;
        xor(data, &blocks.flat_map(|n| hash(&SHA1, &[seed, &n.to_be_bytes()])).collect::<Vec<_>>())
    };
    let padding = vec![0; len - message.len() - 42];
    let block = mask(&[&hash(&SHA1, &[])[..], &padding, &[1], message].concat(), &seed);
    let padded = BigUint::from_bytes_be(&[mask(&seed, &block), block].concat());
    let cipher = padded.modpow(&exponent, &modulus).to_bytes_be();
    Ok([vec![0; len - cipher.len()], cipher].concat())
}

fn der_item<'a>(der: &mut Cursor<'a>) -> Parsed<Cursor<'a>> {
    der.byte()?;
    let len = match der.byte()? {
        short @ ..0x80 => short.into(),
        long => der.be(usize::from(long & 3))?,
    };
    der.take(len as usize).map(Cursor)
}

fn hash(algorithm: &'static Algorithm, parts: &[&[u8]]) -> Vec<u8> {
    digest::digest(algorithm, &parts.concat()).as_ref().to_vec()
}

fn xor(data: &[u8], mask: &[u8]) -> Vec<u8> {
    data.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}

fn unreachable_server(to: &Connection, why: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("cannot connect to {}:{}: {why}", to.host, to.port))
}

fn tls_failed(error: std::io::Error) -> Error {
    if error.kind() != std::io::ErrorKind::InvalidData {
        return super::lost(error);
    }
    let message = format!("TLS failed: {error}; check the CA certificate and the server's name");
    Error::refused("TLS_FAILED", message)
}
