//! The agent as a model behind OpenAI's chat completions API, for chat front ends.

mod connections;
mod conversations;
mod request;
mod response;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Adapter, GatewayEnv, out_of_time};
use crate::base::{blocking, memory};
use crate::config::gateway::HttpTable;
use conversations::Conversations;
use request::Completion;
use response::{MODEL, Problem};

const MIN_TOKEN_LENGTH: usize = 16;
/// A body is held as bytes, as JSON and as messages.
const COPIES_WHILE_PARSING: u64 = 3;
const BODY_WAIT: Duration = Duration::from_secs(120);

pub struct Endpoint {
    listener: TcpListener,
    server: Arc<Server>,
}

struct Server {
    gateway: Arc<GatewayEnv>,
    table: HttpTable,
    /// The token is kept as a hash, because hashes compare in constant time.
    token: blake3::Hash,
    conversations: Conversations,
    free_turns: Arc<Semaphore>,
    turns: TaskTracker,
    closing: CancellationToken,
}

impl Endpoint {
    pub async fn open(gateway: &Arc<GatewayEnv>, table: &HttpTable) -> Result<Self, String> {
        let token = gateway.config.service_key(&table.token_env);
        let Some(token) = token.filter(|token| token.len() >= MIN_TOKEN_LENGTH) else {
            return Err(format!(
                "The HTTP endpoint needs a token: set {} in {} to at least {MIN_TOKEN_LENGTH} \
                random characters, such as the output of `openssl rand -hex 24`",
                table.token_env,
                gateway.config.env.home.env_file().display()
            ));
        };
        let server = Arc::new(Server {
            gateway: Arc::clone(gateway),
            table: table.clone(),
            token: blake3::hash(token.as_bytes()),
            conversations: Conversations::open(gateway.data.join("http.json"))?,
            free_turns: Arc::new(Semaphore::new(table.max_concurrent_turns.get().into())),
            turns: TaskTracker::new(),
            closing: CancellationToken::new(),
        });
        let listener = TcpListener::bind(table.listen).await.map_err(|error| {
            format!(
                "Cannot listen on {} ({error}); change `listen` under [gateway.http]",
                table.listen
            )
        })?;
        Ok(Self { listener, server })
    }
}

#[async_trait]
impl Adapter for Endpoint {
    async fn serve(self: Box<Self>, stop: CancellationToken) -> Result<(), String> {
        let Self { listener, server } = *self;
        let address = listener.local_addr().map_err(|error| error.to_string())?;
        if !address.ip().is_loopback() {
            server.gateway.report(
                "Other machines can reach the HTTP endpoint, and its token travels unencrypted; \
                put a TLS proxy in front of it.",
            );
        }
        let line = format!("Serving chat completions at http://{address}/v1");
        server.gateway.report(&line);

        let max_turns = server.table.max_concurrent_turns.get().into();
        let closing = async {
            stop.cancelled().await;
            server.closing.cancel();
        };
        let serving = connections::serve(listener, routes(&server), max_turns, &stop);
        tokio::select! {
            _ = async { tokio::join!(closing, serving) } => {}
            () = out_of_time(&stop) => {}
        }
        server.turns.close();
        server.turns.wait().await;
        Ok(())
    }
}

fn routes(server: &Arc<Server>) -> Router {
    let models = async || response::json(&json!({ "object": "list", "data": [model_card()] }));
    let not_found = async || {
        let message = "There is no such route; use /v1/chat/completions, /v1/models or /health";
        Problem::new(StatusCode::NOT_FOUND, "unknown_url", message)
    };
    let wrong_method = async || {
        let message = "This route does not take that method";
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
    };
    let health = async || response::json(&json!({ "status": "ok" }));
    Router::new()
        .route("/v1/chat/completions", post(complete))
        .route("/v1/models", get(models))
        .route("/v1/models/{id}", get(model))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(Arc::clone(server), admit))
        .route("/health", get(health))
        .with_state(Arc::clone(server))
}

async fn admit(
    State(server): State<Arc<Server>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let given = request.headers().get(header::AUTHORIZATION);
    let is_known = given
        .and_then(|value| std::str::from_utf8(value.as_bytes()).ok()?.split_once(' '))
        .is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && blake3::hash(token.trim().as_bytes()) == server.token
        });
    if !is_known {
        let message = "Send the gateway's token as the API key: `Authorization: Bearer TOKEN`";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message));
    }
    Ok(next.run(request).await)
}

async fn model(Path(id): Path<String>) -> Result<Response, Problem> {
    if id == MODEL {
        return Ok(response::json(&model_card()));
    }
    let message = format!("The one model here is `{MODEL}`");
    Err(Problem::new(StatusCode::NOT_FOUND, "model_not_found", message))
}

fn model_card() -> Value {
    json!({ "id": MODEL, "object": "model", "created": 0, "owned_by": MODEL })
}

async fn complete(State(server): State<Arc<Server>>, body: Body) -> Result<Response, Problem> {
    let completion = receive(body, server.table.max_body_mb.get()).await?;
    let Ok(permit) = Arc::clone(&server.free_turns).try_acquire_owned() else {
        let message = format!(
            "The limit on concurrent turns ({}) is reached; wait, or raise \
            `max_concurrent_turns` under [gateway.http]",
            server.table.max_concurrent_turns
        );
        return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded", message));
    };
    let delivery = completion.delivery;
    let running = turn::start(&server, completion, permit);
    response::answer(running, delivery).await
}

/// A large body waits unread, in the client and the network, until there is memory for it.
async fn receive(body: Body, max_mb: u16) -> Result<Completion, Problem> {
    let limit = u64::from(max_mb) << 20;
    let announced = body.size_hint().exact().unwrap_or(limit);
    let room = if announced > limit { 0 } else { announced };
    let reservation = memory::RECEIVING.reserve(room * COPIES_WHILE_PARSING).await;
    let bytes = tokio::time::timeout(BODY_WAIT, read_body(body, room as usize)).await;
    let bytes =
        bytes.map_err(|_| Problem::invalid("The request's body did not arrive in time"))??;
    let Some(bytes) = bytes else {
        let message = format!(
            "The request is larger than {max_mb} MiB; start a new chat, or raise `max_body_mb` \
            under [gateway.http]"
        );
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message));
    };
    let parsing = blocking(move || {
        let _reservation = reservation;
        let parsed = Completion::parse(&bytes);
        drop(bytes);
        parsed
    });
    parsing.await.map_err(Problem::invalid)
}

/// Returns `None` if the body is over `limit`. It is read to its end even then, because a client
/// that is cut off while it sends never sees the reason.
async fn read_body(body: Body, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
    let mut chunks = body.into_data_stream();
    let mut kept = Some(Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Problem::invalid("The request's body broke off"))?;
        match &mut kept {
            Some(bytes) if bytes.len() + chunk.len() <= limit => bytes.extend_from_slice(&chunk),
            _ => kept = None,
        }
        // A fast sender would otherwise keep the sessions waiting.
        tokio::task::yield_now().await;
    }
    Ok(kept)
}
