//! TLS that trusts the system's roots and the user's own, and reads them at the first handshake:
//! that takes longer than all the rest of start-up, and a local model never needs it.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

pub fn config(ca_file: Option<&Path>) -> Result<ClientConfig, String> {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone and is far smaller"
    )]
    let crypto = Arc::new(crypto::ring::default_provider());
    let verifier = LazyVerifier {
        crypto: Arc::clone(&crypto),
        extra_roots: ca_file.map(read_roots).transpose()?.unwrap_or_default(),
        platform: OnceLock::new(),
    };
    let mut config = ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let problem =
        |cause: String| format!("network.ca_file {} cannot be used: {cause}", path.display());
    let roots =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match roots.map_err(|error| problem(error.to_string()))? {
        roots if roots.is_empty() => Err(problem("it holds no PEM certificate".into())),
        roots => Ok(roots),
    }
}

#[derive(Debug)]
struct LazyVerifier {
    crypto: Arc<CryptoProvider>,
    extra_roots: Vec<CertificateDer<'static>>,
    platform: OnceLock<Result<Verifier, Error>>,
}

impl LazyVerifier {
    fn platform(&self) -> Result<&Verifier, Error> {
        let load =
            || Verifier::new_with_extra_roots(self.extra_roots.clone(), Arc::clone(&self.crypto));
        self.platform.get_or_init(load).as_ref().map_err(Clone::clone)
    }
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.platform()?.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform()?.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform()?.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
