//! The HTTP client, and requests that carry one provider's credentials.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{ClientBuilder, NoProxy, Proxy, Response};

use super::{ErrorKind, ModelError, tls, wire};
use crate::config::{Config, Provider};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn build(config: &Config) -> Result<reqwest::Client, String> {
    finish(builder(config)?)
}

/// A client that looks `host` up nowhere: unless a proxy applies, it connects to `addresses` alone.
pub fn pinned(
    config: &Config,
    host: &str,
    addresses: &[SocketAddr],
) -> Result<reqwest::Client, String> {
    finish(builder(config)?.resolve_to_addrs(host, addresses))
}

fn builder(config: &Config) -> Result<ClientBuilder, String> {
    let network = &config.file.network;
    let ca_file =
        network.ca_file.as_ref().map(|path| config.env.home.config.join(config.env.expand(path)));
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("talaria/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls::config(ca_file.as_deref())?)
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would carry key headers to wherever it points.
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy();

    let var = |name: &str| config.env.var(name).or_else(|| config.env.var(&name.to_lowercase()));
    let exempt = format!("localhost,127.0.0.0/8,::1,{}", var("NO_PROXY").unwrap_or_default());
    let proxies = match &network.proxy {
        Some(url) => vec![Some(Proxy::all(url))],
        None => vec![
            var("HTTPS_PROXY").map(Proxy::https),
            var("HTTP_PROXY").map(Proxy::http),
            var("ALL_PROXY").map(Proxy::all),
        ],
    };
    for proxy in proxies.into_iter().flatten() {
        // The URL may hold a password, so the error leaves it out.
        let proxy = proxy.map_err(
            |_| "the proxy is not a valid URL; check network.proxy and the *_PROXY variables",
        )?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&exempt)));
    }
    Ok(builder)
}

fn finish(builder: ClientBuilder) -> Result<reqwest::Client, String> {
    builder.build().map_err(|error| format!("the HTTP client cannot start: {error}"))
}

pub fn headers(provider: &Provider) -> Result<HeaderMap, ModelError> {
    let standard = wire::headers(provider.api_mode, &provider.quirks(), provider.key.as_deref());
    let standard = standard.iter().map(|(name, value)| (*name, value));
    let own = provider.headers.iter().map(|(name, value)| (name.as_str(), value));
    let mut headers = HeaderMap::new();
    for (name, value) in standard.chain(own) {
        let (Ok(header), Ok(mut value)) =
            (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            let message = format!(
                "the `{name}` header holds characters that HTTP forbids; check the key and headers"
            );
            return Err(ModelError::new(ErrorKind::Fatal, message));
        };
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
}

/// As much of the body as arrives, up to about `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

/// What reqwest's own message hides.
pub fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(Some(error as &dyn Error), |&error| error.source()).last();
    root.map(ToString::to_string).unwrap_or_default()
}

/// Names the root cause, and the address without its secrets.
pub fn failure(error: &reqwest::Error) -> ModelError {
    let cause = root_cause(error);
    let server = error.url().map_or("the server".into(), |url| url.origin().ascii_serialization());
    if cause.contains("certificate") {
        let message = format!(
            "{server} is not trusted ({cause}); set network.ca_file if it uses a private CA"
        );
        return ModelError::new(ErrorKind::Fatal, message);
    }
    let message = match error.is_connect() {
        true => format!(
            "cannot connect to {server} ({cause}); check the base URL and that the server is running"
        ),
        false => format!("the connection to {server} broke ({cause})"),
    };
    ModelError::new(ErrorKind::Transient, message)
}
