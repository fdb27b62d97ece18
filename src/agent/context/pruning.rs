//! Drops the bulk of old tool output and arguments, which needs no model's help.

use serde_json::Value;

use super::meter::part_tokens;
use crate::base::text;
use crate::message::{Message, Part, text_of};

/// How much of an old result or argument outlives pruning.
const STUB_BYTES: usize = 100;
/// Anything shorter than these is left whole, since its stub would save little.
const LONG_RESULT_TOKENS: u64 = 200;
const LONG_ARGUMENTS_BYTES: usize = 600;
const LONG_STRING_BYTES: usize = 300;

/// Cuts long results and arguments down to stubs. Doing it twice changes nothing more.
pub fn prune(message: &mut Message) {
    match message {
        Message::Tool(result) if part_tokens(&result.content) > LONG_RESULT_TOKENS => {
            let start = text::head(&text_of(&result.content), STUB_BYTES).to_owned();
            result.content = vec![Part::text(format!(
                "{start}\n[The rest of this old output was dropped to save room.]"
            ))];
        }
        Message::Assistant(reply) => {
            for call in reply
                .tool_calls
                .iter_mut()
                .filter(|call| call.arguments.len() > LONG_ARGUMENTS_BYTES)
            {
                if let Ok(mut arguments) = serde_json::from_str(&call.arguments) {
                    shorten_strings(&mut arguments);
                    call.arguments = arguments.to_string();
                }
            }
        }
        Message::Tool(_) | Message::User(_) => {}
    }
}

fn shorten_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > LONG_STRING_BYTES => {
            *text =
                format!("{}[… dropped from history to save room]", text::head(text, STUB_BYTES));
        }
        Value::Array(items) => items.iter_mut().for_each(shorten_strings),
        Value::Object(fields) => fields.values_mut().for_each(shorten_strings),
        _ => {}
    }
}
