//! The loopback address that the browser comes back to.

use std::net::Ipv4Addr;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use crate::config::mcp::OAuthTable;

const MAX_REQUEST: u64 = 64 << 10;

pub struct Listener {
    socket: TcpListener,
    pub url: Url,
}

impl Listener {
    pub async fn bind(settings: &OAuthTable) -> Result<Self, String> {
        let port = settings.callback_port.unwrap_or(0);
        let unusable = |error| {
            format!(
                "the browser cannot come back to port {port}: {error}; free it, or change `oauth.callback_port`"
            )
        };
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unusable)?;
        let port = socket.local_addr().map_err(unusable)?.port();
        let url = format!("http://{}:{port}/callback", settings.callback_host.name());
        Ok(Self { socket, url: Url::parse(&url).map_err(|error| error.to_string())? })
    }

    /// Waits for the redirect that answers the sign-in at `page`. Other requests are turned away.
    pub async fn answer_to(self, page: &Url) -> Result<Url, String> {
        let state = parameter(page, "state").ok_or("the sign-in has no state")?;
        // Browsers open connections that they never use, so none may hold up the next.
        let mut visits = JoinSet::new();
        let answer = loop {
            tokio::select! {
                accepted = self.socket.accept() => {
                    let (stream, _) = accepted.map_err(|error| error.to_string())?;
                    visits.spawn(visit(stream, self.url.clone(), state.clone()));
                }
                Some(visited) = visits.join_next() => if let Ok(Some(answer)) = visited {
                    break answer;
                },
            }
        };
        match parameter(&answer, "error") {
            Some(error) => Err(parameter(&answer, "error_description").unwrap_or(error)),
            None => Ok(answer),
        }
    }
}

async fn visit(mut stream: TcpStream, base: Url, state: String) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST)).lines();
    let request = lines.next_line().await.ok()??;
    // Closing with headers unread would reset the connection.
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = base.join(request.split(' ').nth(1)?).ok();
    let answer = url.filter(|url| parameter(url, "state") == Some(state));
    let (status, text) = match answer {
        Some(_) => ("200 OK", "Talaria has the answer. You can close this page."),
        None => ("404 Not Found", "This is not the sign-in that Talaria is waiting for."),
    };
    let headers =
        format!("content-type: text/plain\r\ncontent-length: {}\r\nconnection: close", text.len());
    let response = format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}");
    // The answer counts even if the browser has gone.
    let _ = stream.write_all(response.as_bytes()).await;
    answer
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
    Some(value.into_owned())
}
