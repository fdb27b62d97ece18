//! A running call's way to the user, for tools from outside the core.

use serde_json::{Map, Value};

use super::{Answer, Event, Host, Question, UndoPause};

/// Each wait on the user is noted in `undo_pause`, or their own saves would count as the call's.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub call_id: &'a str,
    pub host: &'a dyn Host,
    pub undo_pause: &'a UndoPause,
}

/// Several values that are asked for at once.
pub struct Form<'a> {
    pub call_id: &'a str,
    pub message: &'a str,
    /// A JSON Schema of an object whose properties are texts, numbers, switches and choices.
    pub schema: &'a Value,
}

pub enum FormAnswer {
    Filled(Map<String, Value>),
    Declined,
    /// The user closed the form without deciding.
    Dismissed,
    /// The host cannot show this form.
    Unavailable,
}

impl Caller<'_> {
    pub async fn show_progress(&self, line: &str) {
        let text = format!("{line}\n");
        self.host.emit(Event::ToolProgress { id: self.call_id.to_owned(), text }).await;
    }

    pub async fn ask(&self, text: &str, choices: &[String]) -> Answer {
        self.host.clarify(&Question { call_id: self.call_id, text, choices }).await
    }

    pub async fn fill_form(&self, message: &str, schema: &Value) -> FormAnswer {
        self.host.fill_form(&Form { call_id: self.call_id, message, schema }).await
    }

    /// Runs `wait`, which involves the user, and then shows the call as running again.
    pub async fn waiting_for_user<T>(&self, wait: impl Future<Output = T>) -> T {
        let outcome = self.undo_pause.during(wait).await;
        self.host.emit(Event::ToolStarted { id: self.call_id.to_owned() }).await;
        outcome
    }
}
