//! A GET that checks each hop before it connects, and then connects to the addresses it checked.

use std::io::Read;
use std::net::SocketAddr;

use flate2::read::GzDecoder;
use reqwest::Response;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, LOCATION};
use url::{Host, Origin, Url};

use super::guard;
use crate::base::blocking;
use crate::base::text::one_line;
use crate::config::Config;
use crate::net::{self, CappedBody};

const MAX_REDIRECTS: usize = 10;
const MAX_URL_BYTES: usize = 8_000;
const PREFERRED_TYPES: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

pub struct Fetcher<'a> {
    pub config: &'a Config,
    /// It is asked about the host of every hop. An `Err` says why it is out of bounds.
    pub may_visit: super::MayVisit<'a>,
}

pub struct Fetched {
    /// Where the redirects ended.
    pub url: Url,
    pub content_type: String,
    pub body: Body,
}

pub struct Body {
    pub bytes: Vec<u8>,
    /// There was more than the limit.
    pub is_cut: bool,
}

/// A URL as a model wrote it. With no scheme, it is taken to be HTTPS.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let parsed = match Url::parse(text) {
        // `localhost:8080` parses, with the host as its scheme.
        Ok(url) if !url.cannot_be_a_base() => Ok(url),
        _ if text.contains("://") || text.starts_with(['/', '.']) => Url::parse(text),
        _ => Url::parse(&format!("https://{text}")),
    };
    let url = parsed.map_err(|error| error.to_string()).and_then(usable);
    url.map_err(|cause| format!("`{}` cannot be fetched: {cause}", one_line(text, 100)))
}

/// The name that rules and grants know a URL by.
pub fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

impl Fetcher<'_> {
    /// `trusted` is a server that the user has configured, which may therefore be a private one.
    pub(super) async fn get(
        &self,
        url: &Url,
        limit: usize,
        trusted: Option<&Origin>,
    ) -> Result<Fetched, String> {
        let mut url = usable(url.clone())?;
        for hop in 0..=MAX_REDIRECTS {
            let response = self.send(&url, trusted).await.map_err(|cause| match hop {
                0 => cause,
                _ => format!("It redirects to {url}\n{cause}"),
            })?;
            let status = response.status();
            let location = header(&response, LOCATION.as_str());
            if status.is_success() {
                return Ok(Fetched {
                    content_type: header(&response, CONTENT_TYPE.as_str()).to_lowercase(),
                    body: Body::read(response, limit).await?,
                    url,
                });
            }
            if !status.is_redirection() || location.is_empty() {
                return Err(format!("{} answered {status}.", host_of(&url)));
            }
            let next = url.join(&location).map_err(|error| error.to_string());
            url = next
                .and_then(usable)
                .map_err(|cause| format!("Its redirect cannot be followed: {cause}."))?;
        }
        Err(format!("It redirects more than {MAX_REDIRECTS} times."))
    }

    async fn send(&self, url: &Url, trusted: Option<&Origin>) -> Result<Response, String> {
        let host = host_of(url);
        // Even a look-up tells a name's owner something, so consent comes first.
        (self.may_visit)(host)?;
        let addresses = resolve(url).await;
        if trusted != Some(&url.origin()) {
            let found: Vec<_> = addresses.iter().map(SocketAddr::ip).collect();
            guard::check(host, &found, &self.config.file.web.allow_private)?;
        }
        let client = net::pinned(self.config, url.host_str().unwrap_or(host), &addresses)?;
        let request =
            client.get(url.clone()).header(ACCEPT, PREFERRED_TYPES).header(ACCEPT_ENCODING, "gzip");
        request.send().await.map_err(|error| {
            let cause = net::root_cause(&error);
            if addresses.is_empty() && error.is_connect() {
                format!("No address was found for {host} ({cause}). Check its spelling.")
            } else {
                format!("{host} cannot be reached ({cause}).")
            }
        })
    }
}

impl Body {
    /// Reads at most `limit` bytes, before unpacking and after.
    pub async fn read(mut response: Response, limit: usize) -> Result<Self, String> {
        let broke = |error| format!("The connection broke ({}).", net::root_cause(&error));
        let body = CappedBody::read(&mut response, limit).await.unbroken().map_err(broke)?;
        let CappedBody { mut bytes, mut is_cut, .. } = body;
        let encoding = header(&response, CONTENT_ENCODING.as_str()).to_lowercase();
        if encoding.ends_with("gzip") && !bytes.is_empty() {
            let unpack = move || {
                let mut plain = Vec::new();
                let mut decoder = GzDecoder::new(&bytes[..]).take(limit as u64 + 1);
                match decoder.read_to_end(&mut plain) {
                    Err(error) if !is_cut => Err(format!("The answer is damaged ({error}).")),
                    _ => Ok(plain),
                }
            };
            bytes = blocking(unpack).await?;
            is_cut |= bytes.len() > limit;
        }
        bytes.truncate(limit);
        Ok(Self { bytes, is_cut })
    }
}

fn usable(url: Url) -> Result<Url, String> {
    if !matches!(url.scheme(), "http" | "https") {
        Err("only http and https URLs are supported".into())
    } else if !url.username().is_empty() || url.password().is_some() {
        // `https://docs.rs@elsewhere.example` would mislead whoever approves it.
        Err("a URL may not hold a user name or password".into())
    } else if url.as_str().len() > MAX_URL_BYTES {
        Err(format!("a URL may have {MAX_URL_BYTES} bytes at most"))
    } else {
        Ok(url)
    }
}

/// A failed look-up gives no addresses and is no error yet: behind a proxy, it is usual.
pub(super) async fn resolve(url: &Url) -> Vec<SocketAddr> {
    let port = url.port_or_known_default().unwrap_or_default();
    match url.host() {
        Some(Host::Ipv4(address)) => vec![(address, port).into()],
        Some(Host::Ipv6(address)) => vec![(address, port).into()],
        Some(Host::Domain(name)) => {
            let found = tokio::net::lookup_host((name, port)).await;
            found.into_iter().flatten().collect()
        }
        None => Vec::new(),
    }
}

fn header(response: &Response, name: &str) -> String {
    let value = response.headers().get(name);
    String::from_utf8_lossy(value.map_or(&[], |value| value.as_bytes())).into_owned()
}
