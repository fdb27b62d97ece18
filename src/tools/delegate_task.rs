//! `delegate_task`: work for subagents.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Offer, Parsed};
use super::{Action, Context, Output, Run, Schedule, Task};
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind, Outcome};
use crate::policy::Permit;

/// Room under the cap for the heading of each report.
const HEADING_BYTES: usize = 20;
const MAX_TASKS: usize = 12;

#[derive(Deserialize)]
pub struct DelegateTask {
    goal: Option<String>,
    context: Option<String>,
    #[serde(default)]
    tasks: Vec<Goal>,
}

#[derive(Deserialize)]
struct Goal {
    goal: String,
    context: Option<String>,
}

struct Delegation {
    tasks: Vec<Task>,
}

impl BuiltIn for DelegateTask {
    const NAME: &str = "delegate_task";
    const DESCRIPTION: &str = "Give a goal, or several independent tasks, to subagents and wait for their reports. They see none of this conversation, so put all they need in context.";

    fn parameters(_: &Offer) -> Value {
        let task = json!({ "goal": { "type": "string" }, "context": { "type": "string" } });
        let mut properties = task.clone();
        properties["tasks"] = json!({ "type": "array", "items": { "type": "object", "properties": task, "required": ["goal"] } });
        json!({ "type": "object", "properties": properties })
    }

    fn into_action(mut self, _: &Context) -> Parsed {
        let mut shared = self.context;
        match self.goal.filter(|goal| !goal.trim().is_empty()) {
            Some(goal) if self.tasks.is_empty() => self.tasks.push(Goal { goal, context: None }),
            Some(goal) => {
                shared =
                    Some(format!("This is one part of: {goal}\n{}", shared.unwrap_or_default()))
            }
            None => {}
        }
        let has_blank = self.tasks.iter().any(|task| task.goal.trim().is_empty());
        if !(1..=MAX_TASKS).contains(&self.tasks.len()) || has_blank {
            return Err(format!("give a goal, or up to {MAX_TASKS} tasks that each have one"));
        }
        let task = |Goal { goal, context }| {
            let brief = [Some(goal.clone()), context, shared.clone()].into_iter().flatten();
            Task { goal, brief: Vec::from_iter(brief).join("\n\n") }
        };
        Ok(Box::new(Delegation { tasks: self.tasks.into_iter().map(task).collect() }))
    }
}

#[async_trait]
impl Action for Delegation {
    fn call(&self) -> Call {
        let title = match self.tasks.as_slice() {
            [task] => format!("Delegate: {}", text::one_line(&task.goal, 80)),
            tasks => format!("Delegate {} tasks", tasks.len()),
        };
        let goals = (1..)
            .zip(&self.tasks)
            .map(|(number, task)| format!("{number}. {}\n", text::one_line(&task.goal, 500)));
        Call::new(CallKind::Think, title).with(CallDetail::Markdown { text: goals.collect() })
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Waiting
    }

    fn stops_itself(&self) -> bool {
        true
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let Some(subagents) = &cx.subagents else {
            return Err("Subagents need a model, so this works only in a conversation.".into());
        };
        let reports = subagents.run(run.call_id, &self.tasks, &cx.cancel).await;
        let outcome = if reports.iter().any(|report| report.is_finished) {
            Outcome::Done
        } else if cx.cancel.is_cancelled() {
            Outcome::Interrupted
        } else {
            Outcome::Failed
        };
        // Each report keeps its share, so that a long one cannot push out the others.
        let share = cx.limit.with_cap((cx.limit.cap / reports.len()).saturating_sub(HEADING_BYTES));
        let sections = (1..).zip(&reports).map(|(number, report)| match reports.len() {
            1 => share.bound(&report.text),
            _ => format!("## Task {number}\n{}", share.bound(&report.text)),
        });
        Ok(Output::new(outcome, Vec::from_iter(sections).join("\n\n")))
    }
}
