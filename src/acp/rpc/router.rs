//! Hands each frame to its handler. A handler runs in arrival order up to its first wait, and
//! concurrently from there, so it can take its place in a queue before the next frame is read.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use agent_client_protocol_schema::v1::{CancelRequestNotification, Error, ErrorCode, RequestId};
use futures_util::FutureExt;
use jsonrpsee::types::{Id, Params};
use jsonrpsee::{ConnectionId, Extensions, MethodCallback, Methods};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::envelope::Incoming;
use super::{Encoded, Peer};
use crate::acp::errors::error;
use crate::base::text;

const PANICKED: &str = "Internal error; Talaria's log has the details";

/// What the router needs of the server behind it.
pub trait Service {
    fn peer(&self) -> &Peer;
    fn tasks(&self) -> &TaskTracker;
    /// The parent of every request's cancellation.
    fn abort(&self) -> &CancellationToken;
    /// An `Err` refuses the request before its handler sees it.
    fn admit(&self, method: &str) -> Result<(), Error>;
    fn notified(&self, method: &str, params: &str);
}

pub struct Router<S> {
    methods: Methods,
    service: Arc<S>,
    running: Arc<Mutex<HashMap<RequestId, CancellationToken>>>,
}

/// A handler's view of its request.
#[derive(Clone, Default)]
pub struct Request {
    pub cancel: CancellationToken,
    after_reply: Arc<Mutex<Vec<Hook>>>,
}

/// The JSON text of a request's params.
#[derive(Clone, Default)]
pub struct RawParams(pub String);

type Hook = Box<dyn FnOnce() + Send>;

#[derive(Serialize, Deserialize)]
struct Outcome<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<T>,
}

#[derive(Serialize)]
struct Response<'a, T> {
    jsonrpc: &'static str,
    id: &'a RequestId,
    #[serde(flatten)]
    outcome: Outcome<T>,
}

impl Request {
    /// Runs `hook` once the reply has its place in the output.
    pub fn after_reply(&self, hook: impl FnOnce() + Send + 'static) {
        self.after_reply.lock().push(Box::new(hook));
    }

    pub fn hold_until_reply(&self, guard: impl Send + 'static) {
        self.after_reply(move || drop(guard));
    }
}

impl<S: Service> Router<S> {
    pub fn new(methods: Methods, service: Arc<S>) -> Self {
        Self { methods, service, running: Arc::default() }
    }

    pub async fn run(&self, mut input: mpsc::Receiver<Vec<Incoming>>) {
        while let Some(frames) = input.recv().await {
            // Tokio would otherwise pause a busy task at a wait of its own choosing, and break the order.
            tokio::task::unconstrained(async {
                for incoming in frames {
                    self.route(incoming).await;
                }
            })
            .await;
        }
    }

    async fn route(&self, incoming: Incoming) {
        let peer = self.service.peer();
        match incoming {
            Incoming::Request { id, method, params } => {
                peer.wait_for_room().await;
                if let Err(error) = self.start(&id, &method, params) {
                    fail(peer, &id, error).await;
                }
            }
            Incoming::Notification { method, params } if method == "$/cancel_request" => {
                let named = serde_json::from_str::<CancelRequestNotification>(&params).ok();
                let running =
                    named.and_then(|named| self.running.lock().get(&named.request_id).cloned());
                running.inspect(CancellationToken::cancel);
            }
            Incoming::Notification { method, params } => self.service.notified(&method, &params),
            Incoming::Response { id, outcome } => peer.resolve(&id, outcome),
            Incoming::Invalid { may_answer: Some(id), .. } if peer.awaits(&id) => {
                peer.resolve(&id, Err("its answer is malformed".into()));
            }
            Incoming::Invalid { id, error, .. } => {
                tracing::info!("refused a frame: {}", error.message);
                fail(peer, &id, error).await;
            }
        }
    }

    fn start(&self, id: &RequestId, method: &str, params: String) -> Result<(), Error> {
        self.service.admit(method)?;
        let Some(MethodCallback::Async(handler)) = self.methods.method(method) else {
            return Err(error(
                ErrorCode::MethodNotFound,
                format!("There is no method {}", text::one_line(method, 100)),
            ));
        };
        tracing::debug!(method, "request");
        let request = Request { cancel: self.service.abort().child_token(), ..Request::default() };
        self.running.lock().insert(id.clone(), request.cancel.clone());
        let mut extensions = Extensions::new();
        extensions.insert(request.clone());
        // jsonrpsee would copy the params, and its ids cannot be negative, so it gets neither.
        extensions.insert(RawParams(params));
        let call = handler(Id::Null, Params::new(None), ConnectionId(0), usize::MAX, extensions);

        let id = id.clone();
        let peer = self.service.peer().clone();
        let running = Arc::clone(&self.running);
        let mut task = Box::pin(async move {
            let response = AssertUnwindSafe(call).catch_unwind().await.ok();
            running.lock().remove(&id);
            let outcome = response.and_then(|response| {
                serde_json::from_str::<Outcome<Box<RawValue>>>(response.as_json().get()).ok()
            });
            match outcome {
                Some(outcome) => respond(&peer, &id, outcome).await,
                None => fail(&peer, &id, error(ErrorCode::InternalError, PANICKED)).await,
            }
            let hooks = std::mem::take(&mut *request.after_reply.lock());
            hooks.into_iter().for_each(|hook| hook());
        });
        if (&mut task).now_or_never().is_none() {
            self.service.tasks().spawn(task);
        }
        Ok(())
    }
}

async fn respond(peer: &Peer, id: &RequestId, outcome: Outcome<impl Serialize>) {
    peer.send(Encoded::of(Response { jsonrpc: "2.0", id, outcome })).await;
}

async fn fail(peer: &Peer, id: &RequestId, error: Error) {
    respond(peer, id, Outcome { result: None, error: Some(error) }).await;
}
