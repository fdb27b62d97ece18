//! The second stage: the user's hooks may refuse a call, and the user is asked if the policy says so.

use std::sync::Arc;

use super::prepare::{ParsedCall, Prepared};
use super::{CallEnv, NotRun};
use crate::agent::hooks;
use crate::agent::session::Session;
use crate::base::blocking;
use crate::config::Mode;
use crate::host::{Approval, ApprovalOption, Decision, Event};
use crate::message::Outcome;
use crate::policy::{Grant, Question};
use crate::store::SessionOverrides;

const REFUSED: &str = "Not run: the user refused this call. Do not try to do the same another way.";
const UNANSWERED: &str =
    "Not run: this call needs approval, and was refused because nobody gave it.";

const AFTER_REFUSAL: &str = "Not run: it needs approval, and the user refused an earlier call of this reply. \
    Think again before you go on.";
const ONLY_EXPLAINS: &str =
    "This edit cannot be made. Allowing it only tells the model why, which may quote the file.";

/// The questions of one reply. They come one at a time, since each answer bears on the rest.
#[derive(Default)]
pub struct Questions {
    was_refused: tokio::sync::Mutex<bool>,
}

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
    let decision = match (call.action.own_question(), call.permit.question()) {
        (None, None) => None,
        (own_question, _) => {
            let mut was_refused = env.questions.was_refused.lock().await;
            let mut asker = Asker { call: &call, env, was_refused: &mut was_refused };
            match own_question {
                Some(options) => Some(asker.ask(None, &options).await?),
                None => asker.ask_about_effects(withheld_failure.as_deref()).await?,
            }
        }
    };
    match withheld_failure {
        Some(reason) => Err(NotRun::new(call.card(), Outcome::Failed, reason)),
        None => Ok(Approved { call, decision }),
    }
}

/// A call whose turn it is to ask.
struct Asker<'a> {
    call: &'a ParsedCall,
    env: &'a CallEnv<'a>,
    was_refused: &'a mut bool,
}

impl Asker<'_> {
    async fn ask_about_effects(
        &mut self,
        failure: Option<&str>,
    ) -> Result<Option<Decision>, Box<NotRun>> {
        let mut answered: Option<(Question, Decision)> = None;
        // While the user thinks, a grant, the mode or a symlink may change what this call means.
        while let Some(question) = self.current_question().await? {
            if answered.as_ref().is_some_and(|(last, _)| *last == question) {
                break;
            }
            let decision = match failure {
                Some(_) => self.ask(Some(ONLY_EXPLAINS), &options(&[])).await?,
                None => self.ask(question.reason.as_deref(), &options(&question.grants)).await?,
            };
            if decision == Decision::Always && failure.is_none() {
                remember(question.grants.clone(), self.env.session).await;
            }
            answered = Some((question, decision));
        }
        Ok(answered.map(|(_, decision)| decision))
    }

    async fn current_question(&self) -> Result<Option<Question>, Box<NotRun>> {
        let permit = self.call.permit.clone();
        let mode = self.env.session.mode();
        let now = blocking(move || permit.judge_again(mode)).await;
        match now.refusal() {
            Some(reason) => Err(NotRun::new(self.call.card(), Outcome::Refused, reason)),
            // The call runs as it was first judged, so a mode that would confine it is no answer.
            None if now.confinement() != self.call.permit.confinement() => {
                Ok(now.question().or_else(|| self.call.permit.question()))
            }
            None => Ok(now.question()),
        }
    }

    async fn ask(
        &mut self,
        reason: Option<&str>,
        options: &[ApprovalOption],
    ) -> Result<Decision, Box<NotRun>> {
        let card = self.call.card();
        let cancel = &self.env.cx.cancel;
        if *self.was_refused && !cancel.is_cancelled() {
            return Err(NotRun::new(card, Outcome::Refused, AFTER_REFUSAL));
        }
        let approval = Approval { call: &card, reason, options };
        let decision = cancel.run_until_cancelled(self.env.session.host.approve(&approval)).await;
        match decision {
            // A client answers an open question when it cancels, and that answer is not the user's.
            _ if cancel.is_cancelled() => Err(NotRun::cancelled(card)),
            Some(allowed @ (Decision::Once | Decision::Always)) => Ok(allowed),
            Some(Decision::Refuse) => {
                *self.was_refused = true;
                Err(NotRun::new(card, Outcome::Refused, REFUSED))
            }
            Some(Decision::Unanswered) | None => {
                Err(NotRun::new(card, Outcome::Refused, UNANSWERED))
            }
        }
    }
}

fn options(grants: &[Grant]) -> Vec<ApprovalOption> {
    let mut options = vec![ApprovalOption::new(Decision::Once, "Allow")];
    if !grants.is_empty() {
        let start = if grants == [Grant::AllEdits] { "Allow" } else { "Always allow" };
        let scopes: Vec<_> = grants.iter().map(Grant::label).collect();
        let label = format!("{start} {}", scopes.join(" and "));
        options.push(ApprovalOption::new(Decision::Always, label));
    }
    options.push(ApprovalOption::new(Decision::Refuse, "Reject"));
    options
}

async fn remember(mut grants: Vec<Grant>, session: &Session) {
    if grants.contains(&Grant::AllEdits) {
        grants.retain(|grant| *grant != Grant::AllEdits);
        accept_edits(session).await;
    }
    let policy = Arc::clone(&session.surroundings().policy);
    let saved = blocking(move || grants.iter().try_for_each(|grant| policy.remember(grant))).await;
    if let Err(error) = saved {
        let text = format!("Allowed this once only; the grant was not saved: {error}");
        session.emit(Event::warning(text)).await;
    }
}

/// Switches the mode, so that the user sees the choice and can take it back.
async fn accept_edits(mut session: &Session) {
    while let Some(parent) = &session.parent {
        session = &parent.session;
    }
    // The user may have chosen another mode while the question was open.
    if session.mode() != Mode::Default {
        return;
    }
    let change = SessionOverrides { mode: Some(Mode::AcceptEdits), ..SessionOverrides::default() };
    if let Err(error) = session.choices.choose(change).await {
        let text = format!("Edits are allowed only until the session is closed: {error}");
        session.emit(Event::warning(text)).await;
    }
    session.emit(Event::SettingsChanged).await;
}
