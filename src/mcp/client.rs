//! Our side of a connection: what we tell a server of ourselves, and how we answer it.

use std::sync::Arc;

use rmcp::model::{
    ClientCapabilities, ClientResult, CustomResult, ErrorCode, Implementation,
    InitializeRequestParams, ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext, Service};
use rmcp::{ErrorData, RoleClient};
use serde_json::{Value, json};
use tokio::sync::Notify;
use url::Url;

use super::open_calls::OpenCalls;
use super::{Context, elicitation};

/// The revision that has no handshake. Each request says who asks, and in which version.
pub const STATELESS: ProtocolVersion = ProtocolVersion::V_2026_07_28;

pub struct Client {
    roots: Value,
    pub calls: Arc<OpenCalls>,
    pub tools_changed: Notify,
}

impl Client {
    pub fn new(context: &Context) -> Self {
        Self { roots: roots(context), calls: Arc::default(), tools_changed: Notify::new() }
    }
}

/// The answer to `roots/list`.
pub fn roots(context: &Context) -> Value {
    let folders = match context.roots.as_slice() {
        [] => std::slice::from_ref(&context.cwd),
        roots => roots,
    };
    let roots = folders.iter().filter_map(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        Some(json!({"uri": Url::from_file_path(folder).ok()?.as_str(), "name": name}))
    });
    json!({"roots": roots.collect::<Value>()})
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let result = match request.method() {
            "ping" => json!({}),
            "roots/list" => self.roots.clone(),
            "elicitation/create" => {
                let asking = self.calls.ask(json!(request)["params"].take());
                let answer = context.ct.run_until_cancelled(asking).await;
                answer.flatten().unwrap_or_else(elicitation::dismissal)
            }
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
        if let ServerNotification::ProgressNotification(progress) = notification {
            self.calls.report(progress.params);
            return Ok(());
        }
        // The tools may have changed between their listing and the start of a subscription.
        let changes =
            ["notifications/tools/list_changed", "notifications/subscriptions/acknowledged"];
        if changes.contains(&notification.method()) {
            self.tools_changed.notify_one();
        }
        Ok(())
    }

    fn get_info(&self) -> InitializeRequestParams {
        let capabilities = json!({"roots": {}, "elicitation": {"form": {}, "url": {}}});
        let capabilities: ClientCapabilities =
            serde_json::from_value(capabilities).unwrap_or_default();
        let talaria = Implementation::new("talaria", env!("CARGO_PKG_VERSION"));
        InitializeRequestParams::new(capabilities, talaria)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
