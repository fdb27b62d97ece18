//! The tools with no model and no stored session.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Agent;
use super::invocation::{Invocation, Site};
use super::snapshots::Snapshots;
use super::step::Requested;
use crate::host::Event;
use crate::message::ToolCall;
use crate::provider::wire;
use crate::tools::{Output, Registry};

impl Agent {
    /// The tools that a turn would offer, as far as that is known without asking a model's server.
    pub async fn tools(&self) -> Registry {
        let (config, mcp) = (self.config(), self.mcp());
        mcp.settle().await;
        for problem in mcp.take_problems() {
            self.tell_once(Event::warning(config.secrets.scrub(&problem))).await;
        }
        let model = self.model().ok().and_then(|id| self.client.describe(&config, &id).ok());
        self.offer().registry(&config, model.map_or(u64::MAX, |model| model.window))
    }

    /// Takes one call along the path of a model's calls.
    pub async fn call_tool(
        self: &Arc<Self>,
        name: &str,
        arguments: &str,
        cancel: &CancellationToken,
    ) -> Output {
        let parsed = wire::parse_arguments(arguments);
        let call = ToolCall {
            id: "call".into(),
            name: name.into(),
            arguments: parsed.as_ref().cloned().unwrap_or_default(),
            extra: None,
        };
        let (registry, cx) = (self.tools().await, self.context(cancel));
        let invocation = Invocation::parse(Requested { call, fault: parsed.err() }, &registry, &cx);
        let verdict = cx.policy.judge(cx.mode, &invocation.effect());
        let site = Site { agent: self, cx: &cx, snapshots: &Snapshots::new(self, None) };
        invocation.perform(verdict, site).await.1
    }
}
