//! `todo`: the plan that the user sees.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run};
use crate::base::text;
use crate::message::{Call, CallKind, Todo, TodoStatus};

const MAX_ITEMS: usize = 100;
const MAX_CHARS: usize = 500;

#[derive(Deserialize)]
pub struct TodoList {
    todos: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    /// Models write these as numbers, as strings or not at all.
    #[serde(default)]
    id: Value,
    content: String,
    #[serde(default)]
    status: TodoStatus,
}

struct SetPlan(Vec<Todo>);

impl BuiltIn for TodoList {
    const NAME: &str = "todo";
    const DESCRIPTION: &str =
        "Show your steps for a longer task. Send the whole list each time; keep it current.";

    fn parameters(_: &ToolSetup) -> Value {
        let item = json!({
            "type": "object",
            "properties": {
                "id": { "type": "string" },
                "content": { "type": "string" },
                "status": { "type": "string", "enum": ["pending", "in_progress", "completed", "cancelled"] },
            },
            "required": ["content", "status"],
        });
        json!({ "type": "object", "properties": { "todos": { "type": "array", "items": item } }, "required": ["todos"] })
    }

    fn into_action(self, _: &Context) -> Parsed {
        if self.todos.len() > MAX_ITEMS {
            return Err(format!("the list may have at most {MAX_ITEMS} items"));
        }
        let todos = (1..).zip(self.todos).map(|(number, item): (u32, _)| Todo {
            id: item.id.as_str().map_or_else(|| number.to_string(), String::from),
            content: text::one_line(&item.content, MAX_CHARS),
            status: item.status,
        });
        Ok(Box::new(SetPlan(todos.collect())))
    }
}

#[async_trait]
impl Action for SetPlan {
    fn call(&self) -> Call {
        Call::new(CallKind::Think, "Update the plan")
    }

    async fn run(&mut self, _: &Context, _: Run<'_>) -> Result<Output, String> {
        let done = self.0.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        let report = format!("Plan updated: {done} of {} done.", self.0.len());
        Ok(Output { plan: Some(self.0.clone()), ..Output::text(report) })
    }
}
