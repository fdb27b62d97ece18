//! One live connection, whatever its transport. Results stay plain JSON, because rmcp's types
//! refuse a whole message for one flaw.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CancelledNotificationParam, ClientRequest, CustomRequest, CustomResult, ProgressToken,
    RequestId, RequestMetaObject, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{ErrorData, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::client::Client;
use super::oauth::Challenge;
use super::open_calls::OpenCalls;

/// The most that one message from a server may hold.
pub const MAX_MESSAGE: usize = 32 << 20;
/// How long a transport that has stopped working gets to say why.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(2);

/// A connection to a server, which closes when it is dropped.
pub struct Connection {
    pub service: RunningService<RoleClient, Client>,
    pub link: Link,
    /// What the server said of itself, in answer to `initialize` or `server/discover`.
    pub greeting: Value,
    pub revision: Revision,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    /// The revisions up to 2025-11-25, which begin with `initialize`.
    WithHandshake,
    /// The revision of 2026-07-28, which has no handshake.
    Stateless,
}

/// The end of a [`Connection`] that requests go through.
#[derive(Clone)]
pub struct Link {
    peer: Peer<RoleClient>,
    diagnose: Arc<Diagnose>,
    pub health: Health,
    pub calls: Arc<OpenCalls>,
    /// What each request says of us, where rmcp does not add that itself.
    pub introduction: Option<RequestMetaObject>,
}

/// A request on its way. Dropping it cancels the request at the server.
pub struct SentRequest {
    handle: RequestHandle<RoleClient>,
    unanswered: CancelOnDrop,
}

/// The transport's reading of an error, where it has one.
pub type Diagnose = dyn Fn(&ServiceError) -> Option<Failure> + Send + Sync;

/// Holds the first reason for which a connection became useless.
#[derive(Clone, Default)]
pub struct Health(watch::Sender<Option<Failure>>);

/// Why a request has no result. The texts may still hold secrets.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// One request failed, and the next may work.
    Request(String),
    /// The connection is of no more use.
    Connection(String),
    NeedsSignIn(Challenge),
}

impl Link {
    pub fn new(
        service: &RunningService<RoleClient, Client>,
        health: Health,
        diagnose: Arc<Diagnose>,
    ) -> Self {
        let calls = Arc::clone(&service.service().calls);
        Self { peer: service.peer().clone(), diagnose, health, calls, introduction: None }
    }

    /// Dropping the future cancels the request at the server.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Failure> {
        let answer = async { self.send(method, params).await?.answer().await };
        self.outcome(answer.await).await
    }

    pub async fn send(&self, method: &str, params: Value) -> Result<SentRequest, ServiceError> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let mut options = PeerRequestOptions::no_options();
        options.meta = self.introduction.clone();
        let handle = self.peer.send_cancellable_request(request, options).await?;
        let unanswered = CancelOnDrop { peer: self.peer.clone(), id: Some(handle.id.clone()) };
        Ok(SentRequest { handle, unanswered })
    }

    /// Reads an answer, and notes a failure that has made the connection useless.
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
            (None, _) => timeout(LAST_WORDS_TIMEOUT, self.health.lost())
                .await
                .unwrap_or_else(|_| Failure::Connection("closed the connection".into())),
        };
        if failure.ends_connection() {
            self.health.lose(failure.clone());
        }
        Err(failure)
    }
}

impl SentRequest {
    pub fn progress_token(&self) -> ProgressToken {
        self.handle.progress_token.clone()
    }

    pub async fn answer(self) -> Result<ServerResult, ServiceError> {
        let Self { handle, mut unanswered } = self;
        let answer = handle.await_response().await;
        unanswered.disarm();
        answer
    }
}

impl Failure {
    fn ends_connection(&self) -> bool {
        match self {
            Self::Request(_) => false,
            Self::Connection(_) => true,
            Self::NeedsSignIn(challenge) => challenge.missing_scope.is_none(),
        }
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

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let outcome = timeout(limit, work).await;
    outcome.map_err(|_| Failure::Request(silent_for(limit)))?
}

pub fn silent_for(limit: Duration) -> String {
    format!("did not answer within {limit:?}")
}

pub fn describe(error: &ErrorData) -> String {
    let data = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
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

struct CancelOnDrop {
    peer: Peer<RoleClient>,
    id: Option<RequestId>,
}

impl CancelOnDrop {
    fn disarm(&mut self) {
        self.id = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) {
            let peer = self.peer.clone();
            let cancel = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(cancel).await });
        }
    }
}
