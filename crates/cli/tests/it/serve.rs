//! Starting and stopping the server, and who may reach it.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{Folder, Server};

const DATASETS: &str = "/bigquery/v2/projects/p/datasets";

/// The HTTP status and the rest of the response.
fn http(server: &Server, request: &str, headers: &str, body: &str) -> (u16, String) {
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
        let (actual, response) = http(&server, &request, "Host: localhost", body);
        assert!(actual == status && response.contains(part), "{request}: {response}");
    }
}

#[test]
fn an_address_beyond_loopback_needs_consent() {
    Folder::new().run("serve --listen 0.0.0.0:0").fails(1, &["0.0.0.0", "--no-auth"]);
}

#[test]
fn a_port_in_use_is_named() {
    let folder = Folder::new();
    let server = folder.serve();
    let second = folder.run(&format!("serve --listen {}", server.address()));
    second.fails(1, &[server.address(), "in use", "--listen"]);
}

#[test]
fn sigterm_ends_the_server_with_success() {
    let folder = Folder::new();
    let mut server = folder.serve();
    let kill = format!("kill -TERM {}", server.process.0.id());
    assert!(folder.program("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!(server.process.0.wait().unwrap().code(), Some(0));
}
