//! Requests that no client library would send, over real gRPC.

use std::io::Write;

use bytes::{Buf, Bytes};
use flate2::Compression;
use flate2::write::GzEncoder;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use prost::Message;
use prost::encoding::bytes::encode;
use rowonce::Code;
use rowonce_wire::storage::AppendRowsResponse;
use rowonce_wire::storage::append_rows_response::Response;
use tokio::net::TcpStream;

use crate::support::{Folder, Server};

const STREAM: &str = "projects/local/datasets/d/tables/t/streams/_default";
/// A descriptor's `optional int64 id = 1`.
const ID_FIELD: &[u8] = b"\x12\x0a\x0a\x02id\x18\x01\x20\x01\x28\x03";
const ROW: &[u8] = b"\x08\x02";

/// A server whose table has the row `{"id": 1}`.
struct Target {
    server: Server,
    folder: Folder,
}

/// How a call went: its in-band codes, and its status and message.
#[derive(Debug)]
struct Outcome {
    replies: Vec<Code>,
    code: Code,
    message: String,
}

impl Target {
    fn new() -> Self {
        let folder = Folder::with("a.csv", "id\n1\n");
        let server = folder.serve();
        folder.ok(&format!("load local.d.t a.csv --to {}", server.url));
        Self { server, folder }
    }

    async fn connect(&self) -> SendRequest<Bytes> {
        let socket = TcpStream::connect(self.server.address()).await.unwrap();
        let (client, connection) = h2::client::handshake(socket).await.unwrap();
        tokio::spawn(connection);
        client
    }

    /// Begins a call on a connection of its own.
    async fn open(&self, method: &str, body: Vec<u8>) -> (ResponseFuture, SendStream<Bytes>) {
        let service = "google.cloud.bigquery.storage.v1.BigQueryWrite";
        let request = http::Request::post(format!("{}/{service}/{method}", self.server.url))
            .header("content-type", "application/grpc")
            .header("grpc-encoding", "gzip");
        let mut client = self.connect().await.ready().await.unwrap();
        let (response, mut sender) = client.send_request(request.body(()).unwrap(), false).unwrap();
        sender.send_data(body.into(), false).unwrap();
        (response, sender)
    }

    async fn call(&self, method: &str, body: Vec<u8>) -> Outcome {
        let (response, mut sender) = self.open(method, body).await;
        sender.send_data(Bytes::new(), true).ok();
        outcome(response).await
    }

    async fn ends(&self, method: &str, body: Vec<u8>, part: &str) {
        let Outcome { code, message, .. } = self.call(method, body).await;
        assert!(code == Code::InvalidArgument && message.contains(part), "{part}: {message}");
    }

    /// Another client can write, and nothing else was stored.
    async fn is_unharmed(&self) {
        let outcome = self.call("AppendRows", frame(&append(ID_FIELD, &[ROW]))).await;
        assert_eq!((&outcome.replies[..], outcome.code), (&[Code::Ok][..], Code::Ok));
        assert_eq!(
            self.folder.column(&format!("local.d.t --to {}", self.server.url), "id"),
            [1, 2]
        );
    }
}

async fn outcome(response: ResponseFuture) -> Outcome {
    let (head, mut body) = response.await.unwrap().into_parts();
    let (mut replies, mut headers) = (Vec::new(), head.headers);
    if !headers.contains_key("grpc-status") {
        replies = in_band_codes(&mut body).await;
        headers = body.trailers().await.unwrap().unwrap();
    }
    let text = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let code = text("grpc-status").parse().unwrap();
    let code = rowonce::Status { code, ..Default::default() }.code();
    Outcome { replies, code, message: text("grpc-message").replace("%20", " ") }
}

async fn in_band_codes(body: &mut RecvStream) -> Vec<Code> {
    let mut received = Vec::new();
    while let Some(data) = body.data().await {
        let data = data.unwrap();
        body.flow_control().release_capacity(data.len()).unwrap();
        received.extend(data);
    }
    let (mut rest, mut codes) = (&received[..], Vec::new());
    while !rest.is_empty() {
        let (_, length) = (rest.get_u8(), rest.get_u32());
        codes.push(match AppendRowsResponse::decode(rest.copy_to_bytes(length as usize)) {
            Ok(AppendRowsResponse { response: Some(Response::Error(status)), .. }) => status.code(),
            reply => reply.map(|_| Code::Ok).unwrap(),
        });
    }
    codes
}

fn field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoded = Vec::new();
    encode(number, &content.as_ref().to_vec(), &mut encoded);
    encoded
}

fn append(descriptor: &[u8], rows: &[&[u8]]) -> Vec<u8> {
    let rows: Vec<_> = rows.iter().flat_map(|row| field(1, row)).collect();
    let data = [field(1, field(1, descriptor)), field(2, rows)].concat();
    [field(1, STREAM), field(4, data)].concat()
}

fn header(is_compressed: bool, length: usize) -> Vec<u8> {
    [&[is_compressed.into()][..], &u32::try_from(length).unwrap().to_be_bytes()].concat()
}

fn frame(message: &[u8]) -> Vec<u8> {
    [&header(false, message.len()), message].concat()
}

fn gzipped(message: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(message).unwrap();
    let compressed = encoder.finish().unwrap();
    [header(true, compressed.len()), compressed].concat()
}

#[tokio::test]
async fn broken_and_oversized_messages_end_their_call() {
    let target = Target::new();
    for method in ["AppendRows", "CreateWriteStream"] {
        for (body, part) in [
            (frame(b"\x0a\x7fshort"), "not valid protobuf"),
            (frame(b"\x0a\x01\xff"), "not valid protobuf"),
            (frame(&[15 << 3 | 3; 100_000]), "not valid protobuf"),
            (header(false, 100), "in the middle of a request"),
            (header(false, u32::MAX as usize), "too large"),
            ([header(true, 3), b"zip".into()].concat(), "not valid gzip"),
            (gzipped(&vec![0; 25 << 20]), "too large"),
        ] {
            target.ends(method, body, part).await;
        }
    }
    target.ends("CreateWriteStream", Vec::new(), "without a request").await;
    target.is_unharmed().await;
}

#[tokio::test]
async fn countless_tiny_entries_are_refused_before_they_are_decoded() {
    let target = Target::new();
    let many = |number| field(number, []).repeat(1 << 20);
    for (method, message) in [
        ("AppendRows", append(&many(2), &[ROW])),
        ("AppendRows", append(&field(3, many(3)), &[ROW])),
        // The uninterpreted options of an enum.
        ("AppendRows", append(&field(4, field(3, many(999))), &[ROW])),
        ("AppendRows", [append(ID_FIELD, &[ROW]), many(7)].concat()),
        ("CreateWriteStream", field(2, field(5, many(1)))),
        ("BatchCommitWriteStreams", many(2)),
    ] {
        target.ends(method, frame(&message), "entries besides its rows").await;
    }
    target.is_unharmed().await;
}

#[tokio::test]
async fn malformed_writer_schemas_end_their_call() {
    let target = Target::new();
    let deep = (0..2000).fold(Vec::new(), |inner, _| field(3, inner));
    let arrow = [field(1, STREAM), field(5, field(1, field(1, [0xff; 64])))].concat();
    for (message, part) in [
        (append(&deep, &[ROW]), "recursion limit"),
        (append(&ID_FIELD.repeat(2), &[ROW]), "Invalid proto schema"),
        (append(&field(2, []), &[ROW]), "Invalid proto schema"),
        (arrow, "Arrow"),
    ] {
        target.ends("AppendRows", frame(&message), part).await;
    }
    target.is_unharmed().await;
}

#[tokio::test]
async fn bad_rows_are_refused_in_band() {
    let target = Target::new();
    let (nested, oversized) = (vec![15 << 3 | 3; 100_000], field(15, vec![0; 20 << 20]));
    let rows = [&b"\x08"[..], b"\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", &nested, &oversized];
    let mut requests: Vec<_> = rows.iter().map(|row| append(ID_FIELD, &[ROW, row])).collect();
    requests.push(append(ID_FIELD, &[]));
    let outcome =
        target.call("AppendRows", requests.iter().flat_map(|it| frame(it)).collect()).await;
    assert_eq!((outcome.replies, outcome.code), (vec![Code::InvalidArgument; 5], Code::Ok));
    target.is_unharmed().await;
}

#[tokio::test]
async fn a_damaged_arrow_batch_is_refused_in_band() {
    let target = Target::new();
    let columns = rowonce_rows::arrow::arrow_schema(&"id:INT64".parse().unwrap());
    let schema = rowonce_rows::arrow::ipc::schema_message(&columns);
    let request = |batch: &[u8]| {
        let data = [field(1, field(1, &schema)), field(2, field(1, batch))].concat();
        frame(&[field(1, STREAM), field(5, data)].concat())
    };
    let batches = [&[0xff; 64][..], b"\xff\xff\xff\xff\xff\xff\xff\x7f", &schema];
    let outcome = target.call("AppendRows", batches.into_iter().flat_map(request).collect()).await;
    assert_eq!((outcome.replies, outcome.code), (vec![Code::InvalidArgument; 3], Code::Ok));
    target.is_unharmed().await;
}

#[tokio::test]
async fn a_client_that_reads_no_replies_holds_up_nobody() {
    let target = Target::new();
    // Each is large, so it takes a share of the budget, and has 100 row errors in its reply.
    let padding = field(15, vec![0; 1 << 20]);
    let mut rows = vec![&b"\x08"[..]; 100];
    rows.push(&padding);
    let (unread, mut sender) =
        target.open("AppendRows", frame(&append(ID_FIELD, &rows)).repeat(200)).await;
    sender.send_data(Bytes::new(), true).unwrap();
    let (head, mut body) = unread.await.unwrap().into_parts();
    assert!(head.status.is_success());
    // Until the server may send no more.
    let mut window = 65_535;
    while window > 0 {
        window -= body.data().await.unwrap().unwrap().len();
    }
    let large = frame(&append(ID_FIELD, &[b"\x08", &field(15, vec![0; 19 << 20])]));
    assert_eq!(target.call("AppendRows", large).await.replies, [Code::InvalidArgument]);
    target.is_unharmed().await;
}

#[tokio::test]
async fn a_client_that_stops_in_a_large_request_is_ended() {
    let target = Target::new();
    let (response, _sender) = target.open("AppendRows", header(false, 24 << 20)).await;
    target.is_unharmed().await;
    assert_eq!(outcome(response).await.code, Code::DeadlineExceeded);
}
