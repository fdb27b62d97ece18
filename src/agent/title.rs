//! A session's title: the start of its first prompt at once, and a model's wording later.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Agent, Prompt};
use crate::base::text;
use crate::config::ModelId;
use crate::host::{Approval, Decision, Event, Host};
use crate::message::{Message, Part};
use crate::provider::{Fallbacks, Finish, Model, ModelRequest, PartialReply};
use crate::store::SessionOverrides;

pub const MAX_CHARS: usize = 80;
const SAMPLE_BYTES: usize = 2_000;
const INSTRUCTION: &str = "Write a title of at most six words for a coding session that starts with the user's message. Reply with the title alone.";

pub struct Provisional {
    title: String,
    sample: String,
}

/// Nobody needs to hear of a title's retries.
struct Unheard;

impl Agent {
    /// Names the session after `prompt`, unless it has a name.
    pub(super) fn name_after(&self, prompt: &Prompt) -> Option<Provisional> {
        let mut state = self.state.lock();
        if state.settings.title.is_some() {
            return None;
        }
        let sample =
            text::head(&state.config.secrets.scrub(&prompt.text()), SAMPLE_BYTES).to_owned();
        let title = Some(text::one_line(&sample, MAX_CHARS)).filter(|title| !title.is_empty())?;
        state.settings.title = Some(title.clone());
        Some(Provisional { title, sample })
    }

    pub(super) async fn announce_title(self: &Arc<Self>, provisional: Provisional, model: &Model) {
        self.bench.host.emit(Event::Title(provisional.title.clone())).await;
        // A local server would make the turn wait behind this request, and lose its cache to it.
        if !model.provider.is_local() {
            let improve = Arc::clone(self).improve_title(provisional, model.id.clone());
            tokio::spawn(self.bench.session_end.clone().run_until_cancelled_owned(improve));
        }
    }

    async fn improve_title(
        self: Arc<Self>,
        provisional: Provisional,
        model: ModelId,
    ) -> Option<()> {
        let messages = &[Message::User(vec![Part::text(provisional.sample)])];
        let ask = ModelRequest::aside(INSTRUCTION, messages);
        let (config, mut chain, mut draft) =
            (self.config(), Fallbacks::only(model), PartialReply::default());
        let reply =
            self.client.complete(&config, &mut chain, ask, &Unheard, &mut draft).await.ok()?;
        self.bill_later(reply.usage);
        let line = reply.message.content.trim().lines().next()?;
        let title = text::one_line(line.trim_matches(['"', '*', '#', '`', '.', ' ']), MAX_CHARS);
        let is_untouched = self.state.lock().settings.title.as_ref() == Some(&provisional.title);
        if reply.finish == Finish::Stop && !title.is_empty() && is_untouched {
            self.choose(SessionOverrides {
                title: Some(title.clone()),
                ..SessionOverrides::default()
            })
            .await
            .ok()?;
            self.bench.host.emit(Event::Title(title)).await;
        }
        Some(())
    }
}

#[async_trait]
impl Host for Unheard {
    async fn emit(&self, _: Event) {}

    async fn approve(&self, _: &Approval<'_>) -> Decision {
        Decision::Unanswered
    }
}
