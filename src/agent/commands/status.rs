//! `/context`, `/usage`, `/tools` and `/compact`.

use super::bullets;
use crate::agent::Error;
use crate::agent::compact::Trigger;
use crate::agent::turn_state::Turn;
use crate::base::text::{code, estimate_tokens};
use crate::message::Message;
use crate::provider::MAX_TOOLS;
use crate::tools::Toolset;

impl Turn<'_> {
    pub(super) async fn context_command(&mut self) -> Result<String, Error> {
        let setup = self.ready().await?;
        let history = &self.log.history;
        let tokens_of = |is_kind: fn(&Message) -> bool| -> u64 {
            let pairs = history.messages.iter().zip(&history.entries);
            pairs.filter(|(message, _)| is_kind(message)).map(|(_, entry)| entry.tokens).sum()
        };
        let parts = [
            ("System prompt and instructions", estimate_tokens(&history.system)),
            ("Tool definitions", setup.tool_tokens),
            (
                "Your messages and summaries",
                tokens_of(|message| matches!(message, Message::User(_))),
            ),
            (
                "Replies and tool calls",
                tokens_of(|message| matches!(message, Message::Assistant(_))),
            ),
            ("Tool results", tokens_of(|message| matches!(message, Message::Tool(_)))),
        ];
        // The parts are estimates, scaled so that they add up to the best figure for the whole.
        let (used, window) = (self.tokens_used(&setup), setup.model.window);
        let scale =
            used as f64 / parts.iter().map(|(_, tokens)| *tokens).sum::<u64>().max(1) as f64;
        let list =
            bullets(parts.map(|(name, tokens)| format!("{name}: {:.0}", tokens as f64 * scale)));
        Ok(format!(
            "About {used} of {window} tokens ({:.0}%) are in use. Compaction starts at {}.\n\n{list}\n\nThe window is {}.",
            100.0 * used as f64 / window as f64,
            setup.compact_at,
            setup.model.window_source.describe(),
        ))
    }

    pub(super) fn usage_command(&self) -> String {
        let totals = self.log.history.totals;
        bullets([
            format!("Requests with a token count: {}", totals.requests),
            format!("Input tokens: {} ({} from the cache)", totals.input, totals.cached),
            format!("Output tokens: {}", totals.output),
            totals
                .cost
                .map_or("Cost: unknown, as there is no price for the model".into(), |cost| {
                    format!("Cost: ${cost:.4}")
                }),
        ])
    }

    pub(super) async fn tools_command(&mut self) -> Result<String, Error> {
        let registry = self.ready().await?.registry;
        Ok(bullets(Toolset::ALL.map(|toolset| {
            let names: Vec<_> = (registry.tools().take(MAX_TOOLS))
                .filter(|(_, set)| *set == Some(toolset))
                .map(|(spec, _)| code(&spec.name))
                .collect();
            format!(
                "{}: {}",
                toolset.name(),
                if names.is_empty() { "none on offer".into() } else { names.join(", ") }
            )
        })))
    }

    pub(super) async fn compact_command(&mut self, focus: &str) -> Result<String, Error> {
        let setup = self.ready().await?;
        let before = self.tokens_used(&setup);
        let last = self.log.next_seq();
        self.compact(&setup, Trigger::Asked(focus)).await?;
        Ok(match self.log.next_seq() == last {
            true => "Nothing was compacted; the conversation is as it was.".into(),
            false => format!(
                "The context went from about {before} to {} tokens.",
                self.tokens_used(&setup)
            ),
        })
    }
}
