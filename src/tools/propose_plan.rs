use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::BuiltIn;
use super::{Action, Context, Output, Run};
use crate::config::Mode;
use crate::host::Decision;
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::{Effect, Verdict};

/// On offer in every mode, since a change in the tools would void the provider's cache.
#[derive(Deserialize)]
pub struct ProposePlan {
    plan: String,
}

impl BuiltIn for ProposePlan {
    const NAME: &str = "propose_plan";
    const DESCRIPTION: &str = "In plan mode only: put your finished plan, in Markdown, to the user. Approval ends plan mode.";

    fn parameters() -> Value {
        json!({ "type": "object", "properties": { "plan": { "type": "string" } }, "required": ["plan"] })
    }

    fn into_action(self, _: &Context) -> Result<Box<dyn Action>, String> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Action for ProposePlan {
    fn call(&self) -> Call {
        Call::new(CallKind::SwitchMode, "Go ahead with this plan?")
            .with(CallDetail::Markdown { text: self.plan.clone() })
    }

    fn effect(&self) -> Effect {
        Effect::None
    }

    async fn preview(&mut self, cx: &Context, _: &Verdict) -> Result<(), String> {
        match cx.mode {
            Mode::Plan => Ok(()),
            _ => Err("This is not plan mode, so there is nothing to approve. Go on with the task."
                .into()),
        }
    }

    fn question(&self) -> Option<[&'static str; 3]> {
        Some(["Yes, and ask before edits", "Yes, and accept edits", "No, keep planning"])
    }

    async fn run(&mut self, _: &Context, run: Run<'_>) -> Result<Output, String> {
        let mode = match run.decision {
            Some(Decision::Always) => Mode::AcceptEdits,
            _ => Mode::Default,
        };
        Ok(Output {
            switch_to: Some(mode),
            ..Output::text("The user approved the plan. Carry it out.")
        })
    }
}
