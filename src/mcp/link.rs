//! One live connection, whatever its transport. Results stay plain JSON, because rmcp's types
//! refuse a whole message for one flaw.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CancelledNotificationParam, ClientCapabilities, ClientRequest, ClientResult, CustomRequest,
    CustomResult, ErrorCode, Implementation, InitializeRequestParams, ProtocolVersion, RequestId,
    ServerNotification, ServerRequest, ServerResult,
};
use rmcp::service::{
    NotificationContext, PeerRequestOptions, RequestContext, RunningService, Service,
};
use rmcp::{ErrorData, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use url::Url;

use super::Context;

/// The most that one message from a server may hold.
pub const MAX_MESSAGE: usize = 32 << 20;
/// How long a transport that has stopped working gets to say why.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Closes when dropped.
pub struct Connection {
    pub service: RunningService<RoleClient, Client>,
    pub link: Link,
    pub declares_tools: bool,
}

/// The end of a [`Connection`] that requests go through.
#[derive(Clone)]
pub struct Link {
    pub peer: Peer<RoleClient>,
    pub health: Health,
    pub diagnose: Arc<Diagnose>,
}

/// The transport's reading of an error, where it has one.
pub type Diagnose = dyn Fn(&ServiceError) -> Option<Failure> + Send + Sync;

/// Holds the first reason for which a connection became useless.
#[derive(Clone, Default)]
pub struct Health(watch::Sender<Option<Failure>>);

/// The texts may still hold secrets.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// One request failed, and the next may work.
    Request(String),
    Connection(String),
    NeedsSignIn,
}

/// Our answers to a server.
pub struct Client {
    roots: Value,
    pub tools_changed: Notify,
}

impl Link {
    /// Dropping the future cancels the request at the server.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Failure> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let answer = async {
            let options = PeerRequestOptions::no_options();
            let handle = self.peer.send_cancellable_request(request, options).await?;
            let mut unanswered = CancelOnDrop(&self.peer, Some(handle.id.clone()));
            let answer = handle.await_response().await;
            unanswered.1 = None;
            answer
        };
        self.outcome(answer.await).await
    }

    pub async fn outcome(
        &self,
        answer: Result<ServerResult, ServiceError>,
    ) -> Result<Value, Failure> {
        let error = match answer {
            Ok(ServerResult::CustomResult(CustomResult(result))) => return Ok(result),
            Ok(result) => return Ok(json!(result)),
            Err(error) => error,
        };
        let failure = match ((self.diagnose)(&error), error) {
            (Some(failure), _) => failure,
            (None, ServiceError::McpError(error)) => Failure::Request(describe(&error)),
            (None, _) => timeout(LAST_WORDS, self.health.lost())
                .await
                .unwrap_or_else(|_| Failure::Connection("closed the connection".into())),
        };
        if !matches!(failure, Failure::Request(_)) {
            self.health.lose(failure.clone());
        }
        Err(failure)
    }
}

impl Health {
    pub fn lose(&self, failure: Failure) {
        self.0.send_modify(|first| {
            first.get_or_insert(failure);
        });
    }

    pub fn is_lost(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub async fn lost(&self) -> Failure {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(failure) = changes.borrow_and_update().clone() {
                return failure;
            }
            // The sender is `self`, so it cannot have gone.
            let _ = changes.changed().await;
        }
    }
}

impl Client {
    pub fn new(context: &Context) -> Self {
        let folders = match context.roots.as_slice() {
            [] => std::slice::from_ref(&context.cwd),
            roots => roots,
        };
        let roots = folders.iter().filter_map(|folder| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            Some(json!({"uri": Url::from_file_path(folder).ok()?.as_str(), "name": name}))
        });
        Self { roots: json!({"roots": roots.collect::<Value>()}), tools_changed: Notify::new() }
    }
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let result = match request.method() {
            "ping" => json!({}),
            "roots/list" => self.roots.clone(),
            _ => {
                return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None));
            }
        };
        Ok(ClientResult::CustomResult(CustomResult(result)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        if notification.method() == "notifications/tools/list_changed" {
            self.tools_changed.notify_one();
        }
        Ok(())
    }

    fn get_info(&self) -> InitializeRequestParams {
        let capabilities: ClientCapabilities =
            serde_json::from_value(json!({"roots": {}})).unwrap_or_default();
        let talaria = Implementation::new("talaria", env!("CARGO_PKG_VERSION"));
        InitializeRequestParams::new(capabilities, talaria)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

pub fn describe(error: &ErrorData) -> String {
    let data = error.data.iter().map(|data| format!(" {data}"));
    let data: String = data.collect();
    format!("answered with error {}: {}{data}", error.code.0, error.message)
}

/// `error` and its causes, each said once.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        if !text.contains(&cause.to_string()) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

struct CancelOnDrop<'a>(&'a Peer<RoleClient>, Option<RequestId>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.1.take(), tokio::runtime::Handle::try_current()) {
            let peer = self.0.clone();
            let cancel = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(cancel).await });
        }
    }
}
