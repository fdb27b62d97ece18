//! A [`Host`] of plain lines: progress on stderr, and questions on the terminal if there is one.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Serialize;

use super::console::{self, Palette, Tone};
use crate::base::{blocking, text};
use crate::config::Environment;
use crate::host::{
    Answer, Approval, Decision, Event, EventSink, FinalText, Host, Question, StopReason,
};
use crate::message::{Call, CallDetail};

pub struct LineHost {
    palette: Palette,
    /// Text goes to stdout as it comes. Otherwise only the final answer does, for a program to read.
    pub streams: bool,
    pub report: Mutex<Report>,
    /// Held during a question, so that an answer can belong to no other call.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub session_id: Option<String>,
    stop_reason: Option<StopReason>,
    pub text: String,
    tool_calls: u32,
    /// Calls that needed an approval which nobody gave.
    refused_calls: u32,
    context_tokens: Option<u64>,
    cost: Option<f64>,
    pub error: Option<String>,
    #[serde(skip)]
    pub reply: FinalText,
    /// The id and name of the call that was last shown.
    #[serde(skip)]
    shown: (String, String),
    /// Calls that were announced during a question.
    #[serde(skip)]
    unshown: Vec<Call>,
}

impl LineHost {
    pub fn new(env: &Environment, streams: bool) -> Arc<Self> {
        Arc::new(Self {
            palette: Palette::for_stream(&io::stderr(), env),
            streams,
            report: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
        })
    }

    /// The text so far was a remark on the way, not the answer.
    pub fn end_text(&self, report: &mut Report) {
        let text = report.reply.take();
        match self.streams {
            true if !text.is_empty() && !text.ends_with('\n') => console::say(""),
            false if !text.trim().is_empty() => console::note(&console::harmless(text.trim())),
            _ => {}
        }
    }

    fn show_waiting(&self, report: &mut Report) {
        if self.asking.try_lock().is_ok() {
            std::mem::take(&mut report.unshown)
                .iter()
                .for_each(|call| self.show_call(call, report));
        }
    }

    fn show_call(&self, call: &Call, report: &mut Report) {
        report.shown = (call.id.clone(), call.name.clone());
        self.show(Tone::Strong, &format!("{} {}", call.marker(), call.title));
        if let Some(CallDetail::Markdown { text }) = &call.detail {
            console::note(&console::harmless(text));
        }
        if !call.diffs.is_empty() {
            console::note(&self.palette.diff(&call.unified_diff()));
        }
    }

    fn show(&self, tone: Tone, line: &str) {
        console::note(&self.palette.paint(tone, line));
    }
}

#[async_trait]
impl EventSink for LineHost {
    async fn emit(&self, event: Event) {
        let report = &mut *self.report.lock();
        let notice = event.as_notice();
        if matches!(event, Event::ToolAnnounced(_)) || (self.streams && notice.is_some()) {
            self.end_text(report);
        }
        report.reply.follow(&event);
        match event {
            Event::Text(text) if self.streams => console::say_part(&console::harmless(&text)),
            Event::ToolAnnounced(call) => {
                report.tool_calls += 1;
                report.unshown.push(call);
                self.show_waiting(report);
            }
            Event::ToolStarted { .. } => self.show_waiting(report),
            Event::ToolFinished { result, .. } if result.has_failed() => {
                self.show(
                    Tone::Bad,
                    &format!("  {}", text::one_line(text::tail(&result.text, 300), 300)),
                );
            }
            Event::Plan(todos) => todos.iter().for_each(|todo| {
                self.show(Tone::Faint, &format!("  [{}] {}", todo.status.name(), todo.content))
            }),
            Event::Usage { used, cost, .. } => {
                (report.context_tokens, report.cost) = (Some(used), cost)
            }
            Event::TurnEnded(reason) => report.stop_reason = reason.ok(),
            _ => {
                notice.inspect(|notice| self.show(Tone::Warning, &notice.text));
            }
        }
    }
}

#[async_trait]
impl Host for LineHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let _asking = self.asking.lock().await;
        {
            // A subagent's call is never announced, and one of several may not be the last.
            let (call, report) = (approval.call, &mut *self.report.lock());
            report.unshown.retain(|waiting| waiting.id != call.id);
            if report.shown != (call.id.clone(), call.name.clone()) {
                self.show_call(call, report);
            }
        }
        approval.call.bare_arguments().inspect(|json| self.show(Tone::Faint, json));
        approval.reason.inspect(|reason| self.show(Tone::Warning, &format!("  {reason}")));
        let options = approval.options.iter();
        let options = options.map(|option| format!("  [{}] {}", option.key(), option.label));
        let question = console::harmless(&(options.collect::<String>() + ":"));
        let decision = match blocking(move || console::ask(&question))
            .await
            .map(|answer| answer.to_lowercase())
            .as_deref()
        {
            Some("y" | "yes") => return Decision::Once,
            Some("a" | "always") if approval.label(Decision::Always).is_some() => {
                return Decision::Always;
            }
            Some(_) => Decision::Refuse,
            None => {
                self.show(
                    Tone::Warning,
                    "  There is no terminal to ask; --mode sets what may run unasked.",
                );
                Decision::Unanswered
            }
        };
        self.report.lock().refused_calls += 1;
        decision
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        let _asking = self.asking.lock().await;
        // The card of `clarify` is its question. Any other call asks while it runs.
        if self.report.lock().shown.1 != "clarify" {
            self.show(Tone::Strong, question.text);
        }
        let choices: String = (1..)
            .zip(question.choices)
            .map(|(number, choice)| format!("  {number}. {choice}\n"))
            .collect();
        let Some(answer) =
            blocking(move || console::ask(&console::harmless(&format!("{choices}  Answer:"))))
                .await
        else {
            return Answer::Unavailable;
        };
        let picked = answer
            .parse::<usize>()
            .ok()
            .and_then(|number| question.choices.get(number.checked_sub(1)?));
        if answer.is_empty() {
            Answer::Declined
        } else {
            Answer::Text(picked.cloned().unwrap_or(answer))
        }
    }
}
