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
    pub output: Output,
    pub report: Mutex<Report>,
    /// Held during a question, so that an answer can belong to no other call.
    asking: tokio::sync::Mutex<()>,
}

/// How much of the model's text goes to stdout.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    /// All of it, as it comes, for a person to read.
    Streamed,
    /// Only the final answer, for a program to read.
    AnswerOnly,
}

/// What is known of the turn so far. It is also the output of `talaria run --json`.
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
    /// The id of the call that was last shown.
    #[serde(skip)]
    shown_id: String,
    /// The name of that call's tool.
    #[serde(skip)]
    shown_name: String,
    /// Calls that were announced during a question.
    #[serde(skip)]
    unshown: Vec<Call>,
}

impl LineHost {
    pub fn new(env: &Environment, output: Output) -> Arc<Self> {
        Arc::new(Self {
            palette: Palette::for_stream(&io::stderr(), env),
            output,
            report: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
        })
    }

    /// Ends the text so far, which was a remark on the way and not the answer.
    pub fn end_text(&self, report: &mut Report) {
        let text = report.reply.take();
        match self.output {
            Output::Streamed if !text.is_empty() && !text.ends_with('\n') => console::say(""),
            Output::AnswerOnly if !text.trim().is_empty() => {
                console::note(&console::harmless(text.trim()))
            }
            _ => {}
        }
    }

    /// Shows the announced calls, unless a question is open.
    fn show_waiting(&self, report: &mut Report) {
        if self.asking.try_lock().is_ok() {
            for call in std::mem::take(&mut report.unshown) {
                self.show_call(&call, report);
            }
        }
    }

    /// Shows all that the user needs to decide on a call.
    fn show_approval(&self, approval: &Approval<'_>) {
        let call = approval.call;
        let report = &mut *self.report.lock();
        report.unshown.retain(|waiting| waiting.id != call.id);
        // A subagent's call is never announced, and one of several may not be the last shown.
        if report.shown_id != call.id || report.shown_name != call.name {
            self.show_call(call, report);
        }
        if let Some(json) = call.bare_arguments() {
            self.show(Tone::Faint, &json);
        }
        if let Some(reason) = approval.reason {
            self.show(Tone::Warning, &format!("  {reason}"));
        }
    }

    fn show_call(&self, call: &Call, report: &mut Report) {
        report.shown_id.clone_from(&call.id);
        report.shown_name.clone_from(&call.name);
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
        let streams = self.output == Output::Streamed;
        if matches!(event, Event::ToolAnnounced(_)) || (streams && notice.is_some()) {
            self.end_text(report);
        }
        report.reply.follow(&event);
        match event {
            Event::Text(text) if streams => console::say_part(&console::harmless(&text)),
            Event::ToolAnnounced(call) => {
                report.tool_calls += 1;
                report.unshown.push(call);
                self.show_waiting(report);
            }
            Event::ToolStarted { .. } => self.show_waiting(report),
            Event::ToolFinished { result, .. } if result.has_failed() => {
                let cause = text::one_line(text::tail(&result.text, 300), 300);
                self.show(Tone::Bad, &format!("  {cause}"));
            }
            Event::Plan(todos) => {
                for todo in &todos {
                    self.show(Tone::Faint, &format!("  [{}] {}", todo.status.name(), todo.content));
                }
            }
            Event::Usage { used, cost, .. } => {
                report.context_tokens = Some(used);
                report.cost = cost;
            }
            Event::TurnEnded(reason) => report.stop_reason = reason.ok(),
            _ => {
                if let Some(notice) = notice {
                    self.show(Tone::Warning, &notice.text);
                }
            }
        }
    }
}

#[async_trait]
impl Host for LineHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let _asking = self.asking.lock().await;
        self.show_approval(approval);
        let options = approval.options.iter();
        let options = options.map(|option| format!("  [{}] {}", option.key(), option.label));
        let question = console::harmless(&(options.collect::<String>() + ":"));
        let answer = blocking(move || console::ask(&question)).await;
        let decision = match answer.map(|answer| answer.to_lowercase()).as_deref() {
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
        if self.report.lock().shown_name != "clarify" {
            self.show(Tone::Strong, question.text);
        }
        let choices: String = (1..)
            .zip(question.choices)
            .map(|(number, choice)| format!("  {number}. {choice}\n"))
            .collect();
        let prompt = console::harmless(&format!("{choices}  Answer:"));
        let Some(answer) = blocking(move || console::ask(&prompt)).await else {
            return Answer::Unavailable;
        };
        if answer.is_empty() {
            return Answer::Declined;
        }
        let picked = console::pick_by_number(&answer, question.choices);
        Answer::Text(picked.cloned().unwrap_or(answer))
    }
}
