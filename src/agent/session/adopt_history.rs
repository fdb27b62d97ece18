//! For entry points whose clients keep the conversation themselves.

use super::{Log, Session};
use crate::agent::Error;
use crate::base::blocking;
use crate::message::{Assistant, Block, Message, Part};
use crate::store::{Record, User};
use crate::workspace::image;

pub async fn adopt(session: &Session, log: &mut Log, messages: Vec<Message>) -> Result<(), Error> {
    if messages.is_empty() {
        return Ok(());
    }
    let records = blocking(move || messages.into_iter().filter_map(record).collect()).await;
    log.open().await?;
    let stored = log.append_with(records, session.overrides()).await;
    log.close();
    Ok(stored?)
}

/// Only words and images are taken: calls that were not made here are not this session's to vouch for.
fn record(message: Message) -> Option<Record> {
    match message {
        Message::User(parts) => {
            let fit = |part| match part {
                Part::Image(picture) => fitted(&picture.data),
                text => text,
            };
            let content: Vec<_> = parts.into_iter().map(fit).collect();
            let shown = content.iter().map(shown).collect();
            Some(Record::User(User { shown, content, starts_turn: true, ..User::default() }))
        }
        Message::Assistant(reply) => {
            let message = Assistant { content: reply.content, ..Assistant::default() };
            Some(Record::Assistant { message, usage: None, interrupted: false })
        }
        Message::Tool(_) => None,
    }
}

/// A bad image comes back with every later request, so it must not end the conversation.
fn fitted(data: &str) -> Part {
    match image::fit_base64(data) {
        Ok(picture) => Part::Image(picture),
        Err(cause) => Part::text(format!("[An image is left out: {cause}]")),
    }
}

fn shown(part: &Part) -> Block {
    match part.clone() {
        Part::Text { text } => Block::Text { text },
        Part::Image(picture) => Block::Image(picture),
    }
}
