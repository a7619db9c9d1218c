//! Azurite, Microsoft's emulator of Azure Blob Storage.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};

use crate::Package;
use crate::process::{Home, Server, http_status, output};

pub(crate) const PACKAGE: Package = Package {
    name: "azurite",
    programs: &["azurite-blob"],
    folders: &[],
    accepts: |_| true,
    conda: &[],
    debian: &[],
    // The latest needs Node 22.
    npm: &["azurite@3.35.0"],
};

/// Prints the signature of its input under the key in its argument.
const SIGN: &str = "
const hmac = require('crypto').createHmac('sha256', Buffer.from(process.argv[1], 'base64'));
process.stdout.write(hmac.update(require('fs').readFileSync(0)).digest('base64'));";

/// A running server with its telemetry off, which keeps its blobs in memory.
#[derive(Debug)]
pub struct Azurite {
    _server: Server,
    _home: Home,
    port: u16,
    containers: AtomicU32,
}

impl Azurite {
    /// The only account.
    pub const ACCOUNT: &str = "testbed";
    /// That account's key.
    pub const KEY: &str = "dGVzdGJlZC1wYXNzd29yZDEy";

    /// Starts one, and waits until it takes connections.
    pub fn start() -> Self {
        Self::try_start().unwrap_or_else(|error| panic!("cannot start Azurite: {error:#}"))
    }

    /// `http://127.0.0.1:PORT/ACCOUNT`
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, Self::ACCOUNT)
    }

    /// The variables that lead a client here, and keep it from looking for credentials elsewhere.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AZURE_STORAGE_ENDPOINT", self.endpoint()),
            ("AZURE_ALLOW_HTTP", "true".into()),
            ("AZURE_STORAGE_ACCOUNT_NAME", Self::ACCOUNT.into()),
            ("AZURE_STORAGE_ACCOUNT_KEY", Self::KEY.into()),
        ]
    }

    /// Creates an empty container, and returns its name.
    pub fn create_container(&self) -> String {
        let name = format!("container{}", self.containers.fetch_add(1, Ordering::Relaxed));
        self.put_container(&name).unwrap_or_else(|error| panic!("{error:#}"));
        name
    }

    fn put_container(&self, name: &str) -> Result<()> {
        let (account, version) = (Self::ACCOUNT, "x-ms-version:2023-11-03");
        let blank_headers = "\n".repeat(12);
        let signed =
            format!("PUT{blank_headers}{version}\n/{account}/{account}/{name}\nrestype:container");
        let signature = output(Command::new("node").args(["--eval", SIGN, Self::KEY]), &signed)?;
        let login = format!("Authorization: SharedKey {account}:{signature}");
        let call = format!("PUT /{account}/{name}?restype=container");
        let status = http_status(self.port, &call, &[version, &login])?;
        ensure!(status == 201, "Azurite answered {status} to {call}");
        Ok(())
    }

    fn try_start() -> Result<Self> {
        let (programs, home) = (PACKAGE.install()?, Home::new(PACKAGE.name)?);
        let account = format!("AZURITE_ACCOUNTS={}:{}", Self::ACCOUNT, Self::KEY);
        let program = programs.join("azurite-blob").display().to_string();
        let flags = "--disableTelemetry --inMemoryPersistence --skipApiVersionCheck --silent \
                     --blobHost 127.0.0.1 --blobPort 0";
        let arguments = [&account[..], &program].into_iter().chain(flags.split(' '));
        let mut server = home.spawn("env".as_ref(), arguments, "KILL")?;
        let port = || {
            let log = fs::read_to_string(home.path().join("server.log")).ok()?;
            log.split_once("listens on http://127.0.0.1:")?.1.split_once('\n')?.0.parse().ok()
        };
        server.wait_until(|| port().is_some())?;
        let port = port().context("it named no port")?;
        Ok(Self { _server: server, _home: home, port, containers: AtomicU32::new(1) })
    }
}
