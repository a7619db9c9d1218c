//! A MinIO server, which speaks S3.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;

use crate::Package;
use crate::process::{Home, Server, hand_over, http_status, on_free_port};

pub(crate) const PACKAGE: Package = Package {
    name: "minio",
    programs: &["minio"],
    folders: &[],
    accepts: |_| true,
    conda: &["minio-server"],
    debian: &[],
    npm: &[],
};

/// A running server that calls no other host.
#[derive(Debug)]
pub struct Minio {
    server: Mutex<Server>,
    home: Home,
    programs: PathBuf,
    port: u16,
    buckets: AtomicU32,
}

impl Minio {
    /// The id of the only key.
    pub const ACCESS_KEY: &str = "testbed";
    /// That key's secret.
    pub const SECRET_KEY: &str = "testbed-password";

    /// Starts one, and waits until it takes writes.
    pub fn start() -> Self {
        Self::try_start().unwrap_or_else(|error| panic!("cannot start MinIO: {error:#}"))
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `http://127.0.0.1:PORT`
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The variables that lead a client here, and keep it from looking for credentials elsewhere.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_REGION", "us-east-1".into()),
            ("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY.into()),
        ]
    }

    /// Creates an empty bucket, and returns its name.
    pub fn create_bucket(&self) -> String {
        let name = format!("bucket{}", self.buckets.fetch_add(1, Ordering::Relaxed));
        // With one drive, each of its folders is a bucket.
        let folder = self.home.path().join("data").join(&name);
        fs::create_dir(&folder).expect("the server's folder is writable");
        hand_over(&folder).expect("the folder is ours");
        name
    }

    /// Ends it as a crash would.
    pub fn crash(&self) {
        self.server.lock().unwrap().stop("KILL");
    }

    /// Starts it on the same port with the same data. If it still runs, it is ended first.
    pub fn start_again(&self) {
        self.crash();
        let server = launch(&self.home, &self.programs, self.port);
        *self.server.lock().unwrap() = server.unwrap_or_else(|error| panic!("{error:#}"));
    }

    fn try_start() -> Result<Self> {
        let (programs, home) = (PACKAGE.install()?, Home::new(PACKAGE.name)?);
        let (port, server) = on_free_port(|port| launch(&home, &programs, port))?;
        Ok(Self { server: server.into(), home, programs, port, buckets: AtomicU32::new(1) })
    }
}

fn launch(home: &Home, programs: &Path, port: u16) -> Result<Server> {
    let arguments = [
        "MINIO_UPDATE=off".into(),
        "MINIO_CALLHOME_ENABLE=off".into(),
        "MINIO_BROWSER=off".into(),
        format!("MINIO_ROOT_USER={}", Minio::ACCESS_KEY),
        format!("MINIO_ROOT_PASSWORD={}", Minio::SECRET_KEY),
        programs.join("minio").display().to_string(),
        "server".into(),
        format!("--address=127.0.0.1:{port}"),
        "data".into(),
    ];
    let printed = fs::metadata(home.path().join("server.log")).map_or(0, |log| log.len() as usize);
    let mut server = home.spawn(Path::new("env"), arguments, "KILL")?;
    // Its own word comes first, since another program may have taken the port.
    let log = home.path().join("server.log");
    let is_listening = || fs::read_to_string(&log).is_ok_and(|it| it[printed..].contains("API: "));
    let is_ready = || http_status(port, "GET /minio/health/cluster", &[]).is_ok_and(|it| it == 200);
    server.wait_until(|| is_listening() && is_ready())?;
    Ok(server)
}
