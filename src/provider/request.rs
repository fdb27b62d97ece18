//! One request to a model, and its body. A request owns or shares all that it holds, so that a pool
//! thread can encode a long one.

use std::sync::Arc;

use super::remedy::Remedy;
use super::wire::{self, AllowedReplies, Guide};
use super::{Model, chatgpt, images};
use crate::config::Effort;
use crate::message::{Message, ToolSpec};

/// A request in terms that suit any model. It is cheap to clone.
#[derive(Clone)]
pub struct ModelRequest {
    pub system: Arc<str>,
    pub messages: Arc<Vec<Message>>,
    pub tools: Arc<[ToolSpec]>,
    pub allow_tools: bool,
    /// What the reply may be, if the model's calls are guided.
    pub allowed_replies: AllowedReplies,
    pub effort: Effort,
    /// The reply is shown as it arrives.
    pub shown: bool,
}

impl ModelRequest {
    /// A request beside the conversation. It offers no tools, nobody sees its reply arrive, and it
    /// asks for as little thought as `model` is known to allow.
    pub fn aside(model: &Model, system: &str, message: Message) -> Self {
        Self {
            system: system.into(),
            messages: Arc::new(vec![message]),
            tools: Arc::default(),
            allow_tools: false,
            allowed_replies: AllowedReplies::Any,
            effort: if model.are_efforts_known { Effort::None } else { Effort::Default },
            shown: false,
        }
    }

    /// About how many bytes its conversation takes.
    pub(super) fn size(&self) -> usize {
        self.system.len() + self.messages.iter().map(Message::size).sum::<usize>()
    }

    /// A side request has no tools, and so needs no guide.
    pub(super) fn guide(&self, model: &Model) -> Option<Guide<'_>> {
        if model.guidance.is_none() || self.tools.is_empty() {
            return None;
        }
        let allowed_replies =
            if self.allow_tools { &self.allowed_replies } else { &AllowedReplies::AnswerOnly };
        Some(Guide { tools: &self.tools, is_brief: model.is_small, allowed_replies })
    }

    /// The bytes that `model`'s server is sent.
    pub(super) fn body(&self, model: &Model, cache_key: &str) -> Vec<u8> {
        let body = self.encode(model, cache_key);
        if model.provider.subscription().is_some() {
            return chatgpt::route::fit_request(body);
        }
        body
    }

    pub(super) fn encode(&self, model: &Model, cache_key: &str) -> Vec<u8> {
        let request = wire::Request {
            model: &model.id.name,
            origin: &model.origin(),
            system: &self.system,
            messages: &images::thin_out(&self.messages, &model.remedies),
            tools: &self.tools,
            allow_tools: self.allow_tools,
            effort: model.effort_for(self.effort),
            max_tokens: model.cap_for(self.effort),
            adaptive_thinking: model.adaptive_thinking,
            reasoning_model: model.reasons,
            cache_key,
            vision: model.vision,
            plain_schemas: model.remedies.contains(&Remedy::PlainSchemas),
            is_claude: model.is_claude,
            left_out: &model.left_out(),
            template_rules: &model.template_rules(),
            quirks: &model.provider.quirks(),
            extra_body: &model.extra_body,
        };
        let Some(guide) = self.guide(model) else {
            return wire::encode(model.provider.api_mode, &request);
        };
        let mut extra_body = guide.fields();
        extra_body.extend(model.extra_body.clone());
        let guided = wire::Request {
            system: &guide.system(request.system),
            messages: &guide.messages(request.messages, request.origin),
            tools: &[],
            extra_body: &extra_body,
            ..request
        };
        wire::encode(model.provider.api_mode, &guided)
    }
}
