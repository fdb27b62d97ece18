//! `delegate_task`: work for subagents.

use std::cell::LazyCell;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Schedule, Task};
use crate::base::text;
use crate::knowledge::subagents::Definitions;
use crate::message::{Call, CallDetail, CallKind, Outcome};
use crate::policy::Permit;

/// Room under the cap for the heading of each report.
const HEADING_BYTES: usize = 20;
const MAX_TASKS: usize = 12;
/// Other agents' names for a subagent with no definition.
const GENERAL_NAMES: [&str; 4] = ["", "general-purpose", "general", "default"];

#[derive(Deserialize)]
pub struct DelegateTask {
    goal: Option<String>,
    context: Option<String>,
    agent: Option<String>,
    #[serde(default)]
    tasks: Vec<Goal>,
}

#[derive(Deserialize)]
struct Goal {
    goal: String,
    context: Option<String>,
    agent: Option<String>,
}

struct Delegation {
    tasks: Vec<Task>,
    /// What the model is told if it named an agent that does not exist.
    objection: Option<String>,
}

impl BuiltIn for DelegateTask {
    const NAME: &str = "delegate_task";
    const DESCRIPTION: &str = "Give a goal, or independent tasks, to subagents and wait for their reports. They see only that and context.";

    fn parameters(_: &ToolSetup) -> Value {
        let task = json!({ "goal": { "type": "string" }, "context": { "type": "string" }, "agent": { "type": "string" } });
        let mut properties = task.clone();
        properties["tasks"] = json!({ "type": "array", "items": { "type": "object", "properties": task, "required": ["goal"] } });
        json!({ "type": "object", "properties": properties })
    }

    fn into_action(mut self, cx: &Context) -> Parsed {
        let mut shared_context = self.context;
        match self.goal.filter(|goal| !goal.trim().is_empty()) {
            Some(goal) if self.tasks.is_empty() => {
                self.tasks.push(Goal { goal, context: None, agent: None })
            }
            Some(goal) => {
                shared_context = Some(format!(
                    "This is one part of: {goal}\n{}",
                    shared_context.unwrap_or_default()
                ))
            }
            None => {}
        }
        let has_blank = self.tasks.iter().any(|task| task.goal.trim().is_empty());
        if !(1..=MAX_TASKS).contains(&self.tasks.len()) || has_blank {
            return Err(format!("give a goal, or up to {MAX_TASKS} tasks that each have one"));
        }
        let definitions = LazyCell::new(|| cx.knowledge.subagents());
        let mut delegation = Delegation { tasks: Vec::new(), objection: None };
        for Goal { goal, context, agent } in self.tasks {
            let name = agent.or(self.agent.clone());
            let agent = name.as_ref().and_then(|name| definitions.find(name)).cloned();
            if let Some(name) = name
                && agent.is_none()
                && !GENERAL_NAMES.contains(&name.trim())
            {
                delegation.objection = Some(no_such_agent(&name, &definitions, cx));
            }
            let brief = [Some(goal.clone()), context, shared_context.clone()].into_iter().flatten();
            delegation.tasks.push(Task { goal, brief: Vec::from_iter(brief).join("\n\n"), agent });
        }
        Ok(Box::new(delegation))
    }
}

fn no_such_agent(name: &str, definitions: &Definitions, cx: &Context) -> String {
    let name = text::one_line(name, 80);
    let mut answer =
        format!("There is no agent `{name}`, so nothing ran. Leave `agent` out for a general one.");
    if let Some(index) = definitions.index(cx.limit.cap / 2) {
        answer += &format!(" The agents are:\n{index}");
    }
    answer
}

/// A task's goal, and the name of its agent.
fn heading(task: &Task, max_chars: usize) -> String {
    let goal = text::one_line(&task.goal, max_chars);
    match &task.agent {
        Some(agent) => format!("{goal} ({})", agent.name),
        None => goal,
    }
}

#[async_trait]
impl Action for Delegation {
    fn call(&self) -> Call {
        let title = match self.tasks.as_slice() {
            [task] => format!("Delegate: {}", heading(task, 80)),
            tasks => format!("Delegate {} tasks", tasks.len()),
        };
        let goals = (1..)
            .zip(&self.tasks)
            .map(|(number, task)| format!("{number}. {}\n", heading(task, 500)));
        Call::new(CallKind::Think, title).with(CallDetail::Markdown { text: goals.collect() })
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Waiting
    }

    fn stops_itself(&self) -> bool {
        true
    }

    async fn preview(&mut self, _: &Context, _: &Permit) -> Result<(), String> {
        match self.objection.take() {
            Some(objection) => Err(objection),
            None => Ok(()),
        }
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
