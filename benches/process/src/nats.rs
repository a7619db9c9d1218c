//! A running `nats-server`, and as little of a JetStream client as a pull consumer needs.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::event::Digest;
use crate::server::{Running, scratch};

const STREAM: &str = "events";
const PUBLISHED_AT_ONCE: usize = 1000;

/// One stream in file storage, and one connection.
pub(crate) struct Nats {
    input: BufReader<TcpStream>,
    output: BufWriter<TcpStream>,
    /// The line that announced the last message.
    head: String,
    payload: Vec<u8>,
    _process: Running,
    _folder: TempDir,
}

impl Nats {
    pub(crate) fn start(binary: &Path) -> Result<Self> {
        let folder = scratch(binary)?;
        let mut command = Command::new(rowonce_testbed::NATS.install()?.join("nats-server"));
        command.args(["--addr=127.0.0.1", "--port=-1", "--jetstream", "--store_dir"]);
        let spawned = command.arg(folder.path()).stderr(Stdio::piped()).spawn();
        let mut process = Running(spawned.context("cannot run nats-server")?);
        let log = BufReader::new(process.0.stderr.as_mut().context("no log")?);
        let address = log.lines().map_while(Result::ok).find_map(|line| {
            Some(line.split_once("Listening for client connections on ")?.1.to_owned())
        });
        let socket = TcpStream::connect(address.context("nats-server did not start")?)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        let mut nats = Self {
            input: BufReader::with_capacity(1 << 20, socket.try_clone()?),
            output: BufWriter::with_capacity(1 << 16, socket),
            head: String::new(),
            payload: Vec::new(),
            _process: process,
            _folder: folder,
        };
        nats.output.write_all(b"CONNECT {\"verbose\":false}\r\nSUB inbox 1\r\n")?;
        let config = json!({ "name": STREAM, "subjects": [STREAM], "storage": "file" });
        nats.call(&format!("STREAM.CREATE.{STREAM}"), &config)?;
        Ok(nats)
    }

    pub(crate) fn publish(&mut self, lines: &[String]) -> Result<()> {
        for some in lines.chunks(PUBLISHED_AT_ONCE) {
            some.iter().try_for_each(|line| self.send(STREAM, line.trim_end()))?;
            some.iter().try_for_each(|_| self.answer().map(drop))?;
        }
        Ok(())
    }

    /// With the cheapest acknowledgements that JetStream has: one covers all before it.
    pub(crate) fn create_consumer(&mut self, name: &str) -> Result<()> {
        let config = json!({ "durable_name": name, "ack_policy": "all", "max_ack_pending": -1 });
        let request = json!({ "stream_name": STREAM, "config": config });
        self.call(&format!("CONSUMER.DURABLE.CREATE.{STREAM}.{name}"), &request).map(drop)
    }

    /// Pulls a batch, reads it, and waits until its acknowledgement is confirmed.
    pub(crate) fn consume(&mut self, name: &str, batch: usize, digest: &mut Digest) -> Result<()> {
        self.send(&format!("$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{name}"), &batch.to_string())?;
        for _ in 0..batch {
            digest.add_json(self.receive()?)?;
        }
        let reply_to = self.head.split(' ').nth(3).context("a message cannot be acknowledged")?;
        self.send(&String::from(reply_to), "+ACK")?;
        ensure!(self.receive()?.is_empty(), "NATS sent a message that was not pulled");
        Ok(())
    }

    /// Fails unless the consumer has acknowledged all of the stream.
    pub(crate) fn expect_acknowledged(&mut self, name: &str, rows: usize) -> Result<()> {
        self.send(&format!("$JS.API.CONSUMER.INFO.{STREAM}.{name}"), "")?;
        let floor = &self.answer()?["ack_floor"]["stream_seq"];
        ensure!(floor == rows, "NATS has {floor} of {rows} events acknowledged");
        Ok(())
    }

    fn call(&mut self, method: &str, request: &Value) -> Result<Value> {
        self.send(&format!("$JS.API.{method}"), &request.to_string())?;
        self.answer()
    }

    fn answer(&mut self) -> Result<Value> {
        let answer: Value = serde_json::from_slice(self.receive()?)?;
        ensure!(answer.get("error").is_none(), "NATS refused a request: {answer}");
        Ok(answer)
    }

    fn send(&mut self, subject: &str, payload: &str) -> Result<()> {
        Ok(write!(self.output, "PUB {subject} inbox {}\r\n{payload}\r\n", payload.len())?)
    }

    fn receive(&mut self) -> Result<&[u8]> {
        loop {
            self.output.flush()?;
            self.head.clear();
            self.input.read_line(&mut self.head).context("NATS did not answer")?;
            match self.head.get(..4) {
                Some("MSG ") => break,
                Some("PING") => self.output.write_all(b"PONG\r\n")?,
                Some("INFO") => {}
                _ => bail!("NATS sent {:?}", self.head),
            }
        }
        let length: usize = self.head.trim_end().rsplit(' ').next().unwrap_or_default().parse()?;
        self.payload.resize(length + 2, 0);
        self.input.read_exact(&mut self.payload)?;
        Ok(&self.payload[..length])
    }
}
