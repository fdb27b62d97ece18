use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::BuiltIn;
use super::relay::{Card, Relay};
use super::{Action, Context, Output, Run, Subagents};
use crate::base::text;
use crate::host::StopReason;
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::Effect;

const AT_ONCE: usize = 3;
const MAX_TASKS: usize = 12;

#[derive(Deserialize)]
pub struct DelegateTask {
    goal: Option<String>,
    context: Option<String>,
    #[serde(default)]
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    goal: String,
    context: Option<String>,
}

struct Delegation {
    tasks: Vec<Task>,
    /// What every task is told.
    context: Option<String>,
}

impl BuiltIn for DelegateTask {
    const NAME: &str = "delegate_task";
    const DESCRIPTION: &str = "Give a goal, or several independent tasks, to subagents and wait for their reports. They see none of this conversation, so put all they need in context.";

    fn parameters() -> Value {
        let task = json!({ "goal": { "type": "string" }, "context": { "type": "string" } });
        let mut properties = task.clone();
        properties["tasks"] = json!({ "type": "array", "items": { "type": "object", "properties": task, "required": ["goal"] } });
        json!({ "type": "object", "properties": properties })
    }

    fn into_action(mut self, _: &Context) -> Result<Box<dyn Action>, String> {
        let mut context = self.context;
        match self.goal.filter(|goal| !goal.trim().is_empty()) {
            Some(goal) if self.tasks.is_empty() => self.tasks.push(Task { goal, context: None }),
            Some(goal) => {
                context =
                    Some(format!("This is one part of: {goal}\n{}", context.unwrap_or_default()))
            }
            None => {}
        }
        if !(1..=MAX_TASKS).contains(&self.tasks.len())
            || self.tasks.iter().any(|task| task.goal.trim().is_empty())
        {
            return Err(format!("give a goal, or up to {MAX_TASKS} tasks that each have one"));
        }
        Ok(Box::new(Delegation { tasks: self.tasks, context }))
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

    fn effect(&self) -> Effect {
        Effect::Delegate
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let subagents = cx
            .subagents
            .as_deref()
            .ok_or("Subagents need a model, so this works only in a conversation.")?;
        let card = Arc::new(Card::new(Arc::clone(&cx.bench.host), run.call_id));
        let this = &*self;
        let work: Vec<_> = (1..)
            .zip(&this.tasks)
            .map(|(number, task)| {
                let relay = Arc::new(Relay::new(&card, number));
                async move { (number, this.report(task, subagents, relay, cx).await) }.boxed()
            })
            .collect();
        let mut reports: Vec<_> = stream::iter(work).buffer_unordered(AT_ONCE).collect().await;
        reports.sort_by_key(|(number, _)| *number);
        let failed = reports.iter().all(|(_, report)| report.is_err());
        // Each report keeps its share, so that a long one cannot push out the others.
        let share = Context {
            result_cap: (cx.result_cap / reports.len()).saturating_sub(20),
            ..cx.clone()
        };
        let sections = reports.into_iter().map(|(number, report)| {
            let report = share.bound(&report.unwrap_or_else(|failure| failure));
            match self.tasks.len() {
                1 => report,
                _ => format!("## Task {number}\n{report}"),
            }
        });
        Ok(Output { failed, ..Output::text(sections.collect::<Vec<_>>().join("\n\n")) })
    }
}

impl Delegation {
    /// What the parent is told of one task. An `Err` did not finish.
    async fn report(
        &self,
        task: &Task,
        subagents: &dyn Subagents,
        relay: Arc<Relay>,
        cx: &Context,
    ) -> Result<String, String> {
        if cx.cancel.is_cancelled() {
            return Err("[Not started: the user cancelled the turn.]".into());
        }
        let brief = [Some(&task.goal), task.context.as_ref(), self.context.as_ref()];
        let brief: Vec<_> = brief.into_iter().flatten().map(String::as_str).collect();
        relay.show(&text::one_line(&task.goal, 80)).await;
        let ended = subagents.run(&brief.join("\n\n"), relay.clone(), &cx.cancel).await;
        let why = match ended {
            Ok(StopReason::EndTurn) => {
                relay.show("Done").await;
                return Ok(relay.last_reply());
            }
            Ok(StopReason::MaxTurnRequests | StopReason::MaxTokens) => "it reached a limit".into(),
            Ok(StopReason::Refusal) => "the model refused".into(),
            Ok(StopReason::Cancelled) => "the user cancelled the turn".into(),
            Err(cause) => cause,
        };
        relay.show(&format!("Stopped: {why}")).await;
        Err(format!("[Unfinished, and it may have had effects: {why}]\n{}", relay.last_reply()))
    }
}
