//! The chat's state, and the wait for whatever comes next: a key, an event or the end of a turn.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::complete::{Completer, Menu};
use super::dialog::{Ask, Dialog};
use super::editor::Editor;
use super::history::History;
use super::host::{ChatHost, Message};
use super::mentions;
use super::screen::{self, Live, Screen};
use super::transcript::Transcript;
use crate::agent::{self, Prompt, Services};
use crate::cli::console::{self, Palette};
use crate::cli::session_flags::Session;
use crate::host::{Event, StopReason};
use crate::workspace::os;

const FRAME: Duration = Duration::from_millis(16);
pub const SPINNER_FRAME: Duration = Duration::from_millis(100);

type Outcome = Result<Result<StopReason, agent::Error>, JoinError>;

pub struct App {
    pub services: Arc<Services>,
    pub session: Session,
    pub screen: Screen,
    pub transcript: Transcript,
    pub draft: Editor,
    pub history: History,
    pub completer: Completer,
    pub menu: Option<Menu>,
    pub dialog: Option<Dialog>,
    pub turn: Option<Turn>,
    /// Handed to the running turn, which reads it at its next step.
    pub steering: Vec<String>,
    /// Sent during a turn that could not take it.
    pub queued: VecDeque<String>,
    /// The last key was a Ctrl-C with nothing to cancel.
    pub is_leaving: bool,
    pub is_done: bool,
    host: Arc<ChatHost>,
    messages: UnboundedReceiver<Message>,
    asks: VecDeque<Ask>,
}

pub struct Turn {
    pub cancel: CancellationToken,
    pub started: Instant,
    is_help: bool,
    task: JoinHandle<Result<StopReason, agent::Error>>,
}

impl App {
    pub fn new(
        services: &Arc<Services>,
        session: Session,
        host: Arc<ChatHost>,
        messages: UnboundedReceiver<Message>,
    ) -> Self {
        let has_colour = Palette::for_stream(&io::stdout(), &services.env).has_colour();
        let mut screen = Screen::new(has_colour);
        Self {
            transcript: Transcript::new(session.folder.clone(), has_colour, screen.measure().0),
            history: History::new(services.store.clone(), session.folder.clone()),
            services: Arc::clone(services),
            draft: Editor::default(),
            completer: Completer::default(),
            menu: None,
            dialog: None,
            turn: None,
            steering: Vec::new(),
            queued: VecDeque::new(),
            is_leaving: false,
            is_done: false,
            asks: VecDeque::new(),
            session,
            screen,
            host,
            messages,
        }
    }

    pub async fn run(mut self) -> io::Result<()> {
        let result = self.converse().await;
        if let Some(turn) = &mut self.turn {
            turn.cancel.cancel();
            let outcome = (&mut turn.task).await;
            self.end_turn(outcome);
        }
        // The terminal may be gone by now.
        let _ = self.screen.draw(&self.transcript.take().0, Live::default());
        drop(self.screen);
        let (store, agent) = (&self.services.store, &self.session.agent);
        agent.close().await;
        if store.session(agent.id()).is_ok_and(|file| file.exists()) {
            console::say(&format!("\nTo go on: talaria chat --resume {}", agent.id()));
        }
        result
    }

    async fn converse(&mut self) -> io::Result<()> {
        // Before raw mode, so that no signal can leave the terminal in it.
        let mut stop = std::pin::pin!(os::stop_signal()?);
        self.screen.enter()?;
        let mut inputs = screen::inputs()?;
        self.greet();
        // A resumed session's history has been waiting.
        self.catch_up();
        self.transcript.end_turn();
        let (mut drawn_at, mut is_changed) = (None::<Instant>, true);
        while !self.is_done {
            self.catch_up();
            let pause = if is_changed { FRAME } else { SPINNER_FRAME };
            let next_frame = drawn_at.map_or_else(Instant::now, |drawn_at| drawn_at + pause);
            let wants_frame = is_changed || self.turn.is_some();
            is_changed = true;
            tokio::select! {
                biased;
                () = &mut stop => break,
                input = inputs.recv() => match input.flatten() {
                    Some((input, at)) => self.handle(input, at).await?,
                    None => break,
                },
                () = sleep_until(next_frame), if wants_frame => {
                    self.draw()?;
                    (drawn_at, is_changed) = (Some(Instant::now()), false);
                }
                Some(message) = self.messages.recv() => self.receive(message),
                outcome = ending(&mut self.turn) => {
                    self.end_turn(outcome);
                    while self.turn.is_none() && let Some(text) = self.queued.pop_front() {
                        self.send(text).await;
                    }
                }
            }
        }
        Ok(())
    }

    /// Starts a turn, steers the running one, or waits for its end.
    pub async fn send(&mut self, text: String) {
        let name = text.split_whitespace().next();
        let name = name.and_then(|word| word.strip_prefix('/'));
        let agent = Arc::clone(&self.session.agent);
        let is_command = match name {
            Some(name) if self.turn.is_some() => {
                name == "new" || agent.commands().await.iter().any(|it| it.name == name)
            }
            _ => false,
        };
        match name {
            Some("exit" | "quit") => return self.is_done = true,
            // Only the start of a turn is read as a command.
            _ if self.turn.is_some() && (!self.queued.is_empty() || is_command) => {
                return self.queued.push_back(text);
            }
            Some("new") => return self.start_afresh().await,
            _ => {}
        }
        let blocks = mentions::blocks(&text, &self.session.folder, &self.services.env);
        let prompt = match Prompt::new(blocks).await {
            Ok(prompt) => prompt,
            Err(error) => return self.transcript.fail(&error.to_string()),
        };
        match &self.turn {
            Some(turn) if turn.cancel.is_cancelled() => self.queued.push_back(text),
            Some(_) => match agent.steer(prompt) {
                Ok(()) => self.steering.push(text),
                Err(_) => self.queued.push_back(text),
            },
            None => self.start_turn(&text, prompt),
        }
    }

    /// What was waiting for the turn's end goes back to the draft, since the user wants a halt.
    pub fn cancel_turn(&mut self) {
        if let Some(turn) = &self.turn {
            turn.cancel.cancel();
            let mut unsent = Vec::from(std::mem::take(&mut self.queued));
            if !unsent.is_empty() {
                unsent.extend(Some(self.draft.take()).filter(|draft| !draft.is_empty()));
                self.draft.set(unsent.join("\n"));
            }
        }
    }

    fn start_turn(&mut self, text: &str, prompt: Prompt) {
        self.transcript.prompt(text);
        let (agent, cancel) = (Arc::clone(&self.session.agent), CancellationToken::new());
        self.turn = Some(Turn {
            cancel: cancel.clone(),
            started: Instant::now(),
            is_help: text == "/help",
            task: tokio::spawn(async move { agent.prompt(prompt, &cancel).await }),
        });
    }

    fn end_turn(&mut self, outcome: Outcome) {
        self.catch_up();
        self.transcript.end_turn();
        self.show_steering();
        match outcome {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => self.transcript.fail(&error.to_string()),
            Err(_) => self
                .transcript
                .fail("The turn failed with an internal error; Talaria's log has the details."),
        }
        if self.turn.take().is_some_and(|turn| turn.is_help) {
            self.show_keys();
        }
        self.completer = Completer::default();
    }

    async fn start_afresh(&mut self) {
        match self.session.afresh(&self.services, self.host.clone()).await {
            Ok(fresh) => {
                let old = std::mem::replace(&mut self.session, fresh);
                old.agent.close().await;
                (self.transcript.context, self.transcript.cost) = (None, None);
                self.transcript.prompt("/new");
                self.transcript.note("This is a new session.");
            }
            Err(error) => self.transcript.fail(&error.to_string()),
        }
    }

    /// Takes in all that the core has sent, and puts the next question.
    fn catch_up(&mut self) {
        while let Ok(message) = self.messages.try_recv() {
            self.receive(message);
        }
        self.dialog.take_if(|dialog| dialog.ask.is_withdrawn());
        self.asks.retain(|ask| !ask.is_withdrawn());
        if self.dialog.is_none()
            && let Some(ask) = self.asks.pop_front()
        {
            let is_long = match &ask {
                Ask::Approval { call, reason, .. } => {
                    self.transcript.present(call, reason.as_deref()) > self.screen.measure().1 / 2
                }
                Ask::Question { call_id, text, .. } => {
                    self.transcript.present_question(call_id, text);
                    false
                }
            };
            self.dialog = Some(Dialog::new(ask, is_long));
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Ask(ask) => self.asks.push_back(ask),
            Message::Event(event) => {
                if matches!(*event, Event::Step(_)) {
                    self.show_steering();
                }
                self.transcript.show(*event);
            }
        }
    }

    fn show_steering(&mut self) {
        for text in self.steering.drain(..) {
            self.transcript.prompt(&text);
        }
    }
}

async fn ending(turn: &mut Option<Turn>) -> Outcome {
    match turn {
        Some(turn) => (&mut turn.task).await,
        None => std::future::pending().await,
    }
}
