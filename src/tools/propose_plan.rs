//! `propose_plan`: the way out of plan mode.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run};
use crate::config::Mode;
use crate::host::{ApprovalOption, Decision};
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::Effect;

/// This tool is offered in every mode, since a change in the tools would void the provider's cache.
#[derive(Deserialize)]
pub struct ProposePlan {
    plan: String,
}

impl BuiltIn for ProposePlan {
    const NAME: &str = "propose_plan";
    const DESCRIPTION: &str =
        "In plan mode only: put your Markdown plan to the user. Approval ends the mode.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({ "type": "object", "properties": { "plan": { "type": "string" } }, "required": ["plan"] })
    }

    fn into_action(self, _: &Context) -> Parsed {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Action for ProposePlan {
    fn call(&self) -> Call {
        Call::new(CallKind::SwitchMode, "Go ahead with this plan?")
            .with(CallDetail::Markdown { text: self.plan.clone() })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::LeavePlanMode]
    }

    fn own_question(&self) -> Option<Vec<ApprovalOption>> {
        Some(vec![
            ApprovalOption::new(Decision::Once, "Yes, and ask before edits"),
            ApprovalOption::new(Decision::Always, "Yes, and accept edits"),
            ApprovalOption::new(Decision::Refuse, "No, keep planning"),
        ])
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
