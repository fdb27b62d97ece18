//! The first stage: a call is parsed when its turn comes, judged, previewed and announced.

use std::sync::Arc;
use std::time::Duration;

use super::request::{bare_card, translate_card, unread_card};
use super::{CallEnv, CallRequest, NotRun, unless_panicked};
use crate::base::blocking;
use crate::config::Mode;
use crate::host::Event;
use crate::message::{Call, Outcome};
use crate::policy::{Permit, Policy, Ruling};
use crate::provider::wire::BadArguments;
use crate::tools::{Action, Context, Registry, Schedule};

/// A cancelled call is still parsed, for its card's sake, if that takes no longer than this.
const PARSING_AFTER_CANCEL: Duration = Duration::from_millis(250);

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
    let unread = unread_card(&request.call);
    let policy = Arc::clone(&env.session.surroundings().policy);
    let mode = env.session.mode();
    let tools = Arc::clone(env.tools);
    let cx = env.cx.clone();
    let judging = blocking(move || Ok(parse_and_judge(request, &policy, mode, &tools, &cx)));
    let given_up = async {
        env.cx.cancel.cancelled().await;
        tokio::time::sleep(PARSING_AFTER_CANCEL).await;
    };
    Judged(tokio::select! {
        judged = unless_panicked(judging) => match judged {
            Ok(judged) => judged,
            Err(reason) => Err(NotRun::new(unread, Outcome::Failed, reason)),
        },
        () = given_up => Err(NotRun::cancelled(unread)),
    })
}

fn parse_and_judge(
    request: CallRequest,
    policy: &Arc<Policy>,
    mode: Mode,
    tools: &Registry,
    cx: &Context,
) -> Result<ParsedCall, Box<NotRun>> {
    let mut bare = bare_card(&request.call);
    let translated = translate_card(&mut bare, tools, cx);
    if let Some(Ruling::Deny(reason)) = policy.refuse_tool(&bare.name) {
        return Err(NotRun::new(bare, Outcome::Refused, reason));
    }
    let parsed = match request.fault {
        Some(fault) => Err(explain(fault, &bare.name, tools)),
        None if let Some(objection) = request.objection => Err(objection),
        None => translated.and_then(|notes| Ok((tools.parse(&bare.name, &bare.input, cx)?, notes))),
    };
    match parsed {
        Err(reason) => Err(NotRun::new(bare, Outcome::Failed, reason)),
        Ok((action, _)) if cx.cancel.is_cancelled() => {
            Err(NotRun::cancelled(card(&bare, &*action)))
        }
        Ok((action, notes)) => {
            let permit = Permit::judge(policy, mode, action.effects());
            Ok(ParsedCall { bare, action, permit, notes })
        }
    }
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

fn card(bare: &Call, action: &dyn Action) -> Call {
    let Call { id, name, input, .. } = bare.clone();
    Call { id, name, input, ..action.call() }
}

impl ParsedCall {
    /// How the call looks now.
    pub fn card(&self) -> Call {
        card(&self.bare, &*self.action)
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
