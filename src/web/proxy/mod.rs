//! The proxy through which sandboxed commands reach other hosts. It judges the host that a request
//! names, and never looks inside TLS.

mod request;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, copy_bidirectional, sink};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::fetch::{host_of, resolve};
use super::guard;
use crate::config::Config;
use crate::net::{Stream, Upstream};
#[cfg(fuzzing)]
pub use request::fuzz;
use request::{MAX_HEAD_BYTES, Request};

const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one of a host's addresses may take, before the next is tried.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(5);
const LINGER: Duration = Duration::from_secs(1);

/// A command's request, which waits to be passed on or refused.
pub struct Visit {
    client: TcpStream,
    request: Request,
    /// What came after the head.
    early: Vec<u8>,
}

/// An open connection for a visit.
pub struct Route {
    server: Box<dyn Stream>,
    /// The header for the user's own proxy, if `server` is that proxy and is yet to hear the request.
    credentials: Option<String>,
}

/// Why a visit goes no further, in words for the model.
pub enum Failure {
    Refused(String),
    Unreachable(String),
}

impl Visit {
    /// `None` if the client sends nothing usable, in which case it has been told.
    pub async fn receive(mut client: TcpStream) -> Option<Self> {
        let _ = client.set_nodelay(true);
        let mut bytes = Vec::with_capacity(4096);
        loop {
            match Request::parse(&bytes) {
                Ok(Some(request)) => {
                    let early = bytes.split_off(request.length);
                    return Some(Self { client, request, early });
                }
                Ok(None) => {}
                Err(cause) => {
                    let text = format!("The sandbox's proxy cannot take this request: {cause}.");
                    turn_away(client, "400 Bad Request", &text).await;
                    return None;
                }
            }
            let read = timeout(HEAD_TIMEOUT, client.read_buf(&mut bytes)).await;
            if !matches!(read, Ok(Ok(1..))) {
                return None;
            }
        }
    }

    pub fn host(&self) -> &str {
        host_of(&self.request.url)
    }

    /// The port, if the host is `localhost` or one of its usual addresses.
    pub fn local_port(&self) -> Option<u16> {
        super::local_port(&self.request.url)
    }

    /// The refusal that needs no look-up, and so can come before the user is asked.
    pub fn precheck(&self, config: &Config) -> Result<(), Failure> {
        guard::precheck(&self.request.url, &config.file.web.allow_private).map_err(Failure::Refused)
    }

    /// Returns if the client gives up waiting.
    pub async fn abandoned(&self) {
        if let Ok(1..) = self.client.peek(&mut [0]).await {
            std::future::pending().await
        }
    }

    /// Call it only once the host is allowed, since even a look-up tells a name's owner something.
    pub async fn route(&self, config: &Config) -> Result<Route, Failure> {
        let host = self.host();
        let addresses = resolve(&self.request.url).await;
        let found: Vec<_> = addresses.iter().map(SocketAddr::ip).collect();
        guard::check(host, &found, &config.file.web.allow_private).map_err(Failure::Refused)?;
        let origin = format!("{}://{}", self.request.url.scheme(), self.request.authority());
        let connecting = async {
            match Upstream::for_origin(config, &origin) {
                Some(upstream) => self.route_through(&upstream, config).await,
                None => connect(&addresses).await.map(Route::direct),
            }
        };
        let route = timeout(CONNECT_TIMEOUT, connecting).await;
        route
            .unwrap_or_else(|_| Err("it did not answer in time".into()))
            .map_err(|cause| Failure::Unreachable(format!("{host} cannot be reached: {cause}.")))
    }

    /// Carries the exchange to its end.
    pub async fn pass_on(self, route: Route) -> io::Result<()> {
        let Self { mut client, request, early } = self;
        let Route { mut server, credentials } = route;
        let Some(plain) = &request.plain else {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
            server.write_all(&early).await?;
            server.flush().await?;
            return copy_bidirectional(&mut client, &mut server).await.map(drop);
        };
        let head = match credentials {
            Some(credentials) => plain.head_for_proxy(&request.url, &credentials),
            None => plain.head_for_server(&request.url),
        };
        let (from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = tokio::io::split(server);
        let upload = async {
            let mut body = early.chain(from_client).take(plain.body_bytes.unwrap_or(u64::MAX));
            // A server may answer before it has taken all of a request.
            if to_server.write_all(&head).await.is_ok() {
                let _ = copy(&mut body, &mut to_server).await;
            }
            copy(&mut body.into_inner(), &mut sink()).await
        };
        tokio::select! {
            left = upload => left.map(drop),
            answered = copy(&mut from_server, &mut to_client) => answered.map(drop),
        }
    }

    pub async fn refuse(self, failure: &Failure) {
        let status = match failure {
            Failure::Refused(_) => "403 Refused by Talaria's sandbox",
            Failure::Unreachable(_) => "502 Bad Gateway",
        };
        turn_away(self.client, status, failure.text()).await;
    }

    async fn route_through(&self, upstream: &Upstream, config: &Config) -> Result<Route, String> {
        let credentials = upstream.credentials();
        let mut server = upstream.connect(config).await?;
        match &self.request.plain {
            // With no end to the body, a request to any other host could follow it.
            Some(plain) if plain.body_bytes.is_none() => {
                Err("a plain HTTP body needs a length to pass the user's own proxy".into())
            }
            Some(_) => Ok(Route { server, credentials: Some(credentials) }),
            None => match open_tunnel(&mut server, &self.request.authority(), &credentials).await {
                Ok(200..300) => Ok(Route { server, credentials: None }),
                Ok(status) => Err(format!("the user's own proxy answered {status}")),
                Err(error) => Err(format!("the user's own proxy failed ({error})")),
            },
        }
    }
}

impl Route {
    pub fn direct(server: TcpStream) -> Self {
        let _ = server.set_nodelay(true);
        Self { server: Box::new(server), credentials: None }
    }
}

impl Failure {
    pub fn text(&self) -> &str {
        match self {
            Self::Refused(text) | Self::Unreachable(text) => text,
        }
    }
}

async fn connect(addresses: &[SocketAddr]) -> Result<TcpStream, String> {
    let mut cause = "no address was found for it".to_owned();
    for (index, address) in addresses.iter().enumerate() {
        let limit = if index + 1 == addresses.len() { CONNECT_TIMEOUT } else { ADDRESS_TIMEOUT };
        match timeout(limit, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => cause = error.to_string(),
            Err(error) => cause = error.to_string(),
        }
    }
    Err(cause)
}

/// Returns the status of the answer.
async fn open_tunnel(
    proxy: &mut impl Stream,
    authority: &str,
    credentials: &str,
) -> io::Result<u16> {
    let head = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{credentials}\r\n");
    proxy.write_all(head.as_bytes()).await?;
    proxy.flush().await?;
    // One byte at a time, since what follows the head belongs to the tunnel.
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n") && answer.len() < MAX_HEAD_BYTES {
        answer.push(proxy.read_u8().await?);
    }
    let status =
        String::from_utf8_lossy(&answer).split_whitespace().nth(1).and_then(|it| it.parse().ok());
    status.ok_or_else(|| io::Error::other("its answer is not HTTP"))
}

async fn turn_away(mut client: TcpStream, status: &str, text: &str) {
    let length = text.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\n\
         Content-Length: {length}\r\nConnection: close\r\n\r\n{text}\n"
    );
    let answer = async {
        client.write_all(response.as_bytes()).await?;
        client.shutdown().await?;
        // Closing with input unread would reset the connection, and lose the answer.
        copy(&mut client, &mut sink()).await
    };
    let _ = timeout(LINGER, answer).await;
}
