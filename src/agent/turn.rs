//! The life of a turn.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::budget::{Budget, Limit};
use super::commands::Handled;
use super::step::Outcome;
use super::turn_state::Turn;
use super::{Agent, Error, Prompt, prompt};
use crate::host::{Event, StopReason};
use crate::provider::Finish;
use crate::store::Record;

impl Agent {
    /// Runs one turn, after any that is already running. Whatever the result, the session stays
    /// usable, and all that finished is stored.
    pub async fn prompt(
        self: &Arc<Self>,
        prompt: Prompt,
        cancel: &CancellationToken,
    ) -> Result<StopReason, Error> {
        let mut turn = Turn::new(self, self.log.lock().await, cancel);
        let result = turn.run(prompt).await;
        turn.end(result).await
    }
}

impl Turn<'_> {
    async fn run(&mut self, prompt: Prompt) -> Result<StopReason, Error> {
        self.begin().await?;
        match self.slash_command(prompt).await? {
            Handled::Answered => match self.take_steering_or_close() {
                Some(prompt) => self.store_prompt(prompt).await?,
                None => return Ok(StopReason::EndTurn),
            },
            Handled::ForModel(prompt) => self.store_prompt(prompt).await?,
        }
        let mut budget = Budget::new(&self.agent.config(), &self.team);
        loop {
            if let Err(limit) = budget.take_step() {
                return self.wrap_up(limit, budget.steps()).await;
            }
            let Outcome { calls, finish, is_empty, setup } =
                self.step(budget.steps(), true).await?;
            if finish == Finish::Refusal {
                let from = self.log.history.turn_start;
                self.log.append(vec![Record::Refused { from }]).await?;
                return Ok(StopReason::Refusal);
            }
            if !calls.is_empty() {
                let trace = self.dispatch(calls, &setup).await?;
                if budget.note_calls(trace) {
                    self.remind(prompt::REPEATING);
                }
            } else if finish == Finish::Length || is_empty {
                match (budget.take_continuation(), finish) {
                    (true, Finish::Length) => self.remind(prompt::CUT_OFF),
                    (true, _) => self.remind(prompt::EMPTY),
                    (false, Finish::Length) => return Ok(StopReason::MaxTokens),
                    (false, _) => return Err(Error::EmptyReplies(setup.model.id)),
                }
            } else if finish == Finish::Stop && self.close_inbox_if_empty() {
                return Ok(StopReason::EndTurn);
            }
        }
    }

    /// One more request, without tools, in which the model says where it stands.
    async fn wrap_up(&mut self, limit: Limit, steps: u32) -> Result<StopReason, Error> {
        self.emit(Event::warning(limit.describe())).await;
        self.remind(prompt::WRAP_UP);
        match self.step(steps + 1, false).await {
            Err(Error::Model(error)) => {
                self.emit(Event::warning(format!("There is no final report: {error}"))).await
            }
            reported => drop(reported?),
        }
        Ok(StopReason::MaxTurnRequests)
    }
}
