//! The life of a turn: it begins, takes steps until the model is done, and ends.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::calls::{self, UndoScope};
use super::commands::{self, Handled};
use super::context::changed_files::Sighted;
use super::context::reminders::Reminder;
use super::context::{briefing, likely_files, opening};
use super::session::{Log, Session, fork, title};
use super::step::{self, Budget, Limit, Purpose, Step, StepReply, TurnModel};
use super::subagent::TurnShared;
use super::{Error, Prompt, hooks};
use crate::config::file::HookEvent;
use crate::host::{Event, StopReason};
use crate::provider::Finish;
use crate::store::{Record, User};

const LOOPED: &str = "The model kept repeating itself, so its reply was stopped. Prompt again, or try another model.";

struct Turn<'a> {
    session: &'a Arc<Session>,
    log: &'a mut Log,
    cancel: &'a CancellationToken,
    model: TurnModel<'a>,
    shared: TurnShared,
    /// What the model must be told at the next step.
    reminder: Option<Reminder>,
    stage: Stage,
}

/// How far a turn got, which decides what there is to clear up.
#[derive(PartialEq)]
enum Stage {
    New,
    /// It holds the session's lock.
    Begun,
    /// It is more than a slash command.
    Prompted,
}

pub async fn run(
    session: &Arc<Session>,
    log: &mut Log,
    prompt: Prompt,
    cancel: &CancellationToken,
) -> Result<StopReason, Error> {
    session.inbox.open();
    let mut turn = Turn {
        model: TurnModel::new(session, cancel),
        shared: TurnShared::for_turn(session, log),
        reminder: None,
        stage: Stage::New,
        session,
        log,
        cancel,
    };
    let result = turn.converse(prompt).await;
    turn.end(result).await
}

impl Turn<'_> {
    async fn converse(&mut self, prompt: Prompt) -> Result<StopReason, Error> {
        self.begin().await?;
        let handled =
            commands::handle(prompt, self.session, self.log, &mut self.model, self.cancel).await?;
        let prompt = match handled {
            Handled::ForModel(prompt) => prompt,
            Handled::WithCommands(prompt, expansion) => {
                self.store_prompt(prompt).await?;
                let config = self.model.config()?;
                let Self { session, shared, log, cancel, .. } = self;
                commands::store_with_output(expansion, session, &config, shared, log, cancel)
                    .await?;
                return self.take_steps().await;
            }
            Handled::Answered => match self.session.inbox.take_one_or_close() {
                Some(steering) => steering,
                None => return Ok(StopReason::EndTurn),
            },
        };
        self.store_prompt(prompt).await?;
        self.take_steps().await
    }

    /// Reads the settings again, takes the session's lock, and mends what a crash left unfinished.
    async fn begin(&mut self) -> Result<(), Error> {
        self.session.reload().await?;
        let stored = self.log.open().await?;
        self.stage = Stage::Begun;
        // Another process may have named the session. Its mode, though, is not for it to set here.
        self.session.choices.adopt_title(stored.title);
        self.close_open_calls().await
    }

    async fn store_prompt(&mut self, prompt: Prompt) -> Result<(), Error> {
        commands::finish_reverting(self.session, self.log).await?;
        self.stage = Stage::Prompted;

        self.session.model()?;
        // The window decides how much is inlined. Whatever goes wrong in learning it, the prompt is kept.
        let (prepared, opening) =
            tokio::join!(self.model.prepare(), opening::if_due(self.session, &self.log.history));
        let config = self.model.config()?;
        let title = title::name_after(self.session, &prompt);
        let briefed =
            briefing::brief(self.session, &self.log.history, &config, Sighted::Earlier).await;
        let mut user = User {
            starts_turn: true,
            reminder: briefed.changes,
            briefing: briefed.briefing,
            changed: briefed.changed,
            opening,
            ..prompt.read_in(self.session, &config, self.cancel).await
        };
        likely_files::add(&mut user, self.session, &self.log.history, &config, self.cancel).await;
        let records = briefed.system.into_iter().chain([Record::User(user)]).collect();
        self.log.append_with(records, self.session.overrides()).await?;
        if let Some(title) = title {
            title::announce(self.session, title, &config.model).await;
        }
        prepared.map(drop)
    }

    /// The loop: ask the model, run its calls, and again.
    async fn take_steps(&mut self) -> Result<StopReason, Error> {
        let mut budget = Budget::new(&self.session.config(), &self.shared);
        loop {
            if let Err(limit) = budget.take_step() {
                return self.final_report(limit, budget.steps() + 1).await;
            }
            let StepReply { calls, finish, is_empty, has_stray_call, config } =
                self.step(budget.steps(), Purpose::Work).await?;
            if finish == Finish::Refusal {
                let from = self.log.history.turn_start;
                self.log.append(vec![Record::Refused { from }]).await?;
                return Ok(StopReason::Refusal);
            }
            if !calls.is_empty() {
                let trace = calls::run_all(
                    calls,
                    self.session,
                    &config,
                    &self.shared,
                    self.log,
                    self.cancel,
                )
                .await?;
                self.reminder = budget.note_calls(trace);
            } else if finish == Finish::Length {
                if !budget.take_continuation() {
                    return Ok(StopReason::MaxTokens);
                }
                self.reminder = Some(Reminder::CutOff);
            } else if finish == Finish::Looped {
                // Another try is worth it only if the user has been shown none of this one.
                if !is_empty || !budget.take_continuation() {
                    self.session.emit(Event::warning(LOOPED)).await;
                    return Ok(StopReason::MaxTokens);
                }
                self.reminder = Some(Reminder::Looped);
            } else if has_stray_call && config.model.runs_locally() && budget.take_question() {
                self.reminder = Some(Reminder::StrayCall);
            } else if is_empty && finish == Finish::Stop {
                if !budget.take_continuation() {
                    return Err(Error::EmptyReplies(config.model.id));
                }
                self.reminder = Some(Reminder::EmptyReply);
            } else if finish == Finish::Stop && self.session.inbox.close_if_empty() {
                return Ok(StopReason::EndTurn);
            }
        }
    }

    async fn step(&mut self, number: u32, purpose: Purpose) -> Result<StepReply, Error> {
        let step = Step {
            session: self.session,
            log: self.log,
            model: &mut self.model,
            cancel: self.cancel,
        };
        step.take(number, purpose, self.reminder.take()).await
    }

    /// One more request, without tools, in which the model says where it stands.
    async fn final_report(&mut self, limit: Limit, number: u32) -> Result<StopReason, Error> {
        self.session.emit(Event::warning(limit.describe())).await;
        self.reminder = Some(Reminder::WrapUp);
        match self.step(number, Purpose::FinalReport).await {
            Ok(_) => {}
            Err(Error::Model(error)) => {
                self.session
                    .emit(Event::warning(format!("There is no final report: {error}")))
                    .await;
            }
            Err(error) => return Err(error),
        }
        Ok(StopReason::MaxTurnRequests)
    }

    /// Runs whatever the result was, and announces the end.
    async fn end(mut self, result: Result<StopReason, Error>) -> Result<StopReason, Error> {
        let hooked = self.run_end_hooks(&result).await;
        let stored = self.store_leftovers().await;
        self.log.close();
        if self.stage == Stage::Prompted && !matches!(result, Ok(StopReason::Refusal)) {
            fork::announce_point(self.session, &self.log.history).await;
        }

        let result = if self.cancel.is_cancelled() {
            // The answer to a cancel does not wait for the disk, nor tell of errors that it caused.
            Ok(StopReason::Cancelled)
        } else {
            let synced = self.log.synced().await.map_err(Error::from);
            result.and_then(|reason| hooked.and(stored).and(synced).map(|()| reason))
        };
        self.session
            .emit(Event::TurnEnded(result.as_ref().copied().map_err(Error::to_string)))
            .await;
        result
    }

    async fn run_end_hooks(&mut self, result: &Result<StopReason, Error>) -> Result<(), Error> {
        let is_wanted = self.stage == Stage::Prompted && self.session.parent.is_none();
        if !is_wanted || !hooks::any(self.session, HookEvent::TurnEnd, None) {
            return Ok(());
        }
        // What a formatter does to the turn's changes is part of them, for `/undo`.
        let mut scope = UndoScope::new(self.session, Some(&self.shared));
        if self.shared.has_changed_files() && !self.cancel.is_cancelled() {
            scope.open(None, self.cancel).await;
        }
        hooks::after_turn(self.session, result, self.cancel).await;
        Ok(scope.close().await.map(drop)?)
    }

    /// A message that came too late for this turn is stored for the next.
    async fn store_leftovers(&mut self) -> Result<(), Error> {
        let unread = self.session.inbox.close();
        if self.stage == Stage::New {
            if !unread.is_empty() {
                let text = "The turn did not begin, so send the message that you added again.";
                self.session.emit(Event::warning(text)).await;
            }
            return Ok(());
        }
        self.log.append(self.session.side_costs.take()).await?;
        if unread.is_empty() {
            return Ok(());
        }
        self.close_open_calls().await?;
        step::store_steering(unread, self.session, self.log, &self.model.config()?, self.cancel)
            .await
    }

    /// Providers refuse a history in which a call has no result.
    async fn close_open_calls(&mut self) -> Result<(), Error> {
        let results = calls::results_after_crash(self.session, self.log.history.open_calls()).await;
        Ok(self
            .log
            .append(results.into_iter().map(|tool| Record::Tool(Box::new(tool))).collect())
            .await?)
    }
}

impl Drop for Turn<'_> {
    /// Even a panic leaves the session unlocked and idle.
    fn drop(&mut self) {
        self.session.inbox.close();
        self.log.close();
    }
}
