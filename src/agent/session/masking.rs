//! The two doors at which secrets are masked: into the log, which is all that the model reads, and
//! out to the entry point. Elsewhere a text is masked only before it is cut, since half of a secret
//! would not be recognised here.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use super::surroundings::Current;
use crate::base::secrets::Secrets;
use crate::host::{
    Answer, Approval, Compaction, Decision, Event, EventSink, Host, Question, Terminal,
};
use crate::message::{Block, Call, CallDetail, Part};
use crate::store::Record;

pub struct MaskingHost {
    host: Arc<dyn Host>,
    surroundings: Current,
}

impl MaskingHost {
    pub fn new(host: Arc<dyn Host>, surroundings: Current) -> Self {
        Self { host, surroundings }
    }

    fn secrets(&self) -> Arc<Secrets> {
        Arc::clone(&self.surroundings.get().config.secrets)
    }
}

#[async_trait]
impl EventSink for MaskingHost {
    async fn emit(&self, mut event: Event) {
        mask_event(&mut event, &self.secrets());
        self.host.emit(event).await;
    }
}

#[async_trait]
impl Host for MaskingHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let mut call = approval.call.clone();
        mask_call(&mut call, &self.secrets());
        self.host.approve(&Approval { call: &call, ..*approval }).await
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        self.host.clarify(question).await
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
        }
        Record::SlashCommand { shown, reply } => {
            mask_blocks(shown, secrets);
            secrets.scrub_in_place(reply);
        }
        Record::Assistant { message, .. } => secrets.scrub_in_place(&mut message.content),
        _ => {}
    }
}

fn mask_event(event: &mut Event, secrets: &Secrets) {
    match event {
        Event::ToolAnnounced(call) | Event::ToolFinished { call, .. } => mask_call(call, secrets),
        Event::Notice(notice) => secrets.scrub_in_place(&mut notice.text),
        Event::Text(text)
        | Event::Thought(text)
        | Event::Title(text)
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
    if let Some(CallDetail::Markdown { text }) = &mut call.detail {
        secrets.scrub_in_place(text);
    }
    for diff in &mut call.diffs {
        diff.old.iter_mut().chain(&mut diff.new).for_each(|text| secrets.scrub_in_place(text));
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
