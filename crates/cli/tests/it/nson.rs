//! The HTTP side of the NoSQL protocol: framing, limits and who may call.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::Bytes;
use rowonce_wire::nosql::{
    ConsumerRequest, CreateConsumer, Error, ErrorCode, MAX_REQUEST_BYTES, Operation, PollRequest,
    Put, Request, Response, Start, TableRequest, TableStart,
};
use rowonce_wire::nson::{MAX_DEPTH, MAX_VALUES, Value};

use crate::support::{Folder, Server};

const POST: &str = "POST /V2/nosql/data";
const HOST: &str = "Host: localhost";
const LIST: Operation = Operation::ListTables { start: 0, limit: 0, namespace: None };

/// The head of the response, and its body.
fn exchange(server: &Server, line: &str, headers: &str, body: &[u8]) -> (String, Bytes) {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    let length = match headers.contains("chunked") {
        true => String::new(),
        false => format!("Content-Length: {}\r\n", body.len()),
    };
    let rest = format!("{length}x-nosql-request-id: 41\r\nConnection: close");
    write!(socket, "{line} HTTP/1.1\r\n{headers}\r\n{rest}\r\n\r\n").unwrap();
    socket.write_all(body).unwrap();
    let mut response = Vec::new();
    socket.read_to_end(&mut response).unwrap();
    let body = response.split_off(memchr::memmem::find(&response, b"\r\n\r\n").unwrap() + 4);
    (response.try_into().unwrap(), body.into())
}

/// Whatever goes wrong, the status is 200 and the id is repeated.
fn post(server: &Server, headers: &str, body: &[u8]) -> Bytes {
    let (head, body) = exchange(server, POST, headers, body);
    assert!(head.starts_with("HTTP/1.1 200") && head.contains("request-id: 41\r"), "{head}");
    body
}

fn call(server: &Server, headers: &str, request: Request) -> Result<Response, Error> {
    Response::decode(&request.operation, &post(server, headers, &request.encode()))
}

fn on_table(operation: Operation) -> Request {
    Request { table: Some("t".into()), ..Request::new(operation) }
}

fn put(value: Value) -> Request {
    let row = vec![("id".into(), 1.into()), ("v".into(), value)];
    on_table(Operation::Put(Put { row, ..Put::default() }))
}

/// The OCID of the new table `t`.
fn create_table(server: &Server, headers: &str) -> String {
    let statement = Some("CREATE TABLE t(id INTEGER, v STRING, PRIMARY KEY(id))".into());
    let create = Operation::Table(TableRequest { statement, ..TableRequest::default() });
    match call(server, headers, Request::new(create)).unwrap() {
        Response::Table(table) => table.ocid.unwrap(),
        other => panic!("{other:?}"),
    }
}

fn metrics(server: &Server) -> String {
    exchange(server, "GET /metrics", HOST, b"").1.to_vec().try_into().unwrap()
}

#[test]
fn bad_requests_get_errors_that_name_the_cause() {
    let folder = Folder::new();
    let server = folder.serve();
    let list = Request::new(LIST).encode();
    let deep = (0..MAX_DEPTH).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    let malformed = ErrorCode::BAD_PROTOCOL_MESSAGE;
    for (body, code, part) in [
        (vec![], malformed, "no protocol version"),
        (list[..list.len() - 1].to_vec(), malformed, "ends in the middle"),
        ([&list[..], b"x"].concat(), malformed, "follow the end"),
        (vec![0, 4, 6, 0, 0, 0, 4, 0x7f, 0xff, 0xff, 0xff], malformed, "2147483647 items"),
        (vec![0, 4, 6, 0, 0, 0, 4, 0, 0, 0, 0], malformed, "`h` is missing"),
        (put(deep).encode(), malformed, "levels deep"),
        (put(Value::Array(vec![Value::Null; MAX_VALUES])).encode(), malformed, "values"),
        (vec![0, 3, 11], ErrorCode::UNSUPPORTED_PROTOCOL, "version 3"),
        (vec![0; MAX_REQUEST_BYTES + 1], ErrorCode::REQUEST_SIZE_LIMIT, "send less"),
        (Request::new(Operation::Unsupported(7)).encode(), ErrorCode::OPERATION_NOT_SUPPORTED, "7"),
    ] {
        let error = Response::decode(&LIST, &post(&server, HOST, &body)).unwrap_err();
        assert!(error.code == code && error.message.contains(part), "{part}: {error:?}");
    }
    call(&server, HOST, Request::new(LIST)).unwrap();
    let metrics = metrics(&server);
    assert!(metrics.contains(r#"calls_total{method="NoSQL",code="17"} 7"#), "{metrics}");
    assert!(metrics.contains(r#"calls_total{method="NoSQL ListTables",code="Ok"} 1"#));
}

#[test]
fn chunked_bodies_absolute_urls_and_probes_are_understood() {
    let folder = Folder::new();
    let server = folder.serve();
    let list = Request::new(LIST).encode();
    let chunked = |body: &[u8]| {
        let framed = [format!("{:x}\r\n", body.len()).as_bytes(), body, b"\r\n0\r\n\r\n"].concat();
        let headers = "Host: localhost\r\nTransfer-Encoding: chunked";
        Response::decode(&LIST, &post(&server, headers, &framed))
    };
    chunked(&list).unwrap();
    let oversized = chunked(&vec![0; MAX_REQUEST_BYTES + 1]).unwrap_err();
    assert_eq!(oversized.code, ErrorCode::REQUEST_SIZE_LIMIT);

    let absolute = format!("POST {}/V2/nosql/data", server.url);
    Response::decode(&LIST, &exchange(&server, &absolute, HOST, &list).1).unwrap();
    let (head, _) = exchange(&server, "HEAD /V2/nosql/data", HOST, b"");
    assert!(head.contains("features=1") && head.contains("serial-version: 4"), "{head}");
}

#[test]
fn headers_choose_the_dataset_and_the_project() {
    let folder = Folder::new();
    let server = folder.serve_with("--project own");
    for (header, table) in [
        ("x-nosql-default-ns: ", "own.nosql.t"),
        ("x-nosql-default-ns: ns", "own.ns.t"),
        ("x-nosql-default-ns: ns\r\nx-nosql-compartment-id: shop", "own.shop.t"),
        ("x-rowonce-project: other", "other.nosql.t"),
    ] {
        create_table(&server, &format!("{HOST}\r\n{header}"));
        folder.ok(&format!("show {table} --endpoint {}", server.url));
    }
}

#[test]
fn a_large_row_comes_back_whole() {
    let folder = Folder::new();
    let server = folder.serve();
    create_table(&server, HOST);
    let text = Value::from("0123456789".repeat(40_000));
    call(&server, HOST, put(text.clone())).unwrap();
    let get = Operation::Get { key: vec![("id".into(), 1.into())], eventual: false };
    let Ok(Response::Get(Some(row))) = call(&server, HOST, on_table(get)) else { panic!() };
    assert!(row.value[1].1 == text);
}

#[test]
fn web_pages_cannot_call() {
    let folder = Folder::new();
    let server = folder.serve();
    for headers in ["Host: rebound.example", "Host: localhost\r\nOrigin: http://other.example"] {
        let error = call(&server, headers, Request::new(LIST)).unwrap_err();
        assert_eq!(error.code, ErrorCode::UNAUTHORIZED);
    }
}

#[test]
fn the_token_is_a_bearer_token_or_the_password_of_a_login() {
    let folder = Folder::with("token", "se:cret\n");
    let server = folder.serve_with("--token-file token");
    let with = |authorization: &str| format!("{HOST}\r\nAuthorization: {authorization}");
    // `ann:se:cret` and `ann:wrong`
    let (right, wrong) = ("Basic YW5uOnNlOmNyZXQ=", "Basic YW5uOndyb25n");
    for (headers, part) in [
        (HOST.into(), "needs its token"),
        (with("Bearer wrong"), "not this server's"),
        (with(right), "needs its token"),
    ] {
        let error = call(&server, &headers, Request::new(LIST)).unwrap_err();
        assert!(error.code == ErrorCode::INVALID_AUTHORIZATION && error.message.contains(part));
    }
    call(&server, &with("Bearer se:cret"), Request::new(LIST)).unwrap();

    let security = |step: &str, authorization: &str| {
        let line = format!("GET /V2/nosql/security/{step}");
        let (head, body) = exchange(&server, &line, &with(authorization), b"");
        let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        (head[9..12].to_owned(), answer)
    };
    for (step, authorization) in [("login", right), ("renew", "Bearer se:cret")] {
        let (_, answer) = security(step, authorization);
        assert!(answer["token"] == "se:cret" && answer["expireAt"].is_u64(), "{answer}");
    }
    assert_eq!(security("logout", "Bearer se:cret").0, "200");
    assert_eq!(security("login", wrong).0, "401");
    assert_eq!(security("renew", "Bearer wrong").0, "401");
}

#[test]
fn sigterm_ends_a_waiting_poll() {
    let folder = Folder::new();
    let mut server = folder.serve();
    let ocid = create_table(&server, HOST);
    let enable = TableRequest { streaming: Some(true), ..TableRequest::default() };
    call(&server, HOST, on_table(Operation::Table(enable))).unwrap();
    let create = Operation::Consumer(ConsumerRequest::Create(CreateConsumer {
        group: "g".into(),
        tables: vec![TableStart { ocid, start: Start::Latest, remove: false }],
        ..CreateConsumer::default()
    }));
    let Response::Consumer { cursor: Some(cursor) } =
        call(&server, HOST, Request::new(create)).unwrap()
    else {
        panic!("no cursor")
    };
    let poll = Operation::Poll(PollRequest { cursor, limit: 1, wait_ms: 600_000 });
    let error = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| call(&server, HOST, Request::new(poll)));
        while !metrics(&server).contains("rowonce_open_polls 1") && !waiting.is_finished() {}
        server.terminate(&folder);
        waiting.join().unwrap().unwrap_err()
    });
    assert!(error.is_retryable() && error.message.contains("stopping"), "{error:?}");
    assert!(server.process.0.wait().unwrap().success());
}
