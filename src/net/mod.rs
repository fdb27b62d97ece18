//! The HTTP client that every request uses, with the user's proxy and certificates.

mod body;
pub mod redirect;
mod tls;
mod upstream;

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{ClientBuilder, NoProxy, Proxy};

use crate::config::Config;
use crate::config::file::NetworkTable;
pub use body::CappedBody;
pub use upstream::{Stream, Upstream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// One client for all sessions, so that they share connections.
#[derive(Clone, Default)]
pub struct Http(Arc<Mutex<Option<(NetworkTable, reqwest::Client)>>>);

impl Http {
    /// The client is built at first use, and again when `[network]` has changed.
    pub fn client(&self, config: &Config) -> Result<reqwest::Client, String> {
        let mut cached = self.0.lock();
        if let Some((network, client)) = &*cached
            && *network == config.file.network
        {
            return Ok(client.clone());
        }
        let client = finish(builder(config)?)?;
        *cached = Some((config.file.network.clone(), client.clone()));
        Ok(client)
    }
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
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("talaria/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls_config(config)?)
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would carry key headers to wherever it points.
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy();

    let var = |name| proxy_variable(config, name);
    let exempt = exempt_from_proxy(config);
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

fn tls_config(config: &Config) -> Result<rustls::ClientConfig, String> {
    let ca_file = config.file.network.ca_file.as_ref();
    tls::config(ca_file.map(|path| config.env.home.config.join(config.env.expand(path))).as_deref())
}

fn proxy_variable<'a>(config: &'a Config, name: &str) -> Option<&'a str> {
    config.env.var(name).or_else(|| config.env.var(&name.to_lowercase()))
}

fn exempt_from_proxy(config: &Config) -> String {
    format!("localhost,127.0.0.0/8,::1,{}", proxy_variable(config, "NO_PROXY").unwrap_or_default())
}

fn finish(builder: ClientBuilder) -> Result<reqwest::Client, String> {
    builder.build().map_err(|error| format!("the HTTP client cannot start: {error}"))
}

/// What reqwest's own message hides.
pub fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(Some(error as &dyn Error), |&error| error.source()).last();
    root.map(ToString::to_string).unwrap_or_default()
}

/// Whether the server's certificate was refused, which no second try would mend.
pub fn is_untrusted(error: &reqwest::Error) -> bool {
    root_cause(error).contains("certificate")
}

/// Names the root cause, the way out, and the address without its secrets.
pub fn explain(error: &reqwest::Error) -> String {
    let cause = root_cause(error);
    let server = error.url().map_or("the server".into(), |url| url.origin().ascii_serialization());
    if is_untrusted(error) {
        format!("{server} is not trusted ({cause}); set network.ca_file if it uses a private CA")
    } else if error.is_connect() {
        format!(
            "cannot connect to {server} ({cause}); check the base URL and that the server is running"
        )
    } else {
        format!("the connection to {server} broke ({cause})")
    }
}
