//! A server behind a URL, over streamable HTTP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue};
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{
    AuthClient, AuthError, DynamicTransportError, StreamableHttpClientTransport,
};
use rmcp::{ClientLifecycleMode, ClientServiceExt, ErrorData, ServiceError};
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::Context;
use super::attributing::AttributingTransport;
use super::client::{Client, STATELESS};
use super::link::{self, Connection, Failure, Health, Link, MAX_MESSAGE, Revision};
use super::oauth::{self, Challenge};
use crate::config::mcp::OAuthTable;

type HttpError = StreamableHttpError<reqwest::Error>;

/// Some older servers never answer a request that they do not know.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// Headers that the transport sets itself. Copied settings often include some.
const OWN_HEADERS: [&str; 8] = [
    "accept",
    "content-length",
    "content-type",
    "last-event-id",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "mcp-session-id",
];

pub struct Endpoint {
    pub url: Url,
    pub client: reqwest::Client,
    headers: HeaderMap,
}

pub async fn connect(
    url: &str,
    headers: &[(String, String)],
    settings: &OAuthTable,
    context: &Context,
) -> Result<Connection, Failure> {
    let mut endpoint = Endpoint::new(url, headers, context).await.map_err(Failure::Connection)?;
    let mut manager = None;
    if !endpoint.has_credentials() {
        manager = oauth::resume(&endpoint, settings, context).await.map_err(Failure::Connection)?;
    }
    let signed_in = manager.map(|manager| AuthClient::new(endpoint.client.clone(), manager));
    let mut outcome = endpoint.open(signed_in.clone(), context).await;
    if matches!(&outcome, Err(Failure::Request(reason)) if reason.starts_with("HTTP 30")) {
        endpoint.url = endpoint.redirect_target().await.map_err(Failure::Connection)?;
        outcome = endpoint.open(signed_in, context).await;
    }
    outcome
}

impl Endpoint {
    pub async fn new(
        url: &str,
        given: &[(String, String)],
        context: &Context,
    ) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("has an invalid URL: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("needs a URL that starts with http:// or https://".into());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in given {
            // A name with a colon in it is a whole header, secret and all.
            let name = HeaderName::try_from(name.trim())
                .map_err(|_| "has a header with an invalid name")?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| format!("has an invalid value for the header {name}"))?;
            value.set_sensitive(true);
            if !OWN_HEADERS.contains(&name.as_str()) {
                headers.insert(name, value);
            }
        }
        // Building a client reads the system's certificates.
        let build = context.http.clone();
        let client = tokio::task::spawn_blocking(move || build()).await;
        let client = client.map_err(|error| error.to_string())??;
        Ok(Self { url, client, headers })
    }

    /// Whether the settings bring their own `Authorization`, which leaves no room for a token.
    pub fn has_credentials(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
            || !self.url.username().is_empty()
            || self.url.password().is_some()
    }

    /// Sends a request that every revision knows, to see response headers that rmcp does not pass
    /// on.
    pub async fn probe(&self) -> Result<reqwest::Response, String> {
        let request = self.client.post(self.url.clone()).headers(self.headers.clone());
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        let request = request.json(&json!({"jsonrpc": "2.0", "id": 0, "method": "tools/list"}));
        request.send().await.map_err(|error| explain_unreachable(&error))
    }

    /// Asks where the server redirects to. Many redirect from `/mcp` to `/mcp/`.
    async fn redirect_target(&self) -> Result<Url, String> {
        let response = self.probe().await?;
        let target = response.headers().get(LOCATION);
        let target = target.and_then(|target| self.url.join(target.to_str().ok()?).ok());
        match target {
            Some(mut target) if target.origin() == self.url.origin() => {
                // Neither can fail for a URL with a host.
                let _ = target.set_username(self.url.username());
                let _ = target.set_password(self.url.password());
                Ok(target)
            }
            Some(target) => Err(format!(
                "redirects to {}, which is another origin; put that in the URL if you trust it",
                target.origin().ascii_serialization()
            )),
            None => Err(format!("HTTP {} without a target", response.status())),
        }
    }

    async fn open(
        &self,
        signed_in: Option<AuthClient<reqwest::Client>>,
        context: &Context,
    ) -> Result<Connection, Failure> {
        match signed_in {
            Some(client) => self.open_with(client, context).await,
            None => self.open_with(self.client.clone(), context).await,
        }
    }

    /// Tries the stateless revision, and then the handshake of the older ones. Older servers refuse
    /// the stateless revision in every imaginable way, so any failure leads to the handshake.
    async fn open_with(
        &self,
        client: impl StreamableHttpClient,
        context: &Context,
    ) -> Result<Connection, Failure> {
        let open = |revision| self.open_in(revision, client.clone(), context);
        let refusal = match timeout(DISCOVER_TIMEOUT, open(Revision::Stateless)).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(refusal)) => Some(refusal),
            Err(_) => None,
        };
        let failure = match open(Revision::WithHandshake).await {
            Ok(connection) => return Ok(connection),
            Err(failure) => failure,
        };
        match refusal {
            // The server may only have been slow to wake.
            None => open(Revision::Stateless).await.map_err(|_| failure),
            Some(refusal @ Failure::NeedsSignIn(_)) => Err(refusal),
            Some(_) => Err(failure),
        }
    }

    async fn open_in(
        &self,
        revision: Revision,
        client: impl StreamableHttpClient,
        context: &Context,
    ) -> Result<Connection, Failure> {
        let headers = self.headers.iter().map(|(name, value)| (name.clone(), value.clone()));
        let config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .custom_headers(headers.collect::<HashMap<_, _>>())
            .max_sse_event_size(MAX_MESSAGE)
            .max_json_response_size(MAX_MESSAGE)
            .reinit_on_expired_session(true);
        let health = Health::default();
        let transport = StreamableHttpClientTransport::with_client(client, config);
        let transport = AttributingTransport::new(transport, health.clone());
        let has_credentials = self.has_credentials();
        let lifecycle = match revision {
            Revision::WithHandshake => ClientLifecycleMode::Initialize,
            Revision::Stateless => {
                ClientLifecycleMode::Discover { preferred_versions: vec![STATELESS] }
            }
        };
        let service = Client::new(context).serve_with_lifecycle(transport, lifecycle).await;
        let service = service.map_err(|error| match error {
            ClientInitializeError::TransportError { error, .. } => {
                diagnose(&error, has_credentials)
            }
            ClientInitializeError::JsonRpcError(error) => {
                Failure::Connection(link::describe(&error))
            }
            error => Failure::Connection(format!("failed the handshake: {error}")),
        })?;
        let diagnose = Arc::new(move |error: &ServiceError| match error {
            ServiceError::TransportSend(error) => Some(diagnose(error, has_credentials)),
            ServiceError::McpError(error) if means_lost_session(error) => {
                Some(Failure::Connection(link::describe(error)))
            }
            // Only this request's stream has closed. The end of the whole transport is reported to
            // `health`.
            ServiceError::TransportClosed => {
                Some(Failure::Request("closed the stream before it answered".into()))
            }
            _ => None,
        });
        let greeting = json!(service.peer_info());
        let link = Link::new(&service, health, diagnose);
        Ok(Connection { service, link, greeting, revision })
    }
}

fn diagnose(error: &DynamicTransportError, has_credentials: bool) -> Failure {
    let unauthorized = |header| {
        if has_credentials {
            Failure::Connection(
                "HTTP 401 Unauthorized; check the credentials in its settings".into(),
            )
        } else {
            Failure::NeedsSignIn(Challenge { header, missing_scope: None })
        }
    };
    let Some(error) = error.error.downcast_ref::<HttpError>() else {
        return Failure::Connection(error.error.to_string());
    };
    match error {
        HttpError::AuthRequired(refusal) => {
            unauthorized(Some(refusal.www_authenticate_header.clone()))
        }
        HttpError::Auth(AuthError::AuthorizationRequired) => unauthorized(None),
        HttpError::InsufficientScope(refusal) => match &refusal.required_scope {
            Some(scope) if has_credentials => Failure::Request(format!(
                "HTTP 403 Forbidden; the credentials in its settings do not allow `{scope}`"
            )),
            Some(scope) => Failure::NeedsSignIn(Challenge {
                header: Some(refusal.www_authenticate_header.clone()),
                missing_scope: Some(scope.clone()),
            }),
            None => {
                Failure::Request("HTTP 403 Forbidden; the credentials do not allow this".into())
            }
        },
        HttpError::UnexpectedServerResponse(text) => match text.get(..8) {
            Some("HTTP 401") => unauthorized(None),
            Some("HTTP 400") if text.to_lowercase().contains("session") => {
                Failure::Connection(text.to_string())
            }
            Some(status @ ("HTTP 404" | "HTTP 405")) => Failure::Connection(format!(
                "{status}; check that the URL is for streamable HTTP, not the older SSE transport"
            )),
            Some(status) if status.starts_with("HTTP ") => Failure::Request(text.to_string()),
            // rmcp quotes the start of the body, which could end inside a secret.
            _ => Failure::Request("answered with something other than MCP".into()),
        },
        HttpError::Client(error) => Failure::Connection(explain_unreachable(error)),
        HttpError::SessionExpired
        | HttpError::TransportChannelClosed
        | HttpError::ReinitializationFailed(_) => Failure::Connection(error.to_string()),
        error => Failure::Request(link::with_causes(error)),
    }
}

/// Leaves out reqwest's own message, which has the URL in it.
fn explain_unreachable(error: &reqwest::Error) -> String {
    let cause = std::error::Error::source(error).map(link::with_causes);
    format!("could not be reached: {}", cause.unwrap_or_else(|| "the request failed".into()))
}

/// Whether the server has forgotten our session. The protocol asks for a 404 then, which rmcp
/// recovers from, but many servers answer 400.
fn means_lost_session(error: &ErrorData) -> bool {
    let message = error.message.to_lowercase();
    let signs = ["session id", "session not found", "server not initialized"];
    signs.iter().any(|sign| message.contains(sign))
}
