//! `/context`, `/usage`, `/tools` and `/compact`.

use super::{CommandEnv, CommandResult, bullets, loaded, say};
use crate::agent::context::compaction::Trigger;
use crate::agent::context::instructions;
use crate::agent::step;
use crate::base::blocking;
use crate::base::text::code;
use crate::message::Message;
use crate::tools::Toolset;

pub async fn context(env: CommandEnv<'_, '_>) -> CommandResult {
    let config = env.model.prepare().await?;
    let history = &env.log.history;
    let tokens_of = |is_kind: fn(&Message) -> bool| -> u64 {
        let pairs = history.messages.iter().zip(&history.entries);
        pairs.filter(|(message, _)| is_kind(message)).map(|(_, entry)| entry.tokens).sum()
    };
    let parts = [
        ("System prompt and instructions", history.system_tokens),
        ("Tool definitions", config.tool_tokens),
        ("Your messages and summaries", tokens_of(|message| matches!(message, Message::User(_)))),
        ("Replies and tool calls", tokens_of(|message| matches!(message, Message::Assistant(_)))),
        ("Tool results", tokens_of(|message| matches!(message, Message::Tool(_)))),
    ];
    // The parts are estimates, scaled so that they add up to the best figure for the whole.
    let used = env.log.meter.used(history, config.tool_tokens);
    let window = config.model.window;
    let scale = used as f64 / parts.iter().map(|(_, tokens)| *tokens).sum::<u64>().max(1) as f64;
    let list = bullets(parts.map(|(name, tokens)| format!("{name}: {:.0}", tokens as f64 * scale)));
    let surroundings = env.session.surroundings();
    let request = instructions::Request::new(&surroundings, history, config.window_bytes());
    let files = blocking(move || loaded::describe(&surroundings, &request)).await;
    say(format!(
        "About {used} of {window} tokens ({:.0}%) are in use. Compaction starts at {}.\n\n{list}\n\nThe window is {}.{files}",
        100.0 * used as f64 / window as f64,
        config.compact_at,
        config.model.window_source.describe(),
    ))
}

pub async fn usage(env: CommandEnv<'_, '_>) -> CommandResult {
    let totals = env.log.totals();
    let cost = match totals.cost {
        Some(cost) => format!("Cost: ${cost:.4}"),
        None => "Cost: unknown, as there is no price for the model".into(),
    };
    let cached_share = 100.0 * totals.cached as f64 / totals.input.max(1) as f64;
    say(bullets([
        format!("Requests with a token count: {}", totals.requests),
        format!(
            "Input tokens: {} ({} from the cache, {cached_share:.0}%)",
            totals.input, totals.cached
        ),
        format!("Output tokens: {}", totals.output),
        cost,
    ]))
}

pub async fn tools(env: CommandEnv<'_, '_>) -> CommandResult {
    let tools = env.model.prepare().await?.tools;
    say(bullets(Toolset::ALL.map(|toolset| {
        let offered = tools.tools().filter(|(_, set)| *set == Some(toolset));
        let names: Vec<_> = offered.map(|(spec, _)| code(&spec.name)).collect();
        let names = if names.is_empty() { "none on offer".into() } else { names.join(", ") };
        format!("{}: {names}", toolset.name())
    })))
}

pub async fn compact(env: CommandEnv<'_, '_>) -> CommandResult {
    let CommandEnv { argument, session, log, model, .. } = env;
    let config = model.prepare().await?;
    let before = log.meter.used(&log.history, config.tool_tokens);
    let next_seq = log.next_seq();
    step::compact(session, log, model, &config, Trigger::Asked(argument)).await?;
    if log.next_seq() == next_seq {
        return say("Nothing was compacted; the conversation is as it was.");
    }
    let after = log.meter.used(&log.history, config.tool_tokens);
    say(format!("The context went from about {before} to {after} tokens."))
}
