//! The two doors at which secrets are masked: into the log, which is all that the model reads, and
//! out to the entry point. Elsewhere a text is masked only before it is cut, since half of a secret
//! would not be recognised here.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::surroundings::Current;
use crate::base::blocking_if_large;
use crate::base::secrets::Secrets;
use crate::host::{
    Answer, Approval, Compaction, Decision, Event, EventSink, Form, FormAnswer, Host, Question,
    Subagent, Terminal,
};
use crate::message::{Block, Call, CallDetail, Part, ResultDetail};
use crate::store::Record;

/// Many words end as a key begins, and a reply should not stutter over them.
const MAX_SHOWN_EARLY: usize = 3;

pub struct MaskingHost {
    host: Arc<dyn Host>,
    surroundings: Current,
    stream: Mutex<Stream>,
}

/// The end of the reply or thought so far, where that may be the start of a secret.
#[derive(Default)]
struct Stream {
    is_thought: bool,
    ending: String,
    /// How much of `ending` has been passed on.
    shown: usize,
}

impl MaskingHost {
    pub fn new(host: Arc<dyn Host>, surroundings: Current) -> Self {
        Self { host, surroundings, stream: Mutex::default() }
    }

    fn secrets(&self) -> Arc<Secrets> {
        Arc::clone(&self.surroundings.get().config.secrets)
    }
}

#[async_trait]
impl EventSink for MaskingHost {
    async fn emit(&self, mut event: Event) {
        let secrets = self.secrets();
        let masking = blocking_if_large(event.size(), move || {
            mask_event(&mut event, &secrets);
            event
        });
        let event = masking.await;
        let events = self.stream.lock().pass(event, &self.secrets());
        for event in events.into_iter().flatten() {
            self.host.emit(event).await;
        }
    }
}

impl Stream {
    /// What was held back, if `event` ends it, and then what can be shown of `event`.
    fn pass(&mut self, mut event: Event, secrets: &Secrets) -> [Option<Event>; 2] {
        let is_thought = matches!(event, Event::Thought(_));
        let (Event::Text(piece) | Event::Thought(piece)) = &mut event else {
            return [self.flush(), Some(event)];
        };
        let held = if is_thought == self.is_thought { None } else { self.flush() };
        self.is_thought = is_thought;
        *piece = self.push(piece, secrets);
        [held, (!piece.is_empty()).then_some(event)]
    }

    fn push(&mut self, piece: &str, secrets: &Secrets) -> String {
        let text = secrets.scrub(&[&self.ending, piece].concat()).into_owned();
        let from = if text.starts_with(&self.ending[..self.shown]) { self.shown } else { 0 };
        let start = secrets.possible_start(&text);
        let to = text.floor_char_boundary(start + MAX_SHOWN_EARLY).max(from);
        self.ending = text[start..].to_owned();
        self.shown = to - start;
        text[from..to].to_owned()
    }

    fn flush(&mut self) -> Option<Event> {
        let Self { is_thought, mut ending, shown } = std::mem::take(self);
        let held = Some(ending.split_off(shown)).filter(|held| !held.is_empty())?;
        Some(if is_thought { Event::Thought(held) } else { Event::Text(held) })
    }
}

#[async_trait]
impl Host for MaskingHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let mut call = approval.call.clone();
        let secrets = self.secrets();
        mask_call(&mut call, &secrets);
        let reason = approval.reason.map(|reason| secrets.scrub(reason));
        self.host.approve(&Approval { call: &call, reason: reason.as_deref(), ..*approval }).await
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        let secrets = self.secrets();
        let choices: Vec<_> =
            question.choices.iter().map(|choice| secrets.scrub(choice).into_owned()).collect();
        self.host
            .clarify(&Question {
                text: &secrets.scrub(question.text),
                choices: &choices,
                ..*question
            })
            .await
    }

    async fn fill_form(&self, form: &Form<'_>) -> FormAnswer {
        let secrets = self.secrets();
        let mut schema = form.schema.clone();
        secrets.scrub_json(&mut schema);
        let message = &secrets.scrub(form.message);
        self.host.fill_form(&Form { message, schema: &schema, ..*form }).await
    }

    async fn read_buffer(&self, path: &Path) -> Option<String> {
        self.host.read_buffer(path).await
    }

    fn writes_buffers(&self) -> bool {
        self.host.writes_buffers()
    }

    async fn write_buffer(&self, path: &Path, text: &str) -> Result<(), String> {
        self.host.write_buffer(path, text).await
    }

    fn terminal(&self) -> Option<&dyn Terminal> {
        self.host.terminal()
    }

    async fn subagent(&self, subagent: Subagent<'_>) -> Option<Arc<dyn Host>> {
        let secrets = self.secrets();
        let title = &secrets.scrub(subagent.title);
        let task = &secrets.scrub(subagent.task);
        let host = self.host.subagent(Subagent { title, task, ..subagent }).await?;
        Some(Arc::new(Self::new(host, self.surroundings.clone())))
    }
}

pub fn mask_record(record: &mut Record, secrets: &Secrets) {
    match record {
        Record::System { content, .. } => secrets.scrub_in_place(content),
        Record::User(user) => {
            user.reminder.iter_mut().for_each(|text| secrets.scrub_in_place(text));
            user.opening.iter_mut().for_each(|opening| secrets.scrub_in_place(&mut opening.text));
            mask_parts(&mut user.content, secrets);
            mask_blocks(&mut user.shown, secrets);
        }
        Record::Tool(tool) => {
            mask_parts(&mut tool.result.content, secrets);
            mask_call(&mut tool.call, secrets);
            mask_detail(&mut tool.detail, secrets);
            tool.plan
                .iter_mut()
                .flatten()
                .for_each(|todo| secrets.scrub_in_place(&mut todo.content));
        }
        Record::SlashCommand { shown, reply } => {
            mask_blocks(shown, secrets);
            secrets.scrub_in_place(reply);
        }
        Record::Assistant { message, .. } => {
            secrets.scrub_in_place(&mut message.content);
            secrets.scrub_in_place(&mut message.reasoning);
            message
                .tool_calls
                .iter_mut()
                .for_each(|call| secrets.scrub_in_place(&mut call.arguments));
            message.opaque.iter_mut().for_each(|opaque| secrets.scrub_json(opaque));
        }
        Record::Summarised { content, summary, .. } => {
            mask_parts(content, secrets);
            secrets.scrub_in_place(summary);
        }
        _ => {}
    }
}

fn mask_event(event: &mut Event, secrets: &Secrets) {
    match event {
        Event::ToolAnnounced(call) => mask_call(call, secrets),
        Event::ToolFinished { call, result } => {
            mask_call(call, secrets);
            secrets.scrub_in_place(&mut result.text);
            mask_detail(&mut result.detail, secrets);
        }
        Event::Plan(todos) => {
            todos.iter_mut().for_each(|todo| secrets.scrub_in_place(&mut todo.content))
        }
        Event::Notice(notice) => secrets.scrub_in_place(&mut notice.text),
        Event::Text(text)
        | Event::Thought(text)
        | Event::Title(text)
        | Event::Link { url: text, .. }
        | Event::ToolProgress { text, .. }
        | Event::Retry { cause: text, .. }
        | Event::Fallback { cause: text, .. }
        | Event::Compaction { state: Compaction::Failed(text), .. }
        | Event::TurnEnded(Err(text)) => secrets.scrub_in_place(text),
        _ => {}
    }
}

fn mask_call(call: &mut Call, secrets: &Secrets) {
    secrets.scrub_in_place(&mut call.title);
    secrets.scrub_json(&mut call.input);
    if let Some(CallDetail::Markdown { text }) = &mut call.detail {
        secrets.scrub_in_place(text);
    }
    for diff in &mut call.diffs {
        diff.old.iter_mut().chain(&mut diff.new).for_each(|text| secrets.scrub_in_place(text));
    }
}

fn mask_detail(detail: &mut Option<ResultDetail>, secrets: &Secrets) {
    if let Some(ResultDetail::Answer { text: Some(answer) }) = detail {
        secrets.scrub_in_place(answer);
    }
}

fn mask_parts(parts: &mut [Part], secrets: &Secrets) {
    for part in parts {
        if let Part::Text { text } = part {
            secrets.scrub_in_place(text);
        }
    }
}

fn mask_blocks(blocks: &mut [Block], secrets: &Secrets) {
    for block in blocks {
        match block {
            Block::Text { text } | Block::Resource { text, .. } | Block::Link { uri: text, .. } => {
                secrets.scrub_in_place(text)
            }
            Block::Image(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::secrets::MASK;

    #[test]
    fn a_streamed_secret_shows_at_most_its_first_letters() {
        let mut secrets = Secrets::default();
        secrets.add("sk-0123456789");
        let mut stream = Stream::default();
        let shown: String = "asks sk-0123456789 é sk-012"
            .chars()
            .map(|c| stream.push(&c.to_string(), &secrets))
            .collect();
        assert_eq!(shown, format!("asks sk-{MASK} é sk-"));
        assert!(matches!(stream.flush(), Some(Event::Text(held)) if held == "012"));
    }
}
