//! One request to the model. The history is brought up to date, made to fit, and sent; then the
//! reply is stored.

mod budget;
mod compact;
mod config;
mod guide;
mod model;
mod slips;
mod tool_cache;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::calls::{self, CallRequest};
use super::context::changed_files::Sighted;
use super::context::compaction::Trigger;
use super::context::history::History;
use super::context::reminders::Reminder;
use super::context::{briefing, system_prompt};
use super::session::{Log, Session, replay};
use super::{Error, Prompt, hooks};
use crate::host::Event;
use crate::message::Assistant;
use crate::provider::wire::{self, TextCalls};
use crate::provider::{ErrorKind, Finish, ModelError, ModelRequest, PartialReply, Reply};
use crate::store::{Record, User};
pub use budget::{Budget, Limit, Trace};
pub use compact::compact;
pub use config::{BYTES_PER_TOKEN, MAX_RESULT_BYTES, SMALL_WINDOW, StepConfig, tools_for};
pub use model::TurnModel;
pub use tool_cache::ToolCache;

/// Compactions that one step may try when the provider says that the request is too long.
const OVERFLOW_ATTEMPTS: u32 = 3;

pub struct Step<'a, 'turn> {
    pub session: &'a Session,
    pub log: &'a mut Log,
    pub model: &'a mut TurnModel<'turn>,
    pub cancel: &'a CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Work,
    /// The turn is at its limit, so the model may call no tool.
    FinalReport,
}

pub struct StepReply {
    pub calls: Vec<CallRequest>,
    pub finish: Finish,
    pub is_empty: bool,
    /// Its text has a call in it, which did not run.
    pub has_stray_call: bool,
    /// What the reply was made with.
    pub config: StepConfig,
}

impl Step<'_, '_> {
    pub async fn take(
        mut self,
        number: u32,
        purpose: Purpose,
        reminder: Option<Reminder>,
    ) -> Result<StepReply, Error> {
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.session.emit(Event::Step(number)).await;
        self.session.emit(replay::reply_id(self.log.history.turn_start, number)).await;
        hooks::before_step(self.session, number, self.cancel).await;
        let config = self.model.prepare().await?;
        hooks::check_tool_names(self.session, &config.tools).await;

        self.remind(reminder, &config).await?;
        store_steering(self.session.inbox.take_all(), self.session, self.log, &config, self.cancel)
            .await?;
        let used = self.log.meter.used(&self.log.history, config.tool_tokens);
        if self.log.meter.needs_compaction(used, config.compact_at) {
            self.make_room(Trigger::Threshold, &config).await?;
        }
        let (reply, config) = self.ask_until_it_fits(purpose, config).await?;
        self.store_reply(reply, purpose, config).await
    }

    /// Stores `reminder`, after whatever has changed around the model since it last heard.
    async fn remind(
        &mut self,
        reminder: Option<Reminder>,
        config: &StepConfig,
    ) -> Result<(), Error> {
        let briefed =
            briefing::brief(self.session, &self.log.history, config, Sighted::JustNow).await;
        let ended_jobs = self.session.jobs.take_endings(&self.session.sandbox);
        let mut notes = Vec::from_iter(briefed.changes.as_deref());
        notes.extend(ended_jobs.iter().map(String::as_str));
        let late_errors = calls::late_errors(self.session).await;
        notes.extend(late_errors.as_deref());
        notes.extend(reminder.map(Reminder::text));
        if notes.is_empty() {
            return Ok(());
        }
        let user = User {
            reminder: Some(notes.join("\n\n")),
            briefing: briefed.briefing,
            changed: briefed.changed,
            ..User::default()
        };
        Ok(self.log.append(vec![Record::User(user)]).await?)
    }

    /// Returns whether the history is now smaller.
    async fn make_room(
        &mut self,
        trigger: Trigger<'_>,
        config: &StepConfig,
    ) -> Result<bool, Error> {
        let is_smaller = compact(self.session, self.log, self.model, config, trigger).await?;
        // The summary may have swallowed a reminder that still holds.
        self.remind(None, config).await?;
        Ok(is_smaller)
    }

    /// The provider has retried what it can. What is left to mend here needs a change of history.
    async fn ask_until_it_fits(
        &mut self,
        purpose: Purpose,
        mut config: StepConfig,
    ) -> Result<(Reply, StepConfig), Error> {
        let mut overflows = 0;
        let mut has_rebased = false;
        loop {
            let result = self.ask(purpose, &config).await;
            // The answer may have come from a fallback, or taught us the window.
            config = self.model.config()?;
            match result {
                Err(Error::Model(
                    mut error @ ModelError { kind: ErrorKind::Overflow { .. }, .. },
                )) => {
                    overflows += 1;
                    if overflows > OVERFLOW_ATTEMPTS
                        || !self.make_room(Trigger::Overflow(overflows), &config).await?
                    {
                        error.message.push_str("; it could not be made to fit, so shorten the prompt or use a larger window");
                        return Err(error.into());
                    }
                }
                Err(Error::Model(error))
                    if error.kind == ErrorKind::StaleReasoning && !has_rebased =>
                {
                    has_rebased = true;
                    self.log.append(vec![Record::Rebased]).await?;
                }
                result => return Ok((result?, config)),
            }
        }
    }

    async fn ask(&mut self, purpose: Purpose, config: &StepConfig) -> Result<Reply, Error> {
        let request = request(self.session, &self.log.history, config, purpose);
        let mut partial = PartialReply::default();
        let result = self.model.ask(request, &mut partial).await;
        if matches!(result, Err(Error::Cancelled)) && !partial.is_empty() {
            let message = Assistant {
                content: partial.text,
                reasoning: partial.thought,
                ..Assistant::default()
            };
            self.log
                .append(vec![Record::Assistant { message, usage: None, interrupted: true }])
                .await?;
        }
        result
    }

    async fn store_reply(
        self,
        reply: Reply,
        purpose: Purpose,
        config: StepConfig,
    ) -> Result<StepReply, Error> {
        let Reply { mut message, finish, usage, text_calls, refusal, .. } = reply;
        if finish == Finish::Refusal {
            let reason = refusal.as_deref().unwrap_or("its server gave no reason");
            let text = format!("{} refused: {reason}", config.model.id);
            self.session.emit(Event::warning(text)).await;
        }
        if finish == Finish::Looped {
            cut_loops(&mut message);
        }
        let log = self.log;
        let may_call = purpose == Purpose::Work && finish != Finish::Refusal;
        if !may_call && !message.tool_calls.is_empty() {
            message.tool_calls.clear();
            message.opaque = None;
        }
        let cwd = self.session.surroundings().cwd();
        let needs_care = config.model.needs_care();
        if needs_care && let [call] = &mut message.tool_calls[..] {
            guide::read_before_editing(call, &log.history, &cwd);
        }
        let mut calls = calls::admit(&mut message, finish, &mut log.history.call_ids).await;
        if needs_care && let [request] = &mut calls[..] {
            request.objection = slips::object(&request.call, &log.history, &cwd).await;
        }
        let is_empty = message.content.trim().is_empty();
        let has_stray_call = text_calls == Some(TextCalls::AmidProse);
        if purpose == Purpose::Work
            && let Some(usage) = usage
        {
            log.meter.calibrate(usage.input, &log.history, config.tool_tokens);
        }
        let mut records = self.session.side_costs.take();
        records.push(Record::Assistant { message, usage, interrupted: false });
        log.append(records).await?;

        let used = match usage {
            Some(usage) => usage.input.saturating_add(usage.output),
            None => log.meter.used(&log.history, config.tool_tokens),
        };
        self.session
            .emit(Event::Usage { used, window: config.model.window, cost: log.totals().cost })
            .await;
        Ok(StepReply { calls, finish, is_empty, has_stray_call, config })
    }
}

/// The request for the reply that follows `history`.
pub fn request(
    session: &Session,
    history: &History,
    config: &StepConfig,
    purpose: Purpose,
) -> ModelRequest {
    ModelRequest {
        system: system_prompt::for_model(&history.system, &config.model).into(),
        messages: Arc::clone(&history.messages),
        tools: Arc::clone(config.tools.specs()),
        allow_tools: purpose == Purpose::Work,
        allowed_replies: guide::allowed_replies(history),
        effort: session.effort(),
        shown: true,
    }
}

/// A model that reads its own loop goes on with it, so only the first round is kept.
fn cut_loops(message: &mut Assistant) {
    for text in [&mut message.content, &mut message.reasoning] {
        if let Some(kept) = wire::before_loop(text).map(str::len) {
            text.truncate(kept);
        }
    }
    message.opaque = None;
}

/// Stores the messages that the user added to a running turn.
pub async fn store_steering(
    prompts: Vec<Prompt>,
    session: &Session,
    log: &mut Log,
    config: &StepConfig,
    cancel: &CancellationToken,
) -> Result<(), Error> {
    for prompt in prompts {
        let user = prompt.read_in(session, config, cancel).await;
        log.append(vec![Record::User(user)]).await?;
    }
    Ok(())
}
