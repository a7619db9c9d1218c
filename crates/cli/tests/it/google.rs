//! `--endpoint bigquery`, against our own server over TLS and a token endpoint on loopback.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::{Ended, Folder, Server};

struct FakeGoogle {
    folder: Folder,
    server: Server,
    /// The bodies of the token requests so far.
    token_requests: Arc<Mutex<Vec<String>>>,
}

impl FakeGoogle {
    /// The nth token is `token-n`. All but the first last an hour, and the server takes `accepted`.
    fn start(first_lasts_seconds: u32, accepted: &str) -> Self {
        let folder = Folder::with("tokens", accepted);
        folder.write_certificate();
        let (token_uri, token_requests) = token_endpoint(first_lasts_seconds);
        let user = json!({
            "type": "authorized_user", "client_id": "id", "client_secret": "the-secret",
            "refresh_token": "the-refresh-token", "token_uri": token_uri, "quota_project_id": "billed",
        });
        folder.write("user.json", user.to_string());
        let mut serve = folder.command(
            "serve --listen 127.0.0.1:0 --data served --tls-cert cert.pem --tls-key key.pem \
             --token-file tokens --log debug --faults",
        );
        serve.stderr(File::create(folder.path("server.log")).unwrap());
        Self { server: Server::start(serve), folder, token_requests }
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.folder.command(&format!("{words} --endpoint bigquery"));
        command
            .env("GOOGLE_APPLICATION_CREDENTIALS", "user.json")
            .env("ROWONCE_CA_CERT", "cert.pem");
        command.env("ROWONCE_BIGQUERY_URLS", &self.server.url).env("GOOGLE_CLOUD_PROJECT", "mine");
        command
    }

    fn run(&self, words: &str) -> Ended {
        self.command(words).output().unwrap().into()
    }
}

fn token_endpoint(first_lasts_seconds: u32) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("http://{}/token", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let noted = requests.clone();
    std::thread::spawn(move || {
        for (number, socket) in (1..).zip(listener.incoming().flatten()) {
            let mut reader = BufReader::new(&socket);
            let head =
                (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let length =
                head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let (length, mut body) = (length.last().unwrap(), String::new());
            reader.take(length).read_to_string(&mut body).unwrap();
            noted.lock().unwrap().push(body);

            let seconds = if number == 1 { first_lasts_seconds } else { 3600 };
            let token = format!("token-{number}");
            let token =
                json!({"access_token": token, "token_type": "Bearer", "expires_in": seconds});
            write!(&socket, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{token}").unwrap();
        }
    });
    (uri, requests)
}

#[test]
fn the_selftest_passes_with_a_token_routing_headers_and_gzip() {
    let google = FakeGoogle::start(3600, "token-1");
    let checks = google.run("selftest scratch").success();
    assert_eq!(checks.lines().filter(|line| line.starts_with("ok ")).count(), 8, "{checks}");
    assert_eq!(google.folder.json("ls scratch --data served --project mine"), json!([]));

    let [request] = &google.token_requests.lock().unwrap()[..] else { panic!("one token") };
    assert!(request.contains("the-refresh-token"));
    let log = google.folder.read("server.log");
    let calls = || log.lines().filter(|line| line.contains("a call begins"));
    assert!(calls().all(|call| call.contains("x-goog-user-project")));
    let table = "projects%2Fmine%2Fdatasets%2Fscratch%2Ftables%2F";
    for (method, routing) in [
        ("CreateWriteStream", format!("parent={table}")),
        ("GetWriteStream", format!("name={table}")),
        ("AppendRows", format!("write_stream={table}")),
        ("AppendRows", "write_location=projects%2Fmine%2Flocations%2Fus".into()),
        ("AppendRows", r#"encoding=Some("gzip")"#.into()),
        ("FlushRows", format!("write_stream={table}")),
        ("FinalizeWriteStream", format!("name={table}")),
        ("BatchCommitWriteStreams", format!("parent={table}")),
        ("CreateReadSession", format!("read_session.table={table}")),
    ] {
        assert!(calls().any(|call| call.contains(method) && call.contains(&routing)), "{routing}");
    }
    assert!(!log.contains("token-1"));
}

#[test]
fn an_expired_token_is_renewed_before_the_next_call() {
    let google = FakeGoogle::start(0, "token-2");
    google.folder.write("a.csv", "id\n1\n");
    let load = google.run("load d.t a.csv");
    assert_eq!(load.stderr.lines().next(), Some("Loading into d.t at BigQuery"));
    load.success();
    assert_eq!(google.token_requests.lock().unwrap().len(), 2);
    assert_eq!(google.folder.column("mine.d.t --data served", "id"), [1]);
}

#[test]
fn wrong_credentials_and_certificates_are_named_without_any_secret() {
    let google = FakeGoogle::start(3600, "another");
    google.run("ls").fails(1, &["token is not this server's"]);

    let run = |command: &mut Command| Ended::from(command.output().unwrap());
    google.folder.write("other.pem", rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
    run(google.command("ls").env("ROWONCE_CA_CERT", "other.pem")).fails(1, &["certificate"]);
    let plain = google.server.url.replace("https", "http");
    run(google.command("ls").env("ROWONCE_BIGQUERY_URLS", plain)).fails(1, &["https://"]);

    for content in ["the-secret", r#"{"type": "authorized_user", "client_id": ["the-secret"]}"#] {
        google.folder.write("user.json", content);
        let failed = google.run("ls");
        failed.fails(1, &["user.json", "gcloud auth application-default login"]);
        assert!(!failed.stderr.contains("the-secret"));
    }
}

#[test]
fn bigquery_has_no_change_streams_but_takes_those_of_a_pipe() {
    let google = FakeGoogle::start(3600, "token-1");
    google.folder.write("a.csv", "id,v\n1,old\n1,new\n");
    google.folder.ok("load d.t a.csv");
    google.run("pipe local d.t d.t --group g --key id --once").success();
    assert_eq!(google.folder.column("mine.d.t --data served", "v"), ["new"]);
    for words in ["tail d.t", "groups ls"] {
        google.run(words).fails(1, &["BigQuery has no change streams"]);
    }
}
