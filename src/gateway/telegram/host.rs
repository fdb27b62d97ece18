//! A chat as the core sees it: events go to the turn's writer, and questions become buttons.

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::update::Press;
use super::writer::Item;
use crate::base::text;
use crate::host::{Answer, Approval, Decision, Event, EventSink, Host, Question};

const LABEL_CHARS: usize = 40;

#[derive(Default)]
pub struct ChatHost {
    /// Present during a turn.
    audience: Mutex<Option<Audience>>,
    open: Mutex<Option<OpenQuestion>>,
    /// Calls that run together ask one after another.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
pub struct Audience {
    /// Who started the turn, and so alone may answer.
    pub user: i64,
    pub items: UnboundedSender<Item>,
}

struct OpenQuestion {
    user: i64,
    /// Each button's data. It is random, so that an old button never answers a new question.
    buttons: Vec<String>,
    takes_words: bool,
    reply: oneshot::Sender<Response>,
}

enum Response {
    Button(usize),
    Words(String),
}

/// Closes a question however its wait ends, since a cancel drops the wait.
struct Closer<'a> {
    host: &'a ChatHost,
    outcome: String,
}

impl ChatHost {
    pub fn set_audience(&self, audience: Option<Audience>) {
        *self.audience.lock() = audience;
    }

    pub fn show(&self, item: Item) {
        if let Some(audience) = &*self.audience.lock() {
            // The writer has gone only if the gateway has no time left.
            let _ = audience.items.send(item);
        }
    }

    pub fn is_asking(&self) -> bool {
        self.open.lock().is_some()
    }

    /// `None` if the button is not of this chat's open question, and otherwise whether it counted.
    pub fn press(&self, press: &Press) -> Option<bool> {
        let mut open = self.open.lock();
        let index = (open.as_ref()?.buttons.iter()).position(|data| *data == press.data)?;
        let question = open.take_if(|question| question.user == press.user);
        Some(question.is_some_and(|question| question.reply.send(Response::Button(index)).is_ok()))
    }

    /// Whether `words` were taken as the answer to a question.
    pub fn answer(&self, user: i64, words: &str) -> bool {
        let question = self.open.lock().take_if(|open| open.takes_words && open.user == user);
        question.is_some_and(|question| question.reply.send(Response::Words(words.into())).is_ok())
    }

    /// `None` if the question could not be sent.
    async fn ask(
        &self,
        mut markdown: String,
        labels: &[&str],
        takes_words: bool,
    ) -> Option<Response> {
        let _alone = self.asking.lock().await;
        let user = self.audience.lock().as_ref()?.user;
        let new_data = |_| uuid::Uuid::new_v4().simple().to_string();
        let buttons: Vec<_> = labels.iter().map(new_data).collect();
        let is_cut = |label: &&str| label.chars().count() > LABEL_CHARS;
        let is_numbered = labels.iter().any(is_cut);
        let mut keyboard = Vec::new();
        for (number, (label, data)) in (1..).zip(labels.iter().zip(&buttons)) {
            let mut caption = text::one_line(label, LABEL_CHARS);
            if is_numbered {
                markdown += &format!("\n\n{number}: {}", text::code(label));
                caption = format!("{number}: {caption}");
            }
            keyboard.push(json!([{ "text": caption, "callback_data": data }]));
        }

        let ((reply, replied), (unsent, failed)) = (oneshot::channel(), oneshot::channel());
        *self.open.lock() = Some(OpenQuestion { user, buttons, takes_words, reply });
        let mut closer = Closer { host: self, outcome: "No answer".into() };
        self.show(Item::Question { markdown, keyboard: keyboard.into(), unsent });
        let reply = tokio::select! {
            reply = replied => reply.ok()?,
            Ok(()) = failed => return None,
        };
        closer.outcome = match &reply {
            Response::Button(index) => labels.get(*index)?.to_string(),
            Response::Words(words) => words.clone(),
        };
        Some(reply)
    }
}

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        *self.host.open.lock() = None;
        let outcome = std::mem::take(&mut self.outcome);
        self.host.show(Item::Outcome(outcome));
    }
}

#[async_trait]
impl EventSink for ChatHost {
    async fn emit(&self, event: Event) {
        if !matches!(event, Event::Thought(_) | Event::ToolProgress { .. }) {
            self.show(Item::Event(Box::new(event)));
        }
    }
}

#[async_trait]
impl Host for ChatHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let labels: Vec<_> = approval.options.iter().map(|option| option.label.as_str()).collect();
        let mut markdown = format!("**Approve this?**\n\n{}", approval.call.markdown());
        if let Some(reason) = approval.reason {
            markdown += &format!("\n\n{}", text::code(reason));
        }
        let decision = match self.ask(markdown, &labels, false).await {
            Some(Response::Button(index)) => {
                approval.options.get(index).map(|option| option.decision)
            }
            _ => None,
        };
        decision.unwrap_or(Decision::Unanswered)
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        let choices = question.choices.iter().map(String::as_str);
        let labels: Vec<_> = choices.chain(["Skip"]).collect();
        let markdown = format!("{}\n\n_Press a button, or type an answer._", question.text);
        match self.ask(markdown, &labels, true).await {
            Some(Response::Words(words)) => Answer::Text(words),
            Some(Response::Button(index)) => {
                (question.choices.get(index).cloned()).map_or(Answer::Declined, Answer::Text)
            }
            None => Answer::Unavailable,
        }
    }
}
