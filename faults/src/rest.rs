//! REST calls, each on a connection of its own.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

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
    let (head, body) = answer.split_once("\r\n\r\n").context("the connection was closed")?;
    ensure!(head.split(' ').nth(1) == Some("200"), "{verb} {path}: {body}");
    Ok(serde_json::from_str(body)?)
}
