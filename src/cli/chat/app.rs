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
use super::dialog::{Dialog, Inquiry};
use super::editor::Editor;
use super::history::PromptHistory;
use super::host::{ChatHost, HostMessage};
use super::screen::{self, LiveRows, Screen};
use super::transcript::Transcript;
use super::{keys, mentions, view};
use crate::agent::{self, Prompt, Services};
use crate::cli::console::{self, Palette};
use crate::cli::session_flags::Session;
use crate::host::{Event, StopReason};
use crate::workspace::os;

const FRAME: Duration = Duration::from_millis(16);
pub const SPINNER_FRAME: Duration = Duration::from_millis(100);

type TurnResult = Result<Result<StopReason, agent::Error>, JoinError>;

pub struct App {
    pub services: Arc<Services>,
    pub session: Session,
    pub screen: Screen,
    pub transcript: Transcript,
    pub draft: Editor,
    pub history: PromptHistory,
    pub completer: Completer,
    pub menu: Option<Menu>,
    pub dialog: Option<Dialog>,
    pub turn: Option<RunningTurn>,
    /// Messages that were handed to the running turn, which reads them at its next step.
    pub steering: Vec<String>,
    /// Messages that the running turn could not take. Each starts a later turn.
    pub queued: VecDeque<String>,
    /// The last key was a Ctrl-C with nothing to cancel, so a second one leaves the chat.
    pub is_leaving: bool,
    pub is_done: bool,
    host: Arc<ChatHost>,
    messages: UnboundedReceiver<HostMessage>,
    inquiries: VecDeque<Inquiry>,
}

pub struct RunningTurn {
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
        messages: UnboundedReceiver<HostMessage>,
    ) -> Self {
        let has_colour = Palette::for_stream(&io::stdout(), &services.env).has_colour();
        let mut screen = Screen::new(has_colour);
        Self {
            transcript: Transcript::new(session.folder.clone(), has_colour, screen.measure().width),
            history: PromptHistory::new(services.store.clone(), session.folder.clone()),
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
            inquiries: VecDeque::new(),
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
        let _ = self.screen.draw(&self.transcript.take_rows().settled, LiveRows::default());
        drop(self.screen);
        let agent = &self.session.agent;
        agent.close().await;
        if self.services.store.session(agent.id()).is_ok_and(|file| file.exists()) {
            console::say(&format!("\nTo go on: talaria chat --resume {}", agent.id()));
        }
        result
    }

    async fn converse(&mut self) -> io::Result<()> {
        // Signals are caught before raw mode starts, so that none can leave the terminal in it.
        let mut stop = std::pin::pin!(os::stop_signal()?);
        self.screen.enter()?;
        let mut inputs = screen::inputs()?;
        view::greet(self);
        self.session.agent.warm_up();
        // The events that replay a resumed session are already in the channel.
        self.catch_up();
        self.transcript.end_turn();
        let mut drawn_at: Option<Instant> = None;
        let mut is_changed = true;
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
                    Some((input, at)) => keys::handle(self, input, at).await?,
                    None => break,
                },
                () = sleep_until(next_frame), if wants_frame => {
                    view::draw(self)?;
                    drawn_at = Some(Instant::now());
                    is_changed = false;
                }
                Some(message) = self.messages.recv() => self.receive(message),
                outcome = turn_result(&mut self.turn) => {
                    self.end_turn(outcome);
                    while self.turn.is_none() && let Some(text) = self.queued.pop_front() {
                        self.send(text).await;
                    }
                }
            }
        }
        Ok(())
    }

    /// Starts a turn with `text`, steers the running turn with it, or queues it for a later one.
    pub async fn send(&mut self, text: String) {
        let first_word = text.split_whitespace().next();
        let command = first_word.and_then(|word| word.strip_prefix('/'));
        if matches!(command, Some("exit" | "quit")) {
            self.is_done = true;
            return;
        }
        let agent = Arc::clone(&self.session.agent);
        if self.turn.is_some() {
            // The core reads a command only at the start of a turn, so a command cannot steer.
            let is_command = match command {
                Some("new") => true,
                Some(name) => agent.commands().await.iter().any(|known| known.name == name),
                None => false,
            };
            if is_command || !self.queued.is_empty() {
                self.queued.push_back(text);
                return;
            }
        }
        if command == Some("new") {
            return self.start_afresh().await;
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

    /// Cancels the turn. Queued messages go back to the draft, since the user wants a halt.
    pub fn cancel_turn(&mut self) {
        let Some(turn) = &self.turn else { return };
        turn.cancel.cancel();
        if self.queued.is_empty() {
            return;
        }
        let mut unsent = Vec::from(std::mem::take(&mut self.queued));
        if !self.draft.is_empty() {
            unsent.push(self.draft.take());
        }
        self.draft.set(unsent.join("\n"));
    }

    fn start_turn(&mut self, text: &str, prompt: Prompt) {
        self.transcript.prompt(text);
        let agent = Arc::clone(&self.session.agent);
        let cancel = CancellationToken::new();
        self.turn = Some(RunningTurn {
            cancel: cancel.clone(),
            started: Instant::now(),
            is_help: text == "/help",
            task: tokio::spawn(async move { agent.prompt(prompt, &cancel).await }),
        });
    }

    fn end_turn(&mut self, outcome: TurnResult) {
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
            view::show_keys(self);
        }
        self.completer = Completer::default();
    }

    async fn start_afresh(&mut self) {
        match self.session.afresh(&self.services, self.host.clone()).await {
            Ok(fresh) => {
                let old = std::mem::replace(&mut self.session, fresh);
                old.agent.close().await;
                self.session.agent.warm_up();
                self.transcript.context = None;
                self.transcript.cost = None;
                self.transcript.prompt("/new");
                self.transcript.note("This is a new session.");
            }
            Err(error) => self.transcript.fail(&error.to_string()),
        }
    }

    /// Takes in all that the core has sent, and opens a dialog for the next inquiry.
    fn catch_up(&mut self) {
        while let Ok(message) = self.messages.try_recv() {
            self.receive(message);
        }
        self.dialog.take_if(|dialog| dialog.inquiry.is_withdrawn());
        self.inquiries.retain(|inquiry| !inquiry.is_withdrawn());
        if self.dialog.is_none()
            && let Some(inquiry) = self.inquiries.pop_front()
        {
            self.open_dialog(inquiry);
        }
    }

    fn open_dialog(&mut self, inquiry: Inquiry) {
        let is_long = match &inquiry {
            Inquiry::Approval { call, reason, .. } => {
                let height = self.transcript.present(call, reason.as_deref());
                height > self.screen.measure().height / 2
            }
            Inquiry::Question { call_id, text, .. } => {
                self.transcript.present_question(call_id, text);
                false
            }
        };
        self.dialog = Some(Dialog::new(inquiry, is_long));
    }

    fn receive(&mut self, message: HostMessage) {
        match message {
            HostMessage::Inquiry(inquiry) => self.inquiries.push_back(inquiry),
            HostMessage::Event(event) => {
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

/// Waits for the turn to end. If there is no turn, it waits for ever.
async fn turn_result(turn: &mut Option<RunningTurn>) -> TurnResult {
    match turn {
        Some(turn) => (&mut turn.task).await,
        None => std::future::pending().await,
    }
}
