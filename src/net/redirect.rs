//! The loopback address that the browser comes back to from a sign-in.

use std::io;
use std::net::Ipv4Addr;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

const MAX_REQUEST: u64 = 64 << 10;

pub struct Listener {
    socket: TcpListener,
    pub url: Url,
}

impl Listener {
    /// Port 0 takes any that is free.
    pub async fn bind(port: u16, path: &str) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let url = format!("http://{}{path}", socket.local_addr()?);
        let url = Url::parse(&url).map_err(io::Error::other)?;
        Ok(Self { socket, url })
    }

    /// Waits for the redirect that carries `state`. Other requests are turned away.
    pub async fn answer_with(&self, state: &str) -> io::Result<Url> {
        // Browsers open connections that they never use, so none may hold up the next.
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.socket.accept() => {
                    visits.spawn(visit(accepted?.0, self.url.clone(), state.to_owned()));
                }
                Some(visited) = visits.join_next() => if let Ok(Some(answer)) = visited {
                    return Ok(answer);
                },
            }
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

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
    Some(value.into_owned())
}
