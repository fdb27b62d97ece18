//! A session's title: the start of its first prompt at once, and a model's wording later.

use std::sync::Arc;

use super::Session;
use crate::agent::Prompt;
use crate::base::text;
use crate::host::{Event, Silence};
use crate::message::{Message, Part};
use crate::provider::{Fallbacks, Finish, Model, ModelRequest, PartialReply};
use crate::store::{SessionOverrides, StoreError};

pub const MAX_CHARS: usize = 80;
const SAMPLE_BYTES: usize = 2_000;
const INSTRUCTION: &str = "Write a title of at most six words for a coding session that starts with the user's message. Reply with the title alone.";

pub struct Provisional {
    title: String,
    sample: String,
}

/// Names the session after `prompt`, unless it has a name.
pub fn name_after(session: &Session, prompt: &Prompt) -> Option<Provisional> {
    if session.choices.get().title.is_some() {
        return None;
    }
    let sample =
        text::head(&session.config().secrets.scrub(&prompt.text()), SAMPLE_BYTES).to_owned();
    let title = text::one_line(&sample, MAX_CHARS);
    if title.is_empty() {
        return None;
    }
    session.choices.adopt_title(Some(title.clone()));
    Some(Provisional { title, sample })
}

/// Shows the provisional title, and asks the model for a better one in the background.
pub async fn announce(session: &Arc<Session>, provisional: Provisional, model: &Model) {
    session.emit(Event::Title(provisional.title.clone())).await;
    // A local server would make the turn wait behind this request, and lose its cache to it.
    if !model.provider.is_local() {
        let improving = improve(Arc::clone(session), provisional, model.clone());
        tokio::spawn(session.ended.clone().run_until_cancelled_owned(improving));
    }
}

pub async fn set(session: &Session, title: String) -> Result<(), StoreError> {
    session
        .choices
        .choose(SessionOverrides { title: Some(title.clone()), ..SessionOverrides::default() })
        .await?;
    session.emit(Event::Title(title)).await;
    Ok(())
}

/// Any failure leaves the provisional title, which is good enough.
async fn improve(session: Arc<Session>, provisional: Provisional, model: Model) {
    let message = Message::User(vec![Part::text(provisional.sample)]);
    let request = ModelRequest::aside(&model, INSTRUCTION, message);
    let config = session.config();
    let mut models = Fallbacks::only(model.id);
    let mut partial = PartialReply::default();
    let Ok(reply) =
        session.client.complete(&config, &mut models, &request, &Silence, &mut partial).await
    else {
        return;
    };
    session.side_costs.add(reply.usage);
    let line = reply.message.content.trim().lines().next().unwrap_or_default();
    let title = text::one_line(line.trim_matches(['"', '*', '#', '`', '.', ' ']), MAX_CHARS);
    let is_untouched = session.choices.get().title == Some(provisional.title);
    if reply.finish == Finish::Stop && !title.is_empty() && is_untouched {
        let _ = set(&session, title).await;
    }
}
