//! REST calls, each on a connection of its own.

use std::time::Duration;
use std::{fmt, io};

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// An answer other than 200.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) status: String,
    message: String,
}

/// A GET if the body is null, and otherwise a POST.
pub(crate) async fn call(port: u16, path: &str, body: Value) -> Result<Value> {
    let (verb, body) =
        if body.is_null() { ("GET", String::new()) } else { ("POST", body.to_string()) };
    let head = format!("Host: 127.0.0.1:{port}\r\nContent-Length: {}", body.len());
    let mut answer = String::new();
    let exchange = async {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).await?;
        socket
            .write_all(format!("{verb} {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())
            .await?;
        socket.read_to_string(&mut answer).await
    };
    tokio::time::timeout(Duration::from_secs(30), exchange).await??;
    let closed = || io::Error::from(io::ErrorKind::UnexpectedEof);
    let (head, body) = answer.split_once("\r\n\r\n").ok_or_else(closed)?;
    let status = head.split(' ').nth(1).unwrap_or_default().to_owned();
    ensure!(status == "200", Refusal { status, message: format!("{verb} {path}: {body}") });
    serde_json::from_str(body).map_err(|it| if it.is_eof() { closed().into() } else { it.into() })
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
