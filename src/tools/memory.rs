//! `memory`: facts that outlast the session.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run};
use crate::base::secrets::MASK;
use crate::base::{blocking, text};
use crate::knowledge::memory::{self, Notes, Target};
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::{Effect, Permit};

const TITLE_CHARS: usize = 60;

#[derive(Clone, Deserialize)]
pub struct Memory {
    action: Verb,
    #[serde(default)]
    target: Target,
    #[serde(default)]
    content: String,
    #[serde(default)]
    old_text: String,
    /// The entry that was replaced or removed, once one has been.
    #[serde(skip)]
    former: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Add,
    Replace,
    Remove,
}

impl BuiltIn for Memory {
    const NAME: &str = "memory";
    const DESCRIPTION: &str = "Keep a short fact for all future sessions: the user's preferences and corrections (target user), or lessons on their tools and projects (memory). No task progress or secrets.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": {
                "action": { "type": "string", "enum": ["add", "replace", "remove"] },
                "target": { "type": "string", "enum": ["memory", "user"] },
                "content": { "type": "string", "description": "The whole entry" },
                "old_text": { "type": "string", "description": "Part of the entry to change" },
            },
            "required": ["action", "target"],
        })
    }

    fn into_action(mut self, cx: &Context) -> Parsed {
        if self.action == Verb::Remove {
            self.content.clear();
        } else if self.content.trim().is_empty() {
            return Err("content is needed".into());
        }
        if self.action != Verb::Add && self.old_text.trim().is_empty() {
            return Err("old_text is needed".into());
        }
        cx.secrets.scrub_in_place(&mut self.content);
        cx.secrets.scrub_in_place(&mut self.old_text);
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Action for Memory {
    fn call(&self) -> Call {
        let (verb, subject) = match self.action {
            Verb::Add => ("Remember", &self.content),
            Verb::Replace => ("Remember instead", &self.content),
            Verb::Remove => ("Forget", &self.old_text),
        };
        let title = format!("{verb}: {}", text::one_line(subject, TITLE_CHARS));
        // Editors wrap a code span, where they would cut off a code block.
        let mut lines = Vec::new();
        let former = self.former.as_deref().unwrap_or_default();
        for (label, entry) in [("Old", former), ("New", self.content.as_str())] {
            if !entry.is_empty() {
                lines.push(format!("{label}: {}", text::code(entry)));
            }
        }
        let call = Call::new(CallKind::Think, title);
        if lines.is_empty() {
            return call;
        }
        call.with(CallDetail::Markdown { text: lines.join("\n\n") })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Remember]
    }

    async fn preview(&mut self, _: &Context, _: &Permit) -> Result<(), String> {
        if self.content.contains(MASK) {
            return Err("Not saved: the entry holds a secret. Say where it is kept instead.".into());
        }
        match self.content.chars().find(|c| is_invisible(*c)) {
            Some(c) => Err(format!(
                "Not saved: the entry holds the invisible character U+{:04X}. Send it without that.",
                u32::from(c)
            )),
            None => Ok(()),
        }
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let home = cx.env.home.clone();
        let mut request = self.clone();
        let (report, former) = blocking(move || {
            let report = memory::update(&home, request.target, |notes| {
                request.apply(notes).map_err(|cause| refusal(&cause, notes))
            });
            (report, request.former)
        })
        .await;
        let report = report?;
        self.former = former;
        Ok(Output::text(report))
    }
}

impl Memory {
    fn apply(&mut self, notes: &mut Notes) -> Result<String, String> {
        let outcome = match self.action {
            Verb::Add if notes.add(&self.content)? => "Saved",
            Verb::Add => "Already saved",
            Verb::Replace => {
                self.former = Some(notes.replace(&self.old_text, Some(&self.content))?);
                "Replaced"
            }
            Verb::Remove => {
                self.former = Some(notes.replace(&self.old_text, None)?);
                "Removed"
            }
        };
        Ok(format!("{outcome}. {}.", notes.usage()))
    }
}

/// What every later session reads must be what the user was shown. Joiners and direction marks
/// are part of ordinary writing in many scripts, so they pass.
fn is_invisible(c: char) -> bool {
    let hides_or_reorders = matches!(
        c,
        '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}'
    );
    hides_or_reorders || c.is_control() && !c.is_ascii_whitespace()
}

/// Lists the entries, since this session or another may have changed them since the model saw them.
fn refusal(cause: &str, notes: &Notes) -> String {
    if notes.entries.is_empty() {
        return format!("Nothing was changed: {cause}. There are no entries.");
    }
    format!("Nothing was changed: {cause}. The entries are:\n{}", notes.text())
}
