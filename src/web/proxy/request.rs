//! The head of a request to the proxy. It does no I/O.

use url::{Position, Url};

pub const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
const MAX_HOST_BYTES: usize = 253;

/// These speak to the proxy, or are written anew for the server.
const NOT_PASSED_ON: [&str; 5] =
    ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

#[derive(Debug)]
pub struct Request {
    /// Where it leads, in the one spelling that rules and the guard know.
    pub url: Url,
    /// It is `None` for `CONNECT`.
    pub plain: Option<Plain>,
    /// How many bytes the head took.
    pub length: usize,
}

/// A request for an `http` URL.
#[derive(Debug)]
pub struct Plain {
    method: String,
    version: u8,
    /// The headers to pass on, as whole lines.
    headers: Vec<u8>,
    /// It is `None` if the body comes in chunks.
    pub body_bytes: Option<u64>,
}

impl Request {
    /// `None` until `bytes` holds a whole head.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, String> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let length = match head.parse(&bytes[..bytes.len().min(MAX_HEAD_BYTES)]) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD_BYTES => return Ok(None),
            Ok(httparse::Status::Partial) => return Err("its head is too long".into()),
            Err(error) => return Err(format!("it is not HTTP/1 ({error})")),
        };
        let target = head.path.unwrap_or_default();
        if head.method == Some("CONNECT") {
            return Ok(Some(Self { url: tunnel_target(target)?, plain: None, length }));
        }
        let url = destination(target).filter(|url| url.scheme() == "http");
        let url = url.ok_or("it must name a whole http URL, or use CONNECT")?;
        Ok(Some(Self { url, plain: Some(Plain::new(&head)?), length }))
    }

    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    /// The host and the port, as `CONNECT` names them.
    pub fn authority(&self) -> String {
        format!("{}:{}", self.url.host_str().unwrap_or_default(), self.port())
    }
}

impl Plain {
    fn new(head: &httparse::Request) -> Result<Self, String> {
        let named = |name: &'static str| {
            head.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name))
        };
        let lengths: Vec<_> = named("content-length").collect();
        let is_chunked = named("transfer-encoding").next().is_some();
        // Where a body's end is in doubt, the rest could pass for a request to another host.
        let body_bytes = match lengths[..] {
            [] if is_chunked => None,
            [] => Some(0),
            [length] if !is_chunked => Some(number(length.value).ok_or("its length is no number")?),
            _ => return Err("it gives the length of its body twice".into()),
        };
        let mut headers = Vec::new();
        for header in head.headers.iter() {
            if !NOT_PASSED_ON.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
                headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        let method = head.method.unwrap_or_default().to_owned();
        Ok(Self { method, version: head.version.unwrap_or(1), headers, body_bytes })
    }

    pub fn head_for_server(&self, url: &Url) -> Vec<u8> {
        self.head(&url[Position::BeforePath..Position::AfterQuery], url, "")
    }

    pub fn head_for_proxy(&self, url: &Url, credentials: &str) -> Vec<u8> {
        self.head(&url[..Position::AfterQuery], url, credentials)
    }

    /// Each connection carries one request, since the next might be for another host.
    fn head(&self, target: &str, url: &Url, extra: &str) -> Vec<u8> {
        let Self { method, version, headers, .. } = self;
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let start = format!(
            "{method} {target} HTTP/1.{version}\r\nHost: {host}\r\nConnection: close\r\n{extra}"
        );
        [start.as_bytes(), headers, b"\r\n"].concat()
    }
}

fn tunnel_target(target: &str) -> Result<Url, &'static str> {
    let has_port =
        target.rsplit_once(':').is_some_and(|(_, port)| number(port.as_bytes()).is_some());
    let is_bare = has_port && !target.contains(['/', '\\', '?', '#', '@']);
    let url = if is_bare { destination(&format!("https://{target}")) } else { None };
    url.ok_or("CONNECT must name a host and a port")
}

/// The host is shown to the user, so it holds nothing but what a name or an address needs.
fn destination(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let host = url.host_str()?;
    let is_plain =
        host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:[]".contains(&byte));
    let is_named = !host.trim_matches('.').is_empty() && host.len() <= MAX_HOST_BYTES;
    let has_user = !url.username().is_empty() || url.password().is_some();
    (is_plain && is_named && !has_user).then_some(url)
}

fn number(digits: &[u8]) -> Option<u64> {
    // `parse` alone would take a sign too.
    if !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Whatever is passed on must read as one request, to the host that was judged.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    let Ok(Some(request)) = Request::parse(bytes) else { return };
    assert!(request.length <= bytes.len());
    let head = match &request.plain {
        Some(plain) => plain.head_for_proxy(&request.url, ""),
        None => format!("CONNECT {} HTTP/1.1\r\n\r\n", request.authority()).into_bytes(),
    };
    let lines = head.iter().filter(|byte| **byte == b'\n').count();
    if head.len() >= MAX_HEAD_BYTES || lines > MAX_HEADERS {
        return;
    }
    let body = |request: &Request| request.plain.as_ref().map(|plain| plain.body_bytes);
    let again = Request::parse(&head).ok().flatten();
    let seen = again.as_ref().map(|again| (again.authority(), again.length, body(again)));
    assert_eq!(seen, Some((request.authority(), head.len(), body(&request))));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(start: &str, headers: &str) -> Result<Request, String> {
        Request::parse(format!("{start} HTTP/1.1\r\n{headers}\r\n").as_bytes()).map(Option::unwrap)
    }

    #[test]
    fn a_host_has_one_spelling() {
        for (start, expected) in [
            ("CONNECT A.Example:443", "a.example:443"),
            ("CONNECT 0x7f.1:22", "127.0.0.1:22"),
            ("CONNECT [0::1]:80", "[::1]:80"),
            ("GET http://b%c3%bccher.example/x", "xn--bcher-kva.example:80"),
        ] {
            assert_eq!(parse(start, "").unwrap().authority(), expected);
        }
    }

    #[test]
    fn doubtful_requests_are_refused() {
        for (start, headers) in [
            ("CONNECT a.example", ""),
            ("CONNECT a.example:443@b.example:443", ""),
            ("CONNECT a.example/:443", ""),
            ("CONNECT a`b.example:443", ""),
            ("GET /", "Host: a.example\r\n"),
            ("GET ftp://a.example/", ""),
            ("GET http://a.example@b.example/", ""),
            ("PUT http://a.example/", "Content-Length: +1\r\n"),
            ("PUT http://a.example/", "Content-Length: 1\r\nContent-Length: 2\r\n"),
            ("PUT http://a.example/", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"),
        ] {
            assert!(parse(start, headers).is_err(), "{start} {headers}");
        }
        let endless = format!("GET http://a.example/{}", "a".repeat(MAX_HEAD_BYTES));
        assert!(Request::parse(endless.as_bytes()).is_err());
    }

    #[test]
    fn the_server_hears_the_judged_host_and_nothing_for_the_proxy() {
        let headers = "Host: other.example\r\nProxy-Authorization: x\r\nAccept: */*\r\n";
        let request = parse("GET http://a.example:81/p?q#f", headers).unwrap();
        assert_eq!(
            str::from_utf8(&request.plain.unwrap().head_for_server(&request.url)).unwrap(),
            "GET /p?q HTTP/1.1\r\nHost: a.example:81\r\nConnection: close\r\nAccept: */*\r\n\r\n"
        );
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]
        #[test]
        fn what_is_passed_on_reads_the_same(
            head in "(CONNECT |GET http://)[a-c0-9.%@]{1,6}:[0-9]{1,3}(/[!-~]{0,6})? HTTP/1.1\r\n((Host|Content-Length|X): [0-9 a]{0,3}\r?\n){0,3}\r\n"
        ) {
            fuzz(head.as_bytes());
        }
    }
}
