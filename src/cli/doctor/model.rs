//! The checks that take a conversation with the model: a tool's round trip, then a second turn.

use super::Report;
use crate::agent::SMALL_WINDOW;
use crate::cli::check::Conversation;
use crate::config::{Effort, KeySource};
use crate::message::Usage;
use crate::provider::{ErrorKind, Model, ModelError, WindowSource};

const TOOL_ADVICE: &str = "choose a model that calls tools; llama-server needs --jinja, and vLLM --enable-auto-tool-choice and --tool-call-parser";
const HISTORY_ADVICE: &str = "the server refuses a history that every session has; try another api_mode, or see the request with `[log] requests = true`";

pub async fn examine(mut conversation: Conversation, effort: Effort, report: &mut Report) {
    let model = match conversation.model().await {
        Ok(model) => model,
        Err(error) => return report.fail("endpoint", &error.message),
    };
    if is_paid_for(&model) {
        conversation.pad_for_cache(model.window);
    }
    let has_called = match conversation.ask_for_a_call().await {
        Ok(has_called) => has_called,
        Err(error) => return first_request_failed(&error, &model, report),
    };
    report.ok("endpoint", &format!("answers in the {} format", model.provider.api_mode));

    // The second turn tries a level even if the user has set none, since the picker offers them.
    let effort = if effort == Effort::Default { Effort::Low } else { effort };
    let has_finished = if has_called {
        report.ok("tool calling", "the model called the test tool");
        finish_conversation(&mut conversation, effort, report).await
    } else {
        let text = format!("the model answered without calling the test tool\n{TOOL_ADVICE}");
        report.fail("tool calling", &text);
        false
    };
    let now_known = conversation.model().await.unwrap_or(model.clone());
    if has_finished {
        report_caching(&conversation.usage, &now_known, report);
        report_effort(model.effort_for(effort), &conversation, &now_known, report);
    }
    report_window(&now_known, report);
}

/// Whether requests cost money. Only then are they padded for the cache: a local server caches a
/// request of any length, and is slow to read a long one.
fn is_paid_for(model: &Model) -> bool {
    !model.runs_locally() || model.price.is_known()
}

fn first_request_failed(error: &ModelError, model: &Model, report: &mut Report) {
    let (check, advice) = match (error.kind, &model.provider.key_source) {
        _ if error.has_advice || error.is_busy() => return report.fail("endpoint", &error.message),
        (ErrorKind::NoTools, _) => ("tool calling", TOOL_ADVICE),
        (ErrorKind::Auth, KeySource::Command(_)) => ("endpoint", "try the api_key_command by hand"),
        (ErrorKind::Auth, _) => {
            ("endpoint", "run `talaria setup` to store a working key or sign in")
        }
        (ErrorKind::Billing, _) => return report.fail("endpoint", &error.message),
        _ => ("endpoint", "check the base URL and the model's name, or run `talaria setup`"),
    };
    report.fail(check, &format!("{error}\n{advice}"));
}

/// Gives the tool's result and takes a second turn. Returns false if either request failed.
async fn finish_conversation(
    conversation: &mut Conversation,
    effort: Effort,
    report: &mut Report,
) -> bool {
    match conversation.give_result().await {
        Ok(true) => report.ok("tool result", "the model answered from the tool's result"),
        Ok(false) => report.warn(
            "tool result",
            "the server took the result, but the model did not answer from it\nthe model may be weak, or its chat template may drop results",
        ),
        Err(error) => {
            report.fail("tool result", &with_advice(&error));
            return false;
        }
    }
    match conversation.take_second_turn(effort).await {
        Ok(reply)
            if reply.message.content.trim().is_empty() && reply.message.tool_calls.is_empty() =>
        {
            report.warn(
                "second turn",
                "the server took the first turn's history, but the reply was empty",
            )
        }
        Ok(_) => report.ok("second turn", "the model went on from the first turn's history"),
        Err(error) => {
            report.fail("second turn", &with_advice(&error));
            return false;
        }
    }
    true
}

fn with_advice(error: &ModelError) -> String {
    match error.kind {
        ErrorKind::Fatal | ErrorKind::StaleReasoning => format!("{error}\n{HISTORY_ADVICE}"),
        _ => error.message.clone(),
    }
}

fn report_caching(usage: &[Usage], model: &Model, report: &Report) {
    let Some(best) = usage.iter().max_by_key(|usage| usage.cache_read) else {
        return report
            .warn("caching", "the server counts no tokens, so use and cost are estimates");
    };
    if best.cache_read > 0 {
        let text =
            format!("{} of {} input tokens came from the cache", best.cache_read, best.input);
        return report.ok("caching", &text);
    }
    if !is_paid_for(model) {
        return report
            .ok("caching", "the server reports none; a local one may cache without saying so");
    }
    let advice = if model.is_claude {
        "a gateway may be dropping the cache marks; try api_mode = \"anthropic_messages\""
    } else {
        "some vendors cache only after a while, so look at /usage after a longer session"
    };
    let text = "none of the input came from a cache, so each step may pay for the whole history";
    report.warn("caching", &format!("{text}\n{advice}"));
}

fn report_effort(tried: Effort, conversation: &Conversation, model: &Model, report: &Report) {
    if tried == Effort::Default {
        return report.ok("effort", "this model has no levels of effort");
    }
    if model.has_refused(tried) {
        let instead = match model.effort_for(tried) {
            Effort::Default => "none is sent".to_owned(),
            level => format!("`{level}` is sent instead"),
        };
        return report.warn("effort", &format!("the server refused `{tried}`, so {instead}"));
    }
    let mut text = if conversation.has_reasoned {
        format!("`{tried}` was accepted, and the model showed its reasoning")
    } else {
        format!("`{tried}` was accepted; the model showed no reasoning for so short a task")
    };
    if model.are_efforts_known {
        let levels = Vec::from_iter(model.efforts.iter().map(ToString::to_string));
        text += &format!("\nits levels are {}", levels.join(", "));
    }
    report.ok("effort", &text);
}

fn report_window(model: &Model, report: &Report) {
    let window = format!("{} tokens, {}", model.window, model.window_source.describe());
    let raise = if model.is_ollama {
        "start Ollama with OLLAMA_CONTEXT_LENGTH=64000"
    } else {
        "give the server a larger context"
    };
    if model.window < SMALL_WINDOW {
        report.warn("window", &format!("{window}\nonly the core tools fit; {raise}"));
    } else if model.window_source == WindowSource::Default {
        report.warn("window", &window);
    } else {
        report.ok("window", &window);
    }
}
