//! The OCI configuration file, and the signatures made from it.

use std::collections::HashMap;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::digest::{SHA256, digest};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rowonce_transport::NosqlApi;
use rowonce_transport::remote::{NosqlEndpoint, NosqlRemote, OciConfig};
use rowonce_wire::nosql::{ErrorCode, Operation, Request};
use tempfile::TempDir;

use crate::mock::{Mock, Seen, call};

/// Made for these tests, and known to no service.
const PKCS8: &[u8] = include_bytes!("throwaway-key.der");
const TENANCY: &str = "ocid1.tenancy.oc1..t";
const KEY_ID: &str = "ocid1.tenancy.oc1..t/ocid1.user.oc1..u/aa:bb";
const CONFIG: &str = "[DEFAULT]\nuser=ocid1.user.oc1..u\nfingerprint=aa:bb\n\
                      tenancy=ocid1.tenancy.oc1..t\nregion=us-ashburn-1\nkey_file=HERE/key\n";

struct Files(TempDir);

impl Files {
    fn new(config: &str) -> Self {
        let files = Self(TempDir::new().unwrap());
        files.write("config", &config.replace("HERE", files.0.path().to_str().unwrap()));
        files.write("key", &pem("PRIVATE KEY", PKCS8));
        files
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn config(&self) -> OciConfig {
        OciConfig::new().file(self.0.path().join("config"))
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\nOCI_API_KEY\n", BASE64.encode(der))
}

fn signing(config: OciConfig, mock: &Mock) -> NosqlRemote {
    NosqlRemote::new(NosqlEndpoint::cloud(config).url(&mock.url)).unwrap()
}

/// The service's URL, or the refusal. Neither makes a connection.
fn outcome(config: OciConfig) -> String {
    let remote = NosqlRemote::new(NosqlEndpoint::cloud(config));
    remote.map_or_else(|status| status.message, |remote| remote.url())
}

/// Checks the signature from what arrived, as the service would. Gives its key's id and headers.
fn verify(seen: &Seen) -> [&str; 2] {
    let parts = seen.headers["authorization"].strip_prefix("Signature ").unwrap().split(',');
    let parts = parts.map(|part| part.split_once('=').unwrap());
    let parts: HashMap<_, _> = parts.map(|(name, value)| (name, value.trim_matches('"'))).collect();
    assert_eq!([parts["algorithm"], parts["version"]], ["rsa-sha256", "1"]);
    let lines = parts["headers"].split(' ').map(|name| match name {
        "(request-target)" => format!("{name}: {}", seen.target.replace("POST", "post")),
        _ => format!("{name}: {}", seen.headers[name]),
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    let key = RsaKeyPair::from_pkcs8(PKCS8).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public());
    public.verify(text.as_bytes(), &BASE64.decode(parts["signature"]).unwrap()).unwrap();
    assert!(httpdate::parse_http_date(&seen.headers["date"]).unwrap() <= SystemTime::now());
    assert_eq!(seen.headers["host"], "127.0.0.1");
    [parts["keyId"], parts["headers"]]
}

#[tokio::test]
async fn requests_are_signed_with_either_form_of_key() {
    let (files, mock) = (Files::new(CONFIG), Mock::new(Seen::succeed));
    // PKCS#8 puts 26 bytes before the PKCS#1 form.
    for key in [pem("PRIVATE KEY", PKCS8), pem("RSA PRIVATE KEY", &PKCS8[26..])] {
        files.write("key", &format!("\u{feff}{}", key.replace('\n', "\r\n")));
        let remote = signing(files.config(), &mock);
        call(&remote).await.unwrap();
        let ddl = Request::new(Operation::Table(<_>::default()));
        remote.call(Request { compartment: Some("shop".into()), ..ddl }).await.unwrap();

        let [get, ddl] = &mock.seen()[..] else { panic!("two requests were made") };
        assert_eq!(verify(get), [KEY_ID, "(request-target) host date"]);
        let all = "(request-target) host date content-length content-type x-content-sha256";
        assert_eq!(verify(ddl), [KEY_ID, all]);
        assert_eq!(ddl.headers["x-content-sha256"], BASE64.encode(digest(&SHA256, &ddl.body)));
        assert_eq!([get, ddl].map(|it| &it.headers["x-nosql-compartment-id"]), [TENANCY, "shop"]);
    }
}

#[tokio::test]
async fn a_session_token_is_read_again_when_it_is_refused() {
    let files = Files::new(&format!("{CONFIG}[session]\nsecurity_token_file=HERE/token\n"));
    files.write("token", "old\n");
    let mock = Mock::new(|seen| match verify(seen)[0] {
        "ST$new" => seen.succeed(),
        _ => seen.fail(ErrorCode::INVALID_AUTHORIZATION),
    });
    let remote = signing(files.config().profile("session"), &mock);
    assert_eq!(call(&remote).await.unwrap_err().code, ErrorCode::INVALID_AUTHORIZATION);
    files.write("token", "new\n");
    call(&remote).await.unwrap();
}

#[tokio::test]
async fn a_file_is_read_however_it_was_saved() {
    let mock = Mock::new(Seen::succeed);
    for text in [
        format!("\u{feff}{}", CONFIG.replace('\n', "\r\n")),
        format!("# mine\n\n; too\n{}", CONFIG.replace('\n', " # TODO\n  ")),
        CONFIG.replace('=', " = ").replace("user =", "USER ="),
        CONFIG.replace('=', ": ").replace("HERE/key", "\"HERE/key\""),
        CONFIG.replace('\n', "\r"),
    ] {
        call(&signing(Files::new(&text).config(), &mock)).await.unwrap();
        assert_eq!(verify(&mock.seen()[0])[0], KEY_ID);
    }
}

#[test]
fn the_region_and_the_realm_give_the_address() {
    let files =
        Files::new(&format!("{CONFIG}[gov]\ntenancy=ocid1.tenancy.oc4..t\nregion=uk-gov-london-1"));
    for (config, url) in [
        (files.config(), "https://nosql.us-ashburn-1.oci.oraclecloud.com"),
        (files.config().region("EU_PARIS_1"), "https://nosql.eu-paris-1.oci.oraclecloud.com"),
        (files.config().profile("gov"), "https://nosql.uk-gov-london-1.oci.oraclegovcloud.uk"),
    ] {
        assert_eq!(outcome(config), url);
    }
}

#[test]
fn a_bad_configuration_is_refused_with_the_way_out() {
    let home = std::env::home_dir().unwrap().join("rowonce-has-no-such-key");
    for (from, to, part) in [
        ("[DEFAULT]", "[work]", "no profile [DEFAULT]; choose one of [work]"),
        ("[DEFAULT]", "", "line 2: a setting is in no profile"),
        ("\nregion", "\npass_phrase secret\nregion", "line 5: expected"),
        ("\nregion", "\nuser=other\nregion", "line 5: the profile has this setting already"),
        ("fingerprint=aa:bb", "", "has no `fingerprint`"),
        ("aa:bb", "<yours>", "`fingerprint` with other characters"),
        ("us-ashburn-1", "iad", "like `us-ashburn-1`"),
        ("oc1..t", "oc999..t", "no known realm"),
        ("HERE/key", "~/rowonce-has-no-such-key", home.to_str().unwrap()),
        ("HERE/key", "HERE/config", "not a private key"),
        ("=", "\0=", "save it as UTF-8"),
    ] {
        let refusal = outcome(Files::new(&CONFIG.replace(from, to)).config());
        assert!(refusal.contains(part) && !refusal.contains("secret"), "{refusal}");
    }
}

#[test]
fn a_key_that_cannot_sign_is_refused_with_the_way_out() {
    let files = Files::new(CONFIG);
    let legacy = pem("RSA PRIVATE KEY", b"x").replacen('\n', "\nProc-Type: 4,ENCRYPTED\n", 1);
    for (key, part) in [
        (pem("ENCRYPTED PRIVATE KEY", b"x"), "is encrypted"),
        (legacy, "is encrypted"),
        (pem("PUBLIC KEY", b"x"), "is a public key"),
        (pem("PRIVATE KEY", &PKCS8[..99]), "is not an RSA key"),
    ] {
        files.write("key", &key);
        assert!(outcome(files.config()).contains(part), "{part}");
    }
}
