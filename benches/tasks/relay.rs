//! Passes an agent's requests on to the model server unchanged, and counts steps and tokens, so
//! that every agent is measured in the same way.

use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::Response;
use http::{StatusCode, header};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use crate::common::{Result, lock};

const MODEL_PATHS: [&str; 3] = ["/chat/completions", "/responses", "/messages"];

pub struct Relay {
    pub url: String,
    upstream: Arc<Upstream>,
    _stop: DropGuard,
}

pub struct Traffic {
    pub steps: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// It holds the conversation up to the last reply.
    pub last_request: Value,
}

struct Upstream {
    origin: String,
    key: Option<String>,
    client: reqwest::Client,
    exchanges: Mutex<Vec<Exchange>>,
}

struct Exchange {
    request: Bytes,
    response: Arc<Mutex<Vec<u8>>>,
}

impl Relay {
    pub fn start(base: &Url, key: Option<String>) -> Result<Self> {
        // It fails only if an earlier relay has installed it.
        #[expect(deprecated, reason = "the crate is built with no other provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let upstream = Arc::new(Upstream {
            origin: base.origin().ascii_serialization(),
            key,
            client: reqwest::Client::builder().no_proxy().build()?,
            exchanges: Mutex::default(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}{}", listener.local_addr()?, base.path());
        let router = axum::Router::new().fallback(answer).with_state(Arc::clone(&upstream));
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        std::thread::spawn(move || {
            runtime.block_on(stop.run_until_cancelled(axum::serve(listener, router).into_future()))
        });
        Ok(Self { url, upstream, _stop: guard })
    }

    pub fn traffic(&self) -> Traffic {
        let exchanges = lock(&self.upstream.exchanges);
        let total = |names| exchanges.iter().map(|it| count(&lock(&it.response), names)).sum();
        let last = exchanges.last().and_then(|last| serde_json::from_slice(&last.request).ok());
        Traffic {
            steps: exchanges.len(),
            input_tokens: total(["prompt_tokens", "input_tokens"]),
            output_tokens: total(["completion_tokens", "output_tokens"]),
            last_request: last.unwrap_or_default(),
        }
    }
}

async fn answer(
    State(upstream): State<Arc<Upstream>>,
    request: Request,
) -> std::result::Result<Response, (StatusCode, String)> {
    forward(&upstream, request).await.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))
}

async fn forward(upstream: &Upstream, request: Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await?;
    let copy = Arc::<Mutex<Vec<u8>>>::default();
    if MODEL_PATHS.iter().any(|path| head.uri.path().ends_with(path)) {
        let exchange = Exchange { request: body.clone(), response: Arc::clone(&copy) };
        lock(&upstream.exchanges).push(exchange);
    }
    head.headers.remove(header::HOST);
    head.headers.remove(header::ACCEPT_ENCODING);
    if let Some(key) = &upstream.key {
        head.headers.insert(header::AUTHORIZATION, format!("Bearer {key}").try_into()?);
    }
    let request = upstream.client.request(head.method, format!("{}{}", upstream.origin, head.uri));
    let response = request.headers(head.headers).body(body).send().await?;

    let mut passed = Response::builder().status(response.status());
    if let Some(kind) = response.headers().get(header::CONTENT_TYPE) {
        passed = passed.header(header::CONTENT_TYPE, kind);
    }
    let chunks = futures_util::stream::unfold((response, copy), async |(mut response, copy)| {
        let chunk = response.chunk().await.transpose()?;
        lock(&copy).extend(chunk.iter().flatten());
        Some((chunk, (response, copy)))
    });
    Ok(passed.body(Body::from_stream(chunks))?)
}

/// The largest number that a response gives under one of `names`, since counts may be running totals.
fn count(response: &[u8], names: [&str; 2]) -> u64 {
    let text = String::from_utf8_lossy(response);
    let largest = |name: &str| {
        let key = format!("\"{name}\":");
        let numbers = text.split(&key).skip(1).filter_map(|rest| {
            rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
        });
        numbers.max()
    };
    names.into_iter().filter_map(largest).max().unwrap_or(0)
}
