//! Just enough HTTP/1.1 to break a stream at any point.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

pub struct Incoming {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

pub fn read_request(stream: &mut impl BufRead) -> Option<Incoming> {
    let head: Vec<_> =
        stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first()?.split(' ').map(String::from);
    let fields = head.iter().skip(1).filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> =
        fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(Incoming {
        method: words.next()?,
        path: words.next()?,
        headers,
        body: String::from_utf8(body).unwrap(),
    })
}

pub fn respond(
    stream: &mut impl Write,
    status: u16,
    headers: &[(String, String)],
    body: &str,
) -> io::Result<()> {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.write_all(
        format!(
            "HTTP/1.1 {status} Status\r\n{headers}content-length: {}\r\n\r\n{body}",
            body.len()
        )
        .as_bytes(),
    )
}

pub fn begin_stream(stream: &mut impl Write) -> io::Result<()> {
    stream.write_all(
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
    )
}

/// An empty chunk ends the stream.
pub fn chunk(stream: &mut impl Write, text: &str) -> io::Result<()> {
    stream.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes())
}

/// The server's side of TLS, with a certificate that `fixtures/tls/ca.pem` signed.
pub fn accept_tls(stream: std::net::TcpStream) -> impl io::Read + Write {
    use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
    let pem = include_bytes!("../fixtures/tls/server.pem");
    #[expect(deprecated, reason = "it is the provider that the binary uses")]
    let crypto = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(pem).unwrap()],
            PrivateKeyDer::from_pem_slice(pem).unwrap(),
        );
    let connection = rustls::ServerConnection::new(config.unwrap().into()).unwrap();
    rustls::StreamOwned::new(connection, stream)
}
