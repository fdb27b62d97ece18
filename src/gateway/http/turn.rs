//! One request's turn, in a task of its own so that it ends in good order when the client has gone.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Shared;
use super::conversations::{Mark, Trail};
use super::request::{self, Completion, Style};
use crate::agent::{Agent, Error, ModelChoice, Options, Prompt};
use crate::base::{blocking, text};
use crate::gateway::activity;
use crate::host::{Approval, Decision, Event, EventSink, Host, StopReason};
use crate::message::{Block, Message, Part, Usage};

/// Dropping it cancels the turn.
pub struct Running {
    pub pieces: mpsc::UnboundedReceiver<Piece>,
    _cancel: DropGuard,
}

pub enum Piece {
    /// The request is accepted, and its turn starts in this session.
    Began(String),
    Text(String),
    /// Thoughts and lines about the work, which front ends fold away.
    Reasoning(String),
    Ended(Result<Ending, Error>),
}

pub struct Ending {
    pub reason: StopReason,
    pub text: String,
    pub usage: Usage,
}

struct Client {
    pieces: mpsc::UnboundedSender<Piece>,
    streams: bool,
    reply: Mutex<AnswerSoFar>,
}

#[derive(Default)]
struct AnswerSoFar {
    text: String,
    /// How much of `text` came before the current request.
    settled: usize,
    /// Something has happened since the last text.
    needs_break: bool,
    refused: Vec<String>,
}

pub fn start(shared: &Arc<Shared>, request: Completion, permit: OwnedSemaphorePermit) -> Running {
    let (sender, pieces) = mpsc::unbounded_channel();
    let client = Arc::new(Client {
        pieces: sender,
        streams: request.style != Style::Whole,
        reply: Mutex::default(),
    });
    let cancel = shared.closing.child_token();
    let running = Running { pieces, _cancel: cancel.clone().drop_guard() };
    let (turns, shared) = (&shared.turns, Arc::clone(shared));
    turns.spawn(async move {
        let mut opened = None;
        let ending = converse(&shared, request, &client, &cancel, &mut opened).await;
        // First, so that a client which sends its next request at once finds room.
        drop(permit);
        client.send(Piece::Ended(ending));
        if let Some(agent) = opened {
            agent.close().await;
        }
    });
    running
}

async fn converse(
    shared: &Shared,
    request: Completion,
    client: &Arc<Client>,
    cancel: &CancellationToken,
    opened: &mut Option<Arc<Agent>>,
) -> Result<Ending, Error> {
    let (site, conversations) = (&shared.site, &shared.conversations);
    let prompt = Prompt::new(request.prompt.iter().cloned().map(block).collect()).await?;
    let (mut trail, request) =
        blocking(|| (Trail::new(&request.user, &request.earlier), request)).await;
    let mut mark = conversations.claim(&trail).await.unwrap_or_else(|cause| {
        site.report(&cause);
        Mark::default()
    });
    let known = mark.session.as_deref();
    let mode = mark.mode.or(shared.table.mode).unwrap_or(site.config.mode);
    let options = Options {
        instructions: request.instructions,
        mode: Some(mode),
        model: mark.model.clone().map(ModelChoice::Known),
        ..Options::default()
    };
    let agent = opened.insert(site.session(known, options, client.clone()).await?);
    let model = agent.model()?;
    if known != Some(agent.id()) {
        agent.adopt(request.earlier).await?;
    }

    let before = agent.spent().await?;
    client.send(Piece::Began(agent.id().into()));
    let result = agent.prompt(prompt, cancel).await;
    let text = client.finish();

    trail.push(&Message::User(request.prompt));
    request::reply(&text).inspect(|reply| trail.push(reply));
    mark.session = Some(agent.id().into());
    mark.mode = Some(agent.mode()).filter(|now| *now != mode).or(mark.mode);
    mark.model = (agent.model().ok().filter(|now| *now != model)).or(mark.model);
    if let Err(cause) = conversations.remember(trail, mark).await {
        site.report(&cause);
    }
    let (reason, after) = (result?, agent.spent().await.unwrap_or(before));
    let usage = Usage {
        input: after.input.saturating_sub(before.input),
        output: after.output.saturating_sub(before.output),
        cache_read: after.cached.saturating_sub(before.cached),
        ..Usage::default()
    };
    Ok(Ending { reason, text, usage })
}

fn block(part: Part) -> Block {
    match part {
        Part::Text { text } => Block::Text { text },
        Part::Image(image) => Block::Image(image),
    }
}

impl Client {
    fn send(&self, piece: Piece) {
        // A client that has gone has cancelled the turn.
        let _ = self.pieces.send(piece);
    }

    fn say(&self, reply: &mut AnswerSoFar, mut text: String) {
        if std::mem::take(&mut reply.needs_break) && !reply.text.is_empty() {
            text.insert_str(0, "\n\n");
        }
        reply.text.push_str(&text);
        self.send(Piece::Text(text));
    }

    /// The whole reply. The model may not mention a refusal, and does not know the way out.
    fn finish(&self) -> String {
        let reply = &mut *self.reply.lock();
        if !reply.refused.is_empty() {
            let note = format!(
                "> Not run, because nobody can approve a call here: {}. \
                `/mode` sets what may run unasked.",
                reply.refused.join(", ")
            );
            reply.needs_break = true;
            self.say(reply, note);
        }
        std::mem::take(&mut reply.text)
    }
}

#[async_trait]
impl EventSink for Client {
    async fn emit(&self, event: Event) {
        let reply = &mut *self.reply.lock();
        if event.voids_text() && reply.text.len() > reply.settled {
            reply.needs_break = true;
            if self.streams {
                self.say(reply, "> That reply broke off, and starts again.".into());
                (reply.settled, reply.needs_break) = (reply.text.len(), true);
            } else {
                reply.text.truncate(reply.settled);
            }
        }
        match event {
            Event::Step(_) => reply.settled = reply.text.len(),
            Event::Text(text) => self.say(reply, text),
            Event::Thought(text) => self.send(Piece::Reasoning(text)),
            event => {
                reply.needs_break |= matches!(event, Event::ToolAnnounced(_));
                if let Some(line) = activity(&event) {
                    self.send(Piece::Reasoning(format!("\n\n{line}\n\n")));
                }
            }
        }
    }
}

#[async_trait]
impl Host for Client {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let title = text::code(&approval.call.summary(100));
        let refused = &mut self.reply.lock().refused;
        if !refused.contains(&title) {
            refused.push(title);
        }
        Decision::Unanswered
    }
}
