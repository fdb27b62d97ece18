//! `clarify`: a question to the user.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::text;
use crate::host::{Answer, Question};
use crate::message::{Call, CallDetail, CallKind, ResultDetail};
use crate::policy::Permit;

const MAX_CHOICES: usize = 10;
const DECLINED: &str =
    "The user chose not to answer. Use your judgement, or stop and say what you need.";
const UNAVAILABLE: &str =
    "The user cannot answer during a turn. Ask in plain text in your reply, and stop.";

#[derive(Deserialize)]
pub struct Clarify {
    question: String,
    #[serde(default)]
    choices: Vec<String>,
}

impl BuiltIn for Clarify {
    const NAME: &str = "clarify";
    const DESCRIPTION: &str =
        "Ask the user what you cannot settle yourself. Never ask for secrets.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": {
                "question": { "type": "string" },
                "choices": { "type": "array", "items": { "type": "string" } },
            },
            "required": ["question"],
        })
    }

    fn into_action(mut self, _: &Context) -> Parsed {
        let mut distinct = std::collections::HashSet::new();
        self.choices.retain(|choice| !choice.trim().is_empty() && distinct.insert(choice.clone()));
        if self.question.trim().is_empty() || self.choices.len() > MAX_CHOICES {
            return Err(format!("it needs a question, and at most {MAX_CHOICES} choices"));
        }
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Action for Clarify {
    fn call(&self) -> Call {
        let title = text::one_line(&self.question, 80);
        if title == self.question {
            return Call::new(CallKind::Other, title);
        }
        // The title had to be cut or folded, so the card also shows the question whole.
        Call::new(CallKind::Other, title).with(CallDetail::Markdown { text: self.question.clone() })
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Waiting
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let question =
            Question { call_id: run.call_id, text: &self.question, choices: &self.choices };
        let (report, text) = match cx.host.clarify(&question).await {
            Answer::Text(answer) => (format!("The user answered: {answer}"), Some(answer)),
            Answer::Declined => (DECLINED.into(), None),
            Answer::Unavailable => (UNAVAILABLE.into(), None),
        };
        Ok(Output { detail: Some(ResultDetail::Answer { text }), ..Output::text(report) })
    }
}
