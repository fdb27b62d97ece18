//! For entry points whose clients keep the conversation themselves.

use std::sync::atomic::Ordering;

use super::{Agent, Error};
use crate::base::blocking;
use crate::message::{Assistant, Block, Message, Part};
use crate::store::{Record, SessionOverrides, User};
use crate::workspace::image;

impl Agent {
    /// Stores what was said elsewhere, so that the next prompt follows on from it. Only words and
    /// images are taken: calls that were not made here are not this session's to vouch for.
    pub async fn adopt(&self, messages: Vec<Message>) -> Result<(), Error> {
        if messages.is_empty() {
            return Ok(());
        }
        let config = self.config();
        let records = blocking(move || {
            let record = |message| match message {
                Message::User(parts) => {
                    let content: Vec<_> = (parts.into_iter())
                        .map(|part| match part {
                            Part::Text { text } => Part::text(config.secrets.scrub(&text)),
                            Part::Image(picture) => fitted(&picture.data),
                        })
                        .collect();
                    Some(Record::User(User {
                        shown: content.iter().map(shown).collect(),
                        content,
                        starts_turn: true,
                        ..User::default()
                    }))
                }
                Message::Assistant(reply) => Some(Record::Assistant {
                    message: Assistant {
                        content: config.secrets.scrub(&reply.content).into_owned(),
                        ..Assistant::default()
                    },
                    usage: None,
                    interrupted: false,
                }),
                Message::Tool(_) => None,
            };
            messages.into_iter().filter_map(record).collect()
        })
        .await;
        let settings = SessionOverrides {
            folders: Some(self.folders()),
            ..{ self.state.lock().settings.clone() }
        };
        let mut log = self.log.lock().await;
        log.open().await?;
        self.services.has_stored.store(true, Ordering::Relaxed);
        let stored = log.append_with(records, settings).await;
        log.close(&self.services.unfinished);
        Ok(stored?)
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
