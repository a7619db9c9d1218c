//! A [`Tls`] setting as rustls wants it.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::{Error, Result, Tls, TlsMode};

impl Tls {
    /// What to connect with, or none if encryption is off. As in libpq, `Require` with an authority
    /// checks the certificate against it.
    pub fn client_config(&self) -> Result<Option<ClientConfig>> {
        let roots = match self.mode {
            TlsMode::Disable => return Ok(None),
            TlsMode::Prefer => None,
            TlsMode::Require if self.ca_certificate.is_none() => None,
            TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyFull => Some(self.roots()?),
        };
        #[allow(deprecated, reason = "ring is the one provider of this project")]
        let provider = Arc::new(crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier =
            Verifier { roots, checks_name: self.mode == TlsMode::VerifyFull, algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(invalid)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.client_identity else {
            return Ok(Some(builder.with_no_client_auth()));
        };
        // The parser's own error may quote the key.
        let key = PrivateKeyDer::from_pem_slice(key.0.as_bytes())
            .map_err(|_| invalid("the client key is not an unencrypted private key in PEM"))?;
        let config = builder.with_client_auth_cert(certificates(certificate, "client")?, key);
        let unusable = |error| invalid(format!("the client certificate cannot be used: {error}"));
        config.map(Some).map_err(unusable)
    }

    /// The name to ask the server at `host` for, and to find in its certificate.
    pub fn name_for(&self, host: &str) -> Result<ServerName<'static>> {
        let name = self.server_name.as_deref().unwrap_or(host);
        ServerName::try_from(name.to_owned()).map_err(|_| {
            invalid(format!("{name:?} is not a name that a certificate can have; set another"))
        })
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca_certificate {
            Some(pem) => certificates(pem, "CA")?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err(invalid("there is no authority to trust; give a valid CA certificate"));
        }
        Ok(roots)
    }
}

/// Checks as much of a certificate as the mode asks, and always that the server holds its key.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn certificates(pem: &str, whose: &str) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(pem.as_bytes()).map(|item| item.ok()).collect();
    let parsed = parsed.filter(|certificates| !certificates.is_empty());
    parsed.ok_or_else(|| invalid(format!("the {whose} certificate is not a certificate in PEM")))
}

fn invalid(message: impl ToString) -> Error {
    Error::refused("TLS_INVALID", message)
}
