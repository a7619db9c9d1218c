//! An HTTP server that shows a test each request, and answers as it is told.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use rowonce_transport::NosqlApi;
use rowonce_transport::remote::NosqlRemote;
use rowonce_wire::nosql::{Error, ErrorCode, Operation, Request, Response};

pub(crate) struct Mock {
    pub(crate) url: String,
    seen: Receiver<Seen>,
}

#[derive(Clone)]
pub(crate) struct Seen {
    /// The method and the path.
    pub(crate) target: String,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Vec<u8>,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    /// Each line ends with CRLF.
    pub(crate) headers: String,
    pub(crate) body: Vec<u8>,
}

impl Mock {
    pub(crate) fn new(mut answer: impl FnMut(&Seen) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (tell, seen)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
        std::thread::spawn(move || {
            for mut socket in listener.incoming().map(Result::unwrap) {
                let request = Seen::read(BufReader::new(&socket));
                let Reply { status, headers, body } = answer(&request);
                tell.send(request).unwrap();
                let head = format!("HTTP/1.1 {status} -\r\n{headers}Connection: close\r\n\r\n");
                socket.write_all(head.as_bytes()).and_then(|()| socket.write_all(&body)).ok();
            }
        });
        Self { url, seen }
    }

    /// The requests since the last look.
    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.try_iter().collect()
    }
}

impl Seen {
    fn read(mut socket: impl BufRead) -> Self {
        let mut lines = (&mut socket).lines().map(Result::unwrap).take_while(|it| !it.is_empty());
        let target = lines.next().unwrap().replace(" HTTP/1.1", "");
        let split = |line: String| line.split_once(": ").map(|it| (it.0.into(), it.1.into()));
        let headers: HashMap<String, String> = lines.filter_map(split).collect();
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        let mut body = Vec::new();
        socket.take(length).read_to_end(&mut body).unwrap();
        Self { target, headers, body }
    }

    pub(crate) fn reply(&self, body: Vec<u8>) -> Reply {
        let headers = format!("x-nosql-request-id: {}\r\n", self.headers["x-nosql-request-id"]);
        Reply { status: 200, headers, body }
    }

    /// It answers both kinds of request that the tests make.
    pub(crate) fn succeed(&self) -> Reply {
        self.reply(Response::Table(<_>::default()).encode())
    }

    pub(crate) fn fail(&self, code: ErrorCode) -> Reply {
        self.reply(Error::new(code, "scripted").encode())
    }
}

impl Reply {
    pub(crate) fn plain(status: u16, body: &str) -> Self {
        Self { status, headers: String::new(), body: body.into() }
    }
}

pub(crate) fn get_table() -> Request {
    Request::new(Operation::GetTable { operation_id: None })
}

pub(crate) async fn call(remote: &NosqlRemote) -> Result<Response, Error> {
    remote.call(get_table()).await
}
