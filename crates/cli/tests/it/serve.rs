//! Starting and stopping the server, and who may reach it.

use std::io::{Read, Write};
use std::net::TcpStream;

use rowonce::Client;
use serde_json::json;

use crate::support::{Folder, Server};

const HOST: &str = "Host: localhost";
const DATASETS: &str = "/bigquery/v2/projects/p/datasets";

/// The HTTP status and the rest of the response.
pub(crate) fn http(server: &Server, request: &str, headers: &str, body: &str) -> (u16, String) {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    let framing = format!("Connection: close\r\nContent-Length: {}", body.len());
    write!(socket, "{request} HTTP/1.1\r\n{headers}\r\n{framing}\r\n\r\n{body}").unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response)
}

#[test]
fn web_pages_cannot_drive_the_server() {
    let folder = Folder::new();
    let server = folder.serve();
    let status = |headers| http(&server, &format!("GET {DATASETS}"), headers, "").0;
    assert_eq!(status("Host: localhost:9050"), 200);
    assert_eq!(status("Host: [::1]:9050\r\nOrigin: http://[::1]:9050"), 200);
    assert_eq!(status("Host: rebound.example:9050"), 403);
    assert_eq!(status("Host: localhost:9050\r\nOrigin: http://other.example"), 403);
    assert_eq!(status("Host: localhost:9050\r\nOrigin: null"), 403);
}

#[test]
fn bad_rest_requests_get_bigquerys_errors() {
    let folder = Folder::new();
    let server = folder.serve();
    for (request, body, status, part) in [
        (format!("POST {DATASETS}"), "{", 400, "not JSON"),
        (format!("POST {DATASETS}"), "[]", 400, "datasetReference"),
        (format!("POST {DATASETS}"), r#"{"datasetReference":{"projectId":"q"}}"#, 400, "the URL"),
        (format!("GET {DATASETS}/a%20b"), "", 400, "a b"),
        (format!("GET {DATASETS}/d/tables/t"), "", 404, "notFound"),
        (format!("GET {DATASETS}/d/models"), "", 501, "does not serve"),
    ] {
        let (actual, response) = http(&server, &request, HOST, body);
        assert!(actual == status && response.contains(part), "{request}: {response}");
    }
}

#[test]
fn an_address_beyond_loopback_needs_consent() {
    Folder::new()
        .run("serve --listen 0.0.0.0:0")
        .fails(1, &["0.0.0.0", "--token-file", "--no-auth"]);
}

#[test]
fn a_port_in_use_is_named() {
    let folder = Folder::new();
    let server = folder.serve();
    let second = folder.run(&format!("serve --listen {}", server.address()));
    second.fails(1, &[server.address(), "in use", "--listen"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_answers_the_append_in_progress_and_exits_with_success() {
    let folder = Folder::new();
    let mut server = folder.serve_with("--faults");
    let client = Client::connect(&server.url).await.unwrap();
    let writer = client.writer("d.t").create_with(&"id:INT64".parse().unwrap());
    let writer = writer.ordered().await.unwrap();
    let slow = r#"{"call": "append", "fault": {"delay_ms": 500}}"#;
    assert_eq!(http(&server, "POST /rowonce/faults", HOST, slow).0, 200);
    let ack = writer.write_acked(&json!({"id": 1})).await.unwrap();
    while !http(&server, "GET /rowonce/faults", HOST, "").1.ends_with(r#"{"pending":0}"#) {}

    server.terminate(&folder);
    ack.await.unwrap();
    assert_eq!(server.process.0.wait().unwrap().code(), Some(0));
    assert_eq!(folder.column("d.t --data served", "id"), [1]);
}

#[test]
fn a_token_guards_everything_but_the_health_check() {
    let folder = Folder::with("tokens", "\u{feff}new\r\nold\r\n\r\n");
    folder.write("a.csv", "id\n1\n");
    let server = folder.serve_with("--token-file tokens");
    let status = |path: &str, token: &str| {
        let headers = format!("Host: any.example\r\nAuthorization: Bearer {token}");
        http(&server, &format!("GET {path}"), &headers, "").0
    };
    assert_eq!(
        [status(DATASETS, "new"), status("/metrics", "old"), status("/healthz", "")],
        [200; 3]
    );
    assert_eq!([status(DATASETS, "ne"), status(DATASETS, ""), status("/metrics", "x")], [401; 3]);

    let load = format!("load d.t a.csv --to {}", server.url);
    folder.run(&load).fails(1, &["--token-file"]);
    assert_eq!(folder.counts(&format!("{load} --token-file tokens")), [1, 1, 0]);
    folder.write("empty", "\n");
    folder.run("serve --listen 127.0.0.1:0 --token-file empty").fails(1, &["empty", "token"]);
}

#[test]
fn tls_needs_a_certificate_with_its_own_key() {
    let folder = Folder::new();
    folder.write_certificate();
    let server = folder.serve_with("--tls-cert cert.pem --tls-key key.pem");
    assert!(server.url.starts_with("https://"));
    assert_eq!(folder.json(&format!("ls --to {} --ca-cert cert.pem", server.url)), json!([]));

    folder.write("old.pem", folder.read("key.pem"));
    folder.write_certificate();
    for key in ["old.pem", "cert.pem"] {
        let serve = format!("serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key {key}");
        folder.run(&serve).fails(1, &["certificate and its key"]);
    }
}

#[test]
fn scripted_faults_need_their_flag_and_show_in_the_metrics() {
    let folder = Folder::with("a.csv", "id\n1\n2\n");
    let rules = r#"[{"call": "append", "fault": "lose_reply"},
                    {"call": "commit", "fault": {"fail": {"code": 14}}, "times": 2}]"#;
    let (status, response) = http(&folder.serve(), "POST /rowonce/faults", HOST, rules);
    assert!(status == 403 && response.contains("--faults"), "{response}");

    let server = folder.serve_with("--faults");
    assert_eq!(http(&server, "POST /rowonce/faults", HOST, r#"{"call": "nap"}"#).0, 400);
    assert_eq!(http(&server, "POST /rowonce/faults", HOST, rules).0, 200);
    folder.ok(&format!("load d.t a.csv --to {}", server.url));
    assert_eq!(folder.column(&format!("d.t --to {}", server.url), "id"), [1, 2]);
    let metrics = http(&server, "GET /metrics", HOST, "").1;
    for line in [
        r#"rowonce_calls_total{method="BatchCommitWriteStreams",code="Unavailable"} 2"#,
        r#"rowonce_calls_total{method="AppendRows",code="AlreadyExists"} 1"#,
        r#"rowonce_calls_total{method="POST /bigquery/v2/projects/{project}/datasets",code="Ok"} 1"#,
        "rowonce_read_rows_total 2",
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
}

#[test]
fn an_ephemeral_server_leaves_nothing_behind() {
    let folder = Folder::with("a.csv", "id\n1\n");
    std::fs::create_dir(folder.path("tmp")).unwrap();
    let mut serve =
        folder.command("serve --listen 127.0.0.1:0 --ephemeral --data served --log off");
    serve.env("TMPDIR", folder.path("tmp"));
    let mut server = Server::start(serve);
    folder.ok(&format!("load d.t a.csv --to {}", server.url));
    assert_eq!(folder.path("tmp").read_dir().unwrap().count(), 1);
    server.terminate(&folder);
    server.process.0.wait().unwrap();
    assert_eq!(folder.path("tmp").read_dir().unwrap().count(), 0);
    assert!(!folder.path("served").exists());
}
