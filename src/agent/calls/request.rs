//! A call as the model asked for it.

use std::collections::HashSet;

use crate::base::{blocking_if_large, text};
use crate::message::{Assistant, Call, CallKind, ToolCall};
use crate::provider::Finish;
use crate::provider::wire::{self, BadArguments};
use crate::tools::{self, Context, Registry};

const MAX_ID_BYTES: usize = 128;

#[derive(Clone)]
pub struct CallRequest {
    pub call: ToolCall,
    /// Why its arguments cannot be used. They are stored as `{}`, so they poison no later request.
    pub fault: Option<BadArguments>,
    /// Why the step holds it back, in words for the model.
    pub objection: Option<String>,
}

/// Gives each call of a reply an id of its own, and arguments that any provider will take back.
pub async fn admit(
    reply: &mut Assistant,
    finish: Finish,
    taken_ids: &mut HashSet<String>,
) -> Vec<CallRequest> {
    for call in &mut reply.tool_calls {
        if !(1..=MAX_ID_BYTES).contains(&call.id.len()) || !taken_ids.insert(call.id.clone()) {
            call.id =
                format!("call_{}", text::head(&uuid::Uuid::new_v4().simple().to_string(), 24));
        }
        // Sent back as it came, such a name would teach the model to go on writing it.
        call.name = tools::without_markup(&call.name).to_owned();
    }
    let size = reply.size();
    let calls = std::mem::take(&mut reply.tool_calls);
    let requests = blocking_if_large(size, move || with_usable_arguments(calls, finish)).await;
    reply.tool_calls = requests.iter().map(|request| request.call.clone()).collect();
    requests
}

fn with_usable_arguments(calls: Vec<ToolCall>, finish: Finish) -> Vec<CallRequest> {
    let count = calls.len();
    let mut requests = Vec::new();
    for (number, mut call) in (1..).zip(calls) {
        let was_cut_before_arguments =
            finish == Finish::Length && number == count && call.arguments.trim().is_empty();
        let parsed = if was_cut_before_arguments {
            Err(BadArguments::CutOff)
        } else {
            wire::parse_arguments(&call.arguments)
        };
        let fault = parsed.as_ref().err().cloned();
        call.arguments = parsed.unwrap_or_else(|_| "{}".into());
        requests.push(CallRequest { call, fault, objection: None });
    }
    requests
}

/// How a call looks when no tool has described it: its name, id and arguments.
pub fn bare_card(call: &ToolCall) -> Call {
    Call { input: serde_json::from_str(&call.arguments).unwrap_or_default(), ..unread_card(call) }
}

/// The same without the arguments, which may take long to read.
pub fn unread_card(call: &ToolCall) -> Call {
    let name = text::one_line(&call.name, 80);
    let title = if name.is_empty() { "Unnamed tool".into() } else { name };
    Call { id: call.id.clone(), name: call.name.clone(), ..Call::new(CallKind::Other, title) }
}

/// Makes a bare card that of the real tool. Returns what the model should know of the translation.
pub fn translate_card(
    card: &mut Call,
    tools: &Registry,
    cx: &Context,
) -> Result<Vec<String>, String> {
    let arguments = card.input.as_object().cloned().unwrap_or_default();
    let real = tools::translate(&card.name, arguments, tools, &cx.paths)?;
    if real.name != card.name {
        card.title = text::one_line(&real.name, 80);
        card.name = real.name;
    }
    card.input = real.arguments.into();
    Ok(real.notes)
}
