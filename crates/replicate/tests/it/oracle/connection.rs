//! The real driver, as far as it gets with a listener that is not Oracle's.

use std::sync::Arc;

use rowonce_replicate::source::oracle::{Options, Oracle};
use rowonce_replicate::source::{
    Connection, Error, ErrorKind, Scope, Secret, Server, Source, TableId, Tls, TlsMode,
};
use rowonce_replicate::{Mode, Selection};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

fn connection(listener: &TcpListener, tls: Tls) -> Connection {
    Connection {
        host: "127.0.0.1".into(),
        port: listener.local_addr().unwrap().port(),
        user: "app".into(),
        password: Secret("hunter2".into()),
        database: "shop.example".into(),
        tls,
    }
}

async fn failure(connection: Connection) -> Error {
    let scope = Scope::new(Selection::default(), Mode::Merge);
    let error = Oracle::new(connection, Options::default(), scope).tables().await.unwrap_err();
    assert!(!error.message.contains("hunter2"));
    error
}

#[tokio::test]
async fn the_first_packet_is_tls_exactly_when_that_is_asked_for() {
    use TlsMode::*;
    for (mode, is_tls) in [(Disable, false), (Prefer, false), (Require, true), (VerifyFull, true)] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let connection = connection(&listener, Tls { mode, ..Tls::default() });
        let (error, packet) = tokio::join!(failure(connection), async move {
            let mut packet = [0; 5];
            listener.accept().await.unwrap().0.read_exact(&mut packet).await.unwrap();
            packet
        });
        assert_eq!(packet[..2] == [0x16, 3], is_tls, "{mode:?}");
        assert_eq!(error.kind, ErrorKind::Unavailable, "{error}");
        assert!(error.message.starts_with("cannot log in to Oracle at 127.0.0.1:"), "{error}");
    }
}

#[tokio::test]
async fn only_a_trusted_listener_with_the_hosts_name_hears_of_the_service() {
    for (name, is_trusted) in [("127.0.0.1", true), ("127.0.0.1", false), ("other", true)] {
        let made = rcgen::generate_simple_self_signed([name.into()]).unwrap();
        let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        #[allow(deprecated, reason = "ring builds with nothing but a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key)
            .unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let ca_certificate = is_trusted.then(|| made.cert.pem());
        let tls = Tls { mode: TlsMode::VerifyFull, ca_certificate, ..Tls::default() };
        let connection = connection(&listener, tls);
        let (error, heard) = tokio::join!(failure(connection), async move {
            let socket = listener.accept().await.unwrap().0;
            let mut stream = TlsAcceptor::from(Arc::new(config)).accept(socket).await.ok()?;
            let mut heard = Vec::new();
            while !String::from_utf8_lossy(&heard).contains("(SERVICE_NAME=shop.example)") {
                assert_ne!(stream.read_buf(&mut heard).await.unwrap(), 0);
            }
            Some(())
        });
        assert_eq!(heard.is_some(), is_trusted && name == "127.0.0.1", "{error}");
        assert_eq!(error.message.contains("certificate"), heard.is_none(), "{error}");
    }
}

#[tokio::test]
async fn settings_that_the_driver_cannot_honour_are_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    fn identity() -> Option<(String, Secret)> {
        Some(("chain".into(), Secret("hunter2".into())))
    }
    type Change = fn(&mut Connection);
    let cases: [(Change, &str); 7] = [
        (|it| it.host = "127.0.0.1)".into(), "neither a name nor an address"),
        (|it| it.database = "shop)(".into(), "not a service's name"),
        (|it| it.database.clear(), "not a service's name"),
        (|it| it.tls.server_name = Some("other".into()), "no other name"),
        (|it| it.tls.ca_certificate = Some("junk".into()), "not PEM"),
        (|it| it.tls.client_identity = identity(), "openssl pkcs8"),
        (
            |it| (it.tls.ca_certificate, it.tls.client_identity) = (Some("a".into()), identity()),
            "not both",
        ),
    ];
    for (change, message) in cases {
        let mut connection =
            connection(&listener, Tls { mode: TlsMode::Require, ..Tls::default() });
        change(&mut connection);
        let error = failure(connection).await;
        assert!(error.kind == ErrorKind::Refused && error.message.contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_reader_asks_for_a_service_or_a_sid() {
    for (server, keyword) in [(Server::Oracle, "SERVICE_NAME"), (Server::OracleSid, "SID")] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let reader = server.reader(connection(&listener, Tls::default())).unwrap();
        let table = TableId::new("S", "T");
        let (read, ()) = tokio::join!(reader.read(&table), async move {
            let (mut socket, mut heard) = (listener.accept().await.unwrap().0, Vec::new());
            while !String::from_utf8_lossy(&heard).contains(&format!("({keyword}=shop.example)")) {
                assert_ne!(socket.read_buf(&mut heard).await.unwrap(), 0);
            }
        });
        assert_eq!(read.err().unwrap().kind, ErrorKind::Unavailable);
    }
}
