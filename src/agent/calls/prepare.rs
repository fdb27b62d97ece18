//! The first stage: a call is parsed when its turn comes, judged, previewed and announced.

use std::sync::Arc;

use super::request::{bare_card, translate_card};
use super::{CallEnv, CallRequest, NotRun, unless_panicked};
use crate::base::blocking;
use crate::host::Event;
use crate::message::{Call, Outcome};
use crate::policy::{Permit, Ruling};
use crate::provider::wire::BadArguments;
use crate::tools::{Action, Context, Registry, Schedule};

/// A call whose tool has understood it.
pub struct ParsedCall {
    bare: Call,
    pub action: Box<dyn Action>,
    pub permit: Permit,
    /// What the model should know of how its call was understood.
    pub notes: Vec<String>,
}

/// A call that is parsed and judged. Nobody has heard of it yet, so it may be dropped and judged again.
pub struct Judged(Result<ParsedCall, Box<NotRun>>);

/// A call that could run, and has been announced.
pub struct Prepared {
    pub call: ParsedCall,
    /// Why it cannot be done. That may quote a file, so the model hears it only after an approval.
    pub withheld_failure: Option<String>,
}

/// Translating, parsing and judging may read the disk at length, so they run on a pool thread.
pub async fn judge(request: CallRequest, env: &CallEnv<'_>) -> Judged {
    let mut bare = bare_card(&request.call);
    let policy = Arc::clone(&env.session.surroundings().policy);
    let mode = env.session.mode();
    let tools = Arc::clone(env.tools);
    let cx = env.cx.clone();
    let as_sent = bare.clone();
    let judging = blocking(move || {
        let translated = translate_card(&mut bare, &tools, &cx);
        if let Some(Ruling::Deny(reason)) = policy.refuse_tool(&bare.name) {
            return Ok(Err(NotRun::new(bare, Outcome::Refused, reason)));
        }
        let parsed = match request.fault {
            Some(fault) => Err(explain(fault, &bare.name, &tools)),
            None if let Some(objection) = request.objection => Err(objection),
            None => {
                translated.and_then(|notes| Ok((tools.parse(&bare.name, &bare.input, &cx)?, notes)))
            }
        };
        Ok(match parsed {
            Ok((action, notes)) => {
                let permit = Permit::judge(&policy, mode, action.effects());
                Ok(ParsedCall { bare, action, permit, notes })
            }
            Err(reason) => Err(NotRun::new(bare, Outcome::Failed, reason)),
        })
    });
    let judged = unless_panicked(judging).await;
    Judged(judged.unwrap_or_else(|reason| Err(NotRun::new(as_sent, Outcome::Failed, reason))))
}

pub async fn prepare(Judged(judged): Judged, env: &CallEnv<'_>) -> Result<Prepared, Box<NotRun>> {
    let prepared = match judged {
        Ok(call) => preview(call, &env.cx).await,
        Err(not_run) if env.cx.cancel.is_cancelled() => Err(NotRun::cancelled(not_run.call)),
        Err(not_run) => Err(not_run),
    };
    let card = match &prepared {
        Ok(prepared) => prepared.call.card(),
        Err(not_run) => not_run.call.clone(),
    };
    env.session.emit(Event::ToolAnnounced(card)).await;
    prepared
}

fn explain(fault: BadArguments, tool: &str, tools: &Registry) -> String {
    match fault {
        BadArguments::Invalid(cause) => tools.invalid(tool, &format!("not a JSON object ({cause})")),
        BadArguments::CutOff => tools.invalid(
            tool,
            "they were cut off before the JSON ended, so nothing ran. Make a smaller call: write a long file in parts",
        ),
        BadArguments::TooLarge => {
            "Not run: the arguments are larger than 8 MiB. Make a smaller call.".into()
        }
    }
}

async fn preview(mut call: ParsedCall, cx: &Context) -> Result<Prepared, Box<NotRun>> {
    if cx.cancel.is_cancelled() {
        return Err(NotRun::cancelled(call.card()));
    }
    if let Some(reason) = call.permit.refusal() {
        return Err(NotRun::new(call.card(), Outcome::Refused, reason));
    }
    let previewing = unless_panicked(call.action.preview(cx, &call.permit));
    match cx.cancel.run_until_cancelled(previewing).await {
        None => Err(NotRun::cancelled(call.card())),
        Some(Err(reason)) if call.permit.may_quote_files() => {
            Err(NotRun::new(call.card(), Outcome::Failed, reason))
        }
        Some(previewed) => Ok(Prepared { call, withheld_failure: previewed.err() }),
    }
}

impl ParsedCall {
    /// How the call looks now.
    pub fn card(&self) -> Call {
        let Call { id, name, input, .. } = self.bare.clone();
        Call { id, name, input, ..self.action.call() }
    }

    pub fn bare(&self) -> &Call {
        &self.bare
    }

    pub fn schedule(&self) -> Schedule {
        self.action.schedule(&self.permit)
    }
}

impl Judged {
    pub fn runs_beside_others(&self) -> bool {
        self.0.as_ref().is_ok_and(|call| call.schedule() == Schedule::Beside)
    }
}
