//! The habits of avante, a plug-in for Neovim. It gives no name, so it is known by its prompts: each
//! holds the user's last five messages in tags, the newest first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use agent_client_protocol_schema::v1 as acp;
use parking_lot::Mutex;

use super::channel::Channel;
use crate::host::{Approval, Decision, Event};
use crate::message::Block;

const CLOSING_NOTE: &str = "<system_context>Continuing from previous session";
/// An approval that comes sooner than this may not be a person's.
const READING_TIME: Duration = Duration::from_secs(2);
const APPROVES_BY_ITSELF: &str = "avante approved this by itself, so it was not run. Set \
    behaviour.auto_approve_tool_permissions = false in avante to be asked, or pick a mode that asks less.";
const OUT_OF_ORDER: &str = "avante has mixed up your messages, as it does after a restart, so the model gets the last \
    five as text and no slash command is run. :AvanteChatNew starts afresh.";

#[derive(Default)]
pub struct Avante {
    /// The messages in its last prompt. `None` for any other client.
    last_messages: Mutex<Option<Vec<String>>>,
    shows_approvals: AtomicBool,
}

impl Avante {
    pub fn is_client(&self) -> bool {
        self.last_messages.lock().is_some()
    }

    /// The user's new message with its attachments, if `blocks` are avante's and the new message is
    /// beyond doubt. Otherwise they stay as they are, so that no old command is ever run again.
    pub async fn unwrap_prompt(&self, mut blocks: Vec<Block>, channel: &Channel) -> Vec<Block> {
        let messages: Vec<_> = blocks.iter().filter_map(message).map(String::from).collect();
        let has_note =
            matches!(blocks.last(), Some(Block::Text { text }) if text.starts_with(CLOSING_NOTE));
        if !has_note {
            return blocks;
        }
        let Some((newest, earlier)) = messages.split_first() else {
            return blocks;
        };
        let known = self.last_messages.lock().replace(messages.clone()).unwrap_or_default();
        if !known.starts_with(earlier) {
            // Of a session that has just been loaded, nothing is known to compare with.
            if !known.is_empty() {
                channel.show(Event::warning(OUT_OF_ORDER)).await;
            }
            return blocks;
        }
        blocks.pop();
        blocks.retain(|block| message(block).is_none());
        if is_slash_command(newest) {
            // The current file is always attached, and would be taken for the command's argument.
            blocks.clear();
        }
        blocks.insert(0, Block::Text { text: newest.clone() });
        blocks
    }

    /// By default avante grants every request unseen, which would turn each mode into full access.
    pub async fn approve(&self, channel: &Channel, approval: &Approval<'_>) -> Decision {
        // After one "always", avante would give that answer to every later request of the turn.
        let mut options = approval.options.to_vec();
        options.retain(|option| option.decision != Decision::Always);
        let asked = Instant::now();
        let decision = channel.approve(&Approval { options: &options, ..*approval }).await;
        let is_suspect = decision == Decision::Once && asked.elapsed() < READING_TIME;
        if is_suspect && !self.has_person(channel, &approval.call.id).await {
            channel.show(Event::warning(APPROVES_BY_ITSELF)).await;
            return Decision::Unanswered;
        }
        decision
    }

    /// Asks a question that has no option to allow. A person presses its one button, whereas
    /// avante's own answer then names no option at all.
    async fn has_person(&self, channel: &Channel, call_id: &str) -> bool {
        if self.shows_approvals.load(Ordering::Relaxed) {
            return true;
        }
        let fields = acp::ToolCallUpdateFields::new().status(acp::ToolCallStatus::Pending);
        let call = acp::ToolCallUpdate::new(call_id.to_owned(), fields);
        let kind = acp::PermissionOptionKind::RejectOnce;
        let button =
            acp::PermissionOption::new("confirm", "Confirm that you allowed it (asked once)", kind);
        let is_pressed = channel.pick(call, vec![button]).await == Ok(Some(0));
        self.shows_approvals.store(is_pressed, Ordering::Relaxed);
        is_pressed
    }
}

fn message(block: &Block) -> Option<&str> {
    let Block::Text { text } = block else {
        return None;
    };
    text.strip_prefix("<previous_user_message>")?.strip_suffix("</previous_user_message>")
}

/// A path also starts with a slash, but has another.
fn is_slash_command(message: &str) -> bool {
    let first_word = message.split_whitespace().next().unwrap_or_default();
    first_word.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}
