//! A program's side of a session.

use std::path::Path;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::host::{self, Answer, Decision, EventSink, FinalText, Question};

/// Where an [`Agent`](super::Agent) reports, and whom it asks. A question that is still open when
/// its turn is cancelled is dropped.
#[async_trait]
pub trait Host: Send + Sync {
    /// Shows an event. The turn waits for this.
    async fn event(&self, _event: Event<'_>) {}

    /// Decides whether a call may run.
    async fn approve(&self, _approval: Approval<'_>) -> Decision {
        Decision::Unanswered
    }

    /// Answers the model's question. With `None`, the model asks in its reply instead.
    async fn clarify(&self, _question: &str, _choices: &[String]) -> Option<String> {
        None
    }
}

/// What happens in a turn. Text from models and tools may hold control codes.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// More of the model's reply.
    Text(&'a str),
    /// More of its reasoning.
    Thought(&'a str),
    /// The reply broke off, so its text is void. It starts again.
    TextDiscarded,
    /// The model has asked for a call.
    #[non_exhaustive]
    ToolAnnounced {
        /// Unique in the session.
        id: &'a str,
        /// The tool's name.
        name: &'a str,
        /// The call in words; for a command, the command itself.
        title: &'a str,
    },
    /// A call has ended, or was not run.
    #[non_exhaustive]
    ToolFinished {
        /// The id under which it was announced.
        id: &'a str,
        /// True if it failed or was refused.
        failed: bool,
        /// What the model is told.
        output: &'a str,
    },
    /// A retry, a fallback, a compaction or a warning, in words.
    Notice(&'a str),
}

/// A call that may not run unasked.
#[derive(Debug)]
#[non_exhaustive]
pub struct Approval<'a> {
    /// The tool's name.
    pub name: &'a str,
    /// The call in words; for a command, the command itself.
    pub title: &'a str,
    /// The call's arguments.
    pub arguments: &'a serde_json::Value,
    /// Every file that the call reads or edits, as far as that is known. It is empty for a command.
    pub paths: &'a [&'a Path],
    /// For an edit: the file, its text now (unless it is new) and its text afterwards. A large
    /// file is given as an excerpt. If the edit changes several files, this is only the first, so
    /// judge by `paths`.
    pub edit: Option<(&'a Path, Option<&'a str>, &'a str)>,
    /// Why it asks, where the mode alone does not explain that.
    pub reason: Option<&'a str>,
    /// What [`Decision::Always`] would mean, if it is on offer.
    pub always: Option<&'a str>,
}

/// Lets a program's [`Host`] serve as the core's, and collects the turn's answer.
pub struct Bridge {
    host: Box<dyn Host>,
    answer: Mutex<FinalText>,
}

struct Nobody;

impl Host for Nobody {}

impl Bridge {
    pub fn new(host: Option<Box<dyn Host>>) -> Self {
        Self { host: host.unwrap_or(Box::new(Nobody)), answer: Mutex::default() }
    }

    pub fn take_answer(&self) -> String {
        self.answer.lock().take()
    }
}

#[async_trait]
impl EventSink for Bridge {
    async fn emit(&self, event: host::Event) {
        self.answer.lock().follow(&event);
        if event.voids_text() {
            self.host.event(Event::TextDiscarded).await;
        }
        let notice = event.as_notice();
        let shown = match (&event, &notice) {
            (host::Event::Text(text), _) => Event::Text(text),
            (host::Event::Thought(text), _) => Event::Thought(text),
            (host::Event::ToolAnnounced(call), _) => {
                Event::ToolAnnounced { id: &call.id, name: &call.name, title: &call.title }
            }
            (host::Event::ToolFinished { call, result }, _) => Event::ToolFinished {
                id: &call.id,
                failed: result.has_failed(),
                output: &result.text,
            },
            (_, Some(notice)) => Event::Notice(&notice.text),
            _ => return,
        };
        self.host.event(shown).await;
    }
}

#[async_trait]
impl host::Host for Bridge {
    async fn approve(&self, approval: &host::Approval<'_>) -> Decision {
        let call = approval.call;
        let edit = call
            .diffs
            .first()
            .map(|diff| (diff.path.as_path(), diff.old.as_deref(), diff.new_text()));
        let paths: Vec<_> = call.locations.iter().map(|place| place.path.as_path()).collect();
        let asked = Approval {
            name: &call.name,
            title: &call.title,
            arguments: &call.input,
            paths: &paths,
            edit,
            reason: approval.reason,
            always: approval.label(Decision::Always),
        };
        self.host.approve(asked).await
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        let answer = self.host.clarify(question.text, question.choices).await;
        answer.map_or(Answer::Unavailable, Answer::Text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Call, CallKind};

    struct OnlyInSrc;

    #[async_trait]
    impl Host for OnlyInSrc {
        async fn approve(&self, approval: Approval<'_>) -> Decision {
            if approval.paths.iter().all(|path| path.starts_with("src")) {
                Decision::Once
            } else {
                Decision::Refuse
            }
        }
    }

    #[tokio::test]
    async fn a_host_is_told_every_file_of_an_edit() {
        let bridge = Bridge::new(Some(Box::new(OnlyInSrc)));
        for (second, expected) in [("src/b", Decision::Once), ("b", Decision::Refuse)] {
            let call = Call::new(CallKind::Edit, "Edit").at("src/a", None).at(second, None);
            let approval = host::Approval { call: &call, reason: None, options: &[] };
            assert_eq!(host::Host::approve(&bridge, &approval).await, expected);
        }
    }
}
