//! The one path that every call takes: parse, policy, hooks, approval, checkpoint, run, bound.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use serde_json::Value;

use super::Agent;
use super::snapshots::Snapshots;
use super::step::Requested;
use crate::base::text;
use crate::config::file::HookEvent;
use crate::host::{Approval, Decision, Event};
use crate::message::{Call, CallKind, Part, ToolCall};
use crate::policy::{Effect, Grant, Ruling, Verdict};
use crate::provider::wire::BadArguments;
use crate::tools::{Action, Context, Output, Registry, Run, Toolset};

const NOT_STARTED: &str = "Not run: the user cancelled the turn before this call started.";
const INTERRUPTED: &str = "Interrupted: the user cancelled the turn while this call was running.";
const REFUSED: &str = "Not run: the user refused this call. Do not try to do the same another way.";
const UNANSWERED: &str =
    "Not run: this call needs approval, and was refused because nobody gave it.";

/// One call that the model asked for.
pub struct Invocation {
    /// Its id, name and arguments.
    bare: Call,
    action: Result<Box<dyn Action>, String>,
}

/// What the calls of one batch share.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub agent: &'a Agent,
    pub cx: &'a Context,
    pub snapshots: &'a Snapshots,
}

/// How a call looks that has no stored view, because it never finished.
pub fn describe(call: &ToolCall, cx: &Context) -> Call {
    let requested = Requested { call: call.clone(), fault: None };
    Invocation::parse(requested, &Registry::new(&cx.config, &Toolset::ALL, &[]), cx).call()
}

impl Invocation {
    pub fn parse(Requested { call, fault }: Requested, registry: &Registry, cx: &Context) -> Self {
        let input: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let action = match fault {
            _ if let Some(Ruling::Deny(refusal)) = cx.policy.refuse_tool(&call.name) => Err(refusal),
            None => registry.parse(&call.name, &input, cx),
            Some(BadArguments::Invalid(cause)) => Err(registry.invalid(&call.name, &format!("not a JSON object ({cause})"))),
            Some(BadArguments::CutOff) => Err(registry.invalid(
                &call.name,
                "they were cut off before the JSON ended, so nothing ran. Make a smaller call: write a long file in parts",
            )),
            Some(BadArguments::TooLarge) => Err("Not run: the arguments are larger than 8 MiB. Make a smaller call.".into()),
        };
        let title = Some(text::one_line(&call.name, 80)).filter(|name| !name.is_empty());
        let bare = Call::new(CallKind::Other, title.unwrap_or_else(|| "Unnamed tool".into()));
        Self { bare: Call { id: call.id, name: call.name, input, ..bare }, action }
    }

    fn call(&self) -> Call {
        let Call { id, name, input, .. } = self.bare.clone();
        self.action
            .as_ref()
            .map_or_else(|_| self.bare.clone(), |action| Call { id, name, input, ..action.call() })
    }

    pub fn effect(&self) -> Effect {
        self.action.as_ref().map_or(Effect::None, |action| action.effect())
    }

    /// Announces the call, and takes it as far as it may go.
    pub async fn perform(mut self, verdict: Verdict, site: Site<'_>) -> (Call, Output) {
        let (cx, mut has_run) = (site.cx, false);
        let previewed = self.preview(&verdict, cx).await;
        cx.bench.host.emit(Event::ToolAnnounced(self.call())).await;
        let attempt = async {
            // Why an edit cannot be made may quote the file, so the right to read it comes first.
            let may_tell_why = match self.effect() {
                Effect::Write(path) => !matches!(
                    cx.policy.judge(cx.mode, &Effect::Read(path)).ruling,
                    Ruling::Ask { .. }
                ),
                _ => true,
            };
            if may_tell_why {
                previewed.clone()?;
            }
            site.agent.before_tool(&self.bare, cx).await?;
            let decision = self.approval(verdict.clone(), site).await?;
            previewed?;
            has_run = true;
            self.run(&verdict, decision, site).await
        };
        let mut output = unless_panicked(attempt).await.unwrap_or_else(Output::failure);
        for part in &mut output.content {
            if let Part::Text { text } = part {
                *text = cx.bound(text);
            }
        }
        if has_run
            && cx
                .config
                .file
                .hooks_for(HookEvent::AfterTool, Some(&self.bare.name))
                .next()
                .is_some()
        {
            if !verdict.read_only {
                // What a formatter does to an edit is part of that edit, for `/undo`.
                site.snapshots.open(&cx.cancel).await;
            }
            site.agent.after_tool(&self.bare, &output, cx).await;
        }
        (self.call(), output)
    }

    async fn preview(&mut self, verdict: &Verdict, cx: &Context) -> Result<(), String> {
        match (&mut self.action, &verdict.ruling) {
            _ if cx.cancel.is_cancelled() => Err(NOT_STARTED.into()),
            (Err(reason), _) => Err(reason.clone()),
            (_, Ruling::Deny(reason)) => Err(reason.clone()),
            (Ok(action), _) => unless_panicked(action.preview(cx, verdict)).await,
        }
    }

    /// The user's consent, if any is needed. `Err` is the reason that the call will not run.
    async fn approval(
        &self,
        mut verdict: Verdict,
        site: Site<'_>,
    ) -> Result<Option<Decision>, String> {
        if let Some([once, always, refuse]) =
            self.action.as_ref().ok().and_then(|action| action.question())
        {
            let approval =
                Approval { call: &self.call(), reason: None, once, always: Some(always), refuse };
            return ask(&approval, site).await.map(Some);
        }
        let mut decision = None;
        loop {
            let (reason, grant) = match &verdict.ruling {
                Ruling::Allow => return Ok(decision),
                Ruling::Deny(reason) => return Err(reason.clone()),
                Ruling::Ask { reason, grant } => (reason.as_deref(), grant.as_ref()),
            };
            let always = grant.map(|grant| format!("Always allow {}", grant.label()));
            let approval = Approval {
                call: &self.call(),
                reason,
                once: "Allow",
                always: always.as_deref(),
                refuse: "Reject",
            };
            decision = Some(ask(&approval, site).await?);
            if let (Some(Decision::Always), Some(grant)) = (decision, grant) {
                remember(grant, site.cx).await;
            }
            // While the user thought, the mode or a symlink may have changed what this call means.
            let now = site.cx.policy.judge(site.agent.mode(), &self.effect());
            if now.ruling == verdict.ruling {
                return Ok(decision);
            }
            verdict = now;
        }
    }

    async fn run(
        &mut self,
        verdict: &Verdict,
        decision: Option<Decision>,
        site: Site<'_>,
    ) -> Result<Output, String> {
        let (cx, effect) = (site.cx, self.effect());
        match effect {
            Effect::Command { .. } | Effect::Tool { .. } if !verdict.read_only => {
                site.snapshots.open(&cx.cancel).await
            }
            // An edit keeps its own pre-image, which must come after the changes so far.
            Effect::Write(_) => site.snapshots.pause().await,
            Effect::Delegate => site.snapshots.close().await,
            _ => {}
        }
        if cx.cancel.is_cancelled() {
            return Err(NOT_STARTED.into());
        }
        cx.bench.host.emit(Event::ToolStarted { id: self.bare.id.clone() }).await;
        let action = self.action.as_mut().map_err(|reason| reason.clone())?;
        let running = action.run(cx, Run { call_id: &self.bare.id, decision });
        let mut output = match effect {
            Effect::Write(_) | Effect::Command { .. } | Effect::Delegate => running.await,
            _ => cx.cancel.run_until_cancelled(running).await.ok_or(INTERRUPTED)?,
        }?;
        site.snapshots.keep(std::mem::take(&mut output.changes));
        Ok(output)
    }
}

async fn ask(approval: &Approval<'_>, site: Site<'_>) -> Result<Decision, String> {
    // What the user changes while they think is theirs, not the agent's.
    site.snapshots.close().await;
    let decision = site.cx.cancel.run_until_cancelled(site.cx.bench.host.approve(approval)).await;
    match decision.filter(|_| !site.cx.cancel.is_cancelled()).ok_or(NOT_STARTED)? {
        Decision::Refuse => Err(REFUSED.into()),
        Decision::Unanswered => Err(UNANSWERED.into()),
        allowed => Ok(allowed),
    }
}

async fn remember(grant: &Grant, cx: &Context) {
    let (policy, grant) = (std::sync::Arc::clone(&cx.policy), grant.clone());
    if let Err(error) = crate::base::blocking(move || policy.remember(&grant)).await {
        cx.bench
            .host
            .emit(Event::warning(format!(
                "Allowed this once only; the grant was not saved: {error}"
            )))
            .await;
    }
}

async fn unless_panicked<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let caught = AssertUnwindSafe(work).catch_unwind().await;
    caught.unwrap_or_else(|_| {
        Err("The tool failed with an internal error; Talaria's log has the details.".into())
    })
}
