//! Gives an HTTP server's stray errors to the requests that caused them.

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::link::{Failure, Health};

/// Servers refuse a POST with an error that has no id, or a made-up one. rmcp drops those, and the
/// request would wait out its timeout, so they go to the newest request that is still open.
pub struct AttributingTransport<T> {
    inner: T,
    unanswered: Vec<RequestId>,
    health: Health,
}

impl<T> AttributingTransport<T> {
    pub fn new(inner: T, health: Health) -> Self {
        Self { inner, unanswered: Vec::new(), health }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for AttributingTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(request) = &message {
            self.unanswered.push(request.id.clone());
        }
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let mut message = self.inner.receive().await;
        match &mut message {
            Some(JsonRpcMessage::Response(response)) => {
                self.unanswered.retain(|id| *id != response.id)
            }
            Some(JsonRpcMessage::Error(error)) => match &error.id {
                Some(own @ RequestId::Number(_)) => self.unanswered.retain(|id| id != own),
                _ => error.id = self.unanswered.pop(),
            },
            Some(_) => {}
            None => self.health.lose(Failure::Connection("closed the connection".into())),
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
