//! One request's turn, in a task of its own so that it ends in good order when the client has gone.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Server;
use super::conversations::{Mark, Trail};
use super::request::{self, Completion, Delivery};
use crate::agent::{Agent, Error, ModelChoice, Options, Prompt};
use crate::base::{blocking, text};
use crate::gateway::activity;
use crate::host::{Approval, Decision, Event, EventSink, Host, StopReason};
use crate::message::{Block, Message, Part, Usage};

/// The request's end of a turn. Dropping it cancels the turn.
pub struct RunningTurn {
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

/// The turn's host, which turns events into pieces of the response.
struct RequestHost {
    pieces: mpsc::UnboundedSender<Piece>,
    streams: bool,
    reply: Mutex<AnswerSoFar>,
}

#[derive(Default)]
struct AnswerSoFar {
    text: String,
    /// How much of `text` came before the current request.
    settled: usize,
    /// Something has happened since the last text, so more text starts a new paragraph.
    needs_break: bool,
    refused: Vec<String>,
}

pub fn start(
    server: &Arc<Server>,
    request: Completion,
    permit: OwnedSemaphorePermit,
) -> RunningTurn {
    let (sender, pieces) = mpsc::unbounded_channel();
    let host = Arc::new(RequestHost {
        pieces: sender,
        streams: request.delivery != Delivery::Whole,
        reply: Mutex::default(),
    });
    let cancel = server.closing.child_token();
    let running = RunningTurn { pieces, _cancel: cancel.clone().drop_guard() };
    let turns = &server.turns;
    let server = Arc::clone(server);
    turns.spawn(async move {
        let mut opened = None;
        let ending = converse(&server, request, &host, &cancel, &mut opened).await;
        // The permit goes first, so that a client which sends its next request at once finds room.
        drop(permit);
        host.send(Piece::Ended(ending));
        if let Some(agent) = opened {
            agent.close().await;
        }
    });
    running
}

/// Runs the turn. The agent is left in `opened`, for the caller to close once the answer is out.
async fn converse(
    server: &Server,
    request: Completion,
    host: &Arc<RequestHost>,
    cancel: &CancellationToken,
    opened: &mut Option<Arc<Agent>>,
) -> Result<Ending, Error> {
    let gateway = &server.gateway;
    let conversations = &server.conversations;
    let prompt = Prompt::new(request.prompt.iter().cloned().map(block).collect()).await?;
    let (mut trail, request) =
        blocking(|| (Trail::new(&request.user, &request.earlier), request)).await;
    let mut mark = conversations.claim(&trail).await.unwrap_or_else(|cause| {
        gateway.report(&cause);
        Mark::default()
    });
    let known = mark.session.as_deref();
    let mode = mark.mode.or(server.table.mode).unwrap_or(gateway.config.mode);
    let options = Options {
        instructions: request.instructions,
        mode: Some(mode),
        model: mark.model.clone().map(ModelChoice::Known),
        ..Options::default()
    };
    let agent = opened.insert(gateway.open_session(known, options, host.clone()).await?);
    let model = agent.model()?;
    if known != Some(agent.id()) {
        agent.adopt(request.earlier).await?;
    }

    let before = agent.spent().await?;
    host.send(Piece::Began(agent.id().into()));
    let result = agent.prompt(prompt, cancel).await;
    let text = host.finish();

    trail.push(&Message::User(request.prompt));
    if let Some(reply) = request::reply(&text) {
        trail.push(&reply);
    }
    mark.session = Some(agent.id().into());
    // Only what a slash command changed is remembered. The rest follows the configuration.
    if agent.mode() != mode {
        mark.mode = Some(agent.mode());
    }
    if let Ok(now) = agent.model()
        && now != model
    {
        mark.model = Some(now);
    }
    if let Err(cause) = conversations.remember(trail, mark).await {
        gateway.report(&cause);
    }
    let reason = result?;
    let after = agent.spent().await.unwrap_or(before);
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

impl RequestHost {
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

    /// Returns the whole reply, with a note of any refused calls. The model may not mention them,
    /// and does not know the way out.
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
impl EventSink for RequestHost {
    async fn emit(&self, event: Event) {
        let reply = &mut *self.reply.lock();
        if event.voids_text() && reply.text.len() > reply.settled {
            reply.needs_break = true;
            if self.streams {
                self.say(reply, "> That reply broke off, and starts again.".into());
                reply.settled = reply.text.len();
                reply.needs_break = true;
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
impl Host for RequestHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let title = text::code(&approval.call.summary(100));
        let refused = &mut self.reply.lock().refused;
        if !refused.contains(&title) {
            refused.push(title);
        }
        Decision::Unanswered
    }
}
