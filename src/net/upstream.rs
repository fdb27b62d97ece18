//! The user's own proxy, for connections that Talaria only passes on.

use std::sync::Arc;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::{exempt_from_proxy, proxy_variable, tls_config};
use crate::config::Config;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Upstream(Intercept);

impl Upstream {
    /// The proxy that the HTTP client would take to `origin`, such as `https://example.org:443`.
    pub fn for_origin(config: &Config, origin: &str) -> Option<Self> {
        let variable = |name| proxy_variable(config, name).unwrap_or_default();
        let matcher = match &config.file.network.proxy {
            Some(url) => Matcher::builder().all(url),
            None => Matcher::builder()
                .https(variable("HTTPS_PROXY"))
                .http(variable("HTTP_PROXY"))
                .all(variable("ALL_PROXY")),
        };
        let matcher = matcher.no(exempt_from_proxy(config)).build();
        matcher.intercept(&origin.parse::<Uri>().ok()?).map(Self)
    }

    /// The header line that signs in to it, or nothing.
    pub fn credentials(&self) -> String {
        let value = self.0.basic_auth().and_then(|value| value.to_str().ok());
        value.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default()
    }

    pub async fn connect(&self, config: &Config) -> Result<Box<dyn Stream>, String> {
        let uri = self.0.uri();
        let usual_port = match uri.scheme_str() {
            Some("http") => 80,
            Some("https") => 443,
            _ => return Err("the user's own proxy is not an http or https one".into()),
        };
        let failed = |error| format!("the user's own proxy cannot be reached ({error})");
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(usual_port);
        let stream = TcpStream::connect((host, port)).await.map_err(failed)?;
        if uri.scheme_str() == Some("http") {
            return Ok(Box::new(stream));
        }
        let mut tls = tls_config(config)?;
        tls.alpn_protocols.clear();
        let name = ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?;
        let secured = tokio_rustls::TlsConnector::from(Arc::new(tls)).connect(name, stream).await;
        Ok(Box::new(secured.map_err(failed)?))
    }
}
