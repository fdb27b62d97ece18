//! The second stage: the user's hooks may refuse a call, and the user is asked if the policy says so.

use std::sync::Arc;

use super::prepare::{ParsedCall, Prepared};
use super::{CallEnv, NotRun};
use crate::agent::hooks;
use crate::base::blocking;
use crate::host::{Approval, ApprovalOption, Decision, Event};
use crate::message::Outcome;
use crate::policy::{Grant, Question};

const REFUSED: &str = "Not run: the user refused this call. Do not try to do the same another way.";
const UNANSWERED: &str =
    "Not run: this call needs approval, and was refused because nobody gave it.";

/// A call that may run. Only [`approve`] makes one.
pub struct Approved {
    call: ParsedCall,
    decision: Option<Decision>,
}

impl Approved {
    /// The call, and the user's answer if they were asked.
    pub fn into_parts(self) -> (ParsedCall, Option<Decision>) {
        (self.call, self.decision)
    }
}

pub async fn approve(prepared: Prepared, env: &CallEnv<'_>) -> Result<Approved, Box<NotRun>> {
    let Prepared { call, withheld_failure } = prepared;
    if let Err(cause) = hooks::before_tool(env.session, call.bare(), &env.cx.cancel).await {
        if env.cx.cancel.is_cancelled() {
            return Err(NotRun::cancelled(call.card()));
        }
        let reason = format!("Not run: the user's settings refuse this call. {cause}");
        return Err(NotRun::new(call.card(), Outcome::Refused, reason));
    }
    let decision = match call.action.own_question() {
        Some(options) => Some(ask(&call, None, &options, env).await?),
        None => ask_about_effects(&call, env).await?,
    };
    match withheld_failure {
        Some(reason) => Err(NotRun::new(call.card(), Outcome::Failed, reason)),
        None => Ok(Approved { call, decision }),
    }
}

async fn ask_about_effects(
    call: &ParsedCall,
    env: &CallEnv<'_>,
) -> Result<Option<Decision>, Box<NotRun>> {
    let Some(mut question) = call.permit.question() else {
        return Ok(None);
    };
    loop {
        let decision = ask(call, question.reason.as_deref(), &options(&question), env).await?;
        if decision == Decision::Always {
            remember(question.grants.clone(), env).await;
        }
        // While the user thought, the mode or a symlink may have changed what this call means.
        let permit = call.permit.clone();
        let mode = env.session.mode();
        let now = blocking(move || permit.judge_again(mode)).await;
        if let Some(reason) = now.refusal() {
            return Err(NotRun::new(call.card(), Outcome::Refused, reason));
        }
        match now.question() {
            Some(another) if another != question => question = another,
            _ => return Ok(Some(decision)),
        }
    }
}

fn options(question: &Question) -> Vec<ApprovalOption> {
    let mut options = vec![ApprovalOption::new(Decision::Once, "Allow")];
    if !question.grants.is_empty() {
        let scopes: Vec<_> = question.grants.iter().map(Grant::label).collect();
        options.push(ApprovalOption::new(
            Decision::Always,
            format!("Always allow {}", scopes.join(" and ")),
        ));
    }
    options.push(ApprovalOption::new(Decision::Refuse, "Reject"));
    options
}

async fn ask(
    call: &ParsedCall,
    reason: Option<&str>,
    options: &[ApprovalOption],
    env: &CallEnv<'_>,
) -> Result<Decision, Box<NotRun>> {
    let card = call.card();
    let cancel = &env.cx.cancel;
    let approval = Approval { call: &card, reason, options };
    let decision = cancel.run_until_cancelled(env.session.host.approve(&approval)).await;
    match decision {
        // A client answers an open question when it cancels, and that answer is not the user's.
        _ if cancel.is_cancelled() => Err(NotRun::cancelled(card)),
        Some(allowed @ (Decision::Once | Decision::Always)) => Ok(allowed),
        Some(Decision::Refuse) => Err(NotRun::new(card, Outcome::Refused, REFUSED)),
        Some(Decision::Unanswered) | None => Err(NotRun::new(card, Outcome::Refused, UNANSWERED)),
    }
}

async fn remember(grants: Vec<Grant>, env: &CallEnv<'_>) {
    let policy = Arc::clone(&env.session.surroundings().policy);
    let saved = blocking(move || grants.iter().try_for_each(|grant| policy.remember(grant))).await;
    if let Err(error) = saved {
        env.session
            .emit(Event::warning(format!(
                "Allowed this once only; the grant was not saved: {error}"
            )))
            .await;
    }
}
