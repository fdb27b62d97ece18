//! Tool calls as the client's cards.

use std::collections::HashMap;
use std::path::Path;

use agent_client_protocol_schema::v1::{
    self as acp, SessionUpdate as Update, ToolCallContent as Content,
    ToolCallUpdateFields as Fields,
};
use serde_json::json;

use super::capabilities::{Capabilities, meta};
use crate::base::{any_path, text};
use crate::host::{Approval, Question};
use crate::message::{Call, CallDetail, CallKind, CallResult, Exit, FileDiff};

/// The most output that a card shows as text. Some clients crawl with more.
const MAX_SHOWN_BYTES: usize = 16 << 10;
const MAX_LIVE_BYTES: usize = 4 << 10;

pub struct ToolCards {
    client: Capabilities,
    open: HashMap<String, OpenCard>,
}

#[derive(Default)]
struct OpenCard {
    name: String,
    /// What it showed when it was announced.
    heading: Fields,
    is_terminal: bool,
    /// It shows a question, or a subagent's call that needs approval.
    is_lent: bool,
    /// The end of its output so far.
    live: Option<String>,
    /// Links to the sessions of the subagents that it started.
    subagents: Vec<Content>,
}

impl ToolCards {
    pub fn new(client: Capabilities) -> Self {
        Self { client, open: HashMap::new() }
    }

    pub fn announced(&mut self, call: Call) -> Update {
        let card = OpenCard {
            name: call.name.clone(),
            heading: heading(&call),
            is_terminal: self.terminal_card(&call).is_some(),
            ..OpenCard::default()
        };
        self.open.insert(call.id.clone(), card);
        let terminal = self.terminal_card(&call).map(|cwd| {
            meta("terminal_info", json!({ "terminal_id": call.id, "cwd": cwd.to_string_lossy() }))
        });
        let card = acp::ToolCall::new(call.id.clone(), title(&call))
            .kind(kind(call.kind))
            .content(self.detail(&call))
            .locations(locations(&call))
            .meta(terminal);
        Update::ToolCall(
            card.name(Some(call.name).filter(|name| !name.is_empty())).raw_input(call.input),
        )
    }

    /// The whole card again, for clients that show a request apart from its call.
    pub fn asked(&mut self, approval: &Approval<'_>) -> acp::ToolCallUpdate {
        let call = approval.call;
        let mut content = self.detail(call);
        let fields = heading(call);
        if let Some(card) = self.open.get_mut(&call.id).filter(|card| card.name != call.name) {
            card.is_lent = true;
            // Only an announcement can open a terminal.
            content.retain(|item| !matches!(item, Content::Terminal(_)));
        }
        // Buttons show only on a pending call, and a running one may ask too.
        let fields = fields.status(acp::ToolCallStatus::Pending);
        content.extend(approval.reason.map(|reason| text::plain(reason).into()));
        acp::ToolCallUpdate::new(
            call.id.clone(),
            fields.content(Some(content).filter(|content| !content.is_empty())),
        )
    }

    /// The card as a question. It gets its own title back when the call goes on.
    pub fn questioned(&mut self, question: &Question<'_>) -> acp::ToolCallUpdate {
        if let Some(card) = self.open.get_mut(question.call_id) {
            card.is_lent = true;
        }
        // Buttons show only on a pending call.
        let mut fields = Fields::new().title(question.text).status(acp::ToolCallStatus::Pending);
        // A title may be cut to one line.
        if question.text.contains('\n') {
            fields = fields.content(Vec::from_iter(
                question.text.lines().map(|line| text::plain(line).into()),
            ));
        }
        acp::ToolCallUpdate::new(question.call_id.to_owned(), fields)
    }

    pub fn started(&mut self, id: String) -> Update {
        let fields = self.open.get_mut(&id).map(OpenCard::take_back).unwrap_or_default();
        update(id, fields.status(acp::ToolCallStatus::InProgress), None)
    }

    pub fn progress(&mut self, id: String, output: &str) -> Update {
        let card = self.open.entry(id.clone()).or_default();
        let shown = card.live.get_or_insert_default();
        if card.is_terminal {
            return terminal_output(id, output);
        }
        shown.push_str(output);
        *shown = text::tail(shown, MAX_LIVE_BYTES).to_owned();
        update(id, Fields::new().content(vec![fenced(shown)]), None)
    }

    pub fn link_subagent(&mut self, id: &str, child: &acp::SessionId) -> Update {
        let card = self.open.entry(id.to_owned()).or_default();
        card.subagents.push(Content::Session(acp::SessionReference::new(child.clone())));
        update(id.to_owned(), Fields::new().content(card.subagents.clone()), None)
    }

    pub fn finished(&mut self, call: Call, result: &CallResult) -> Vec<Update> {
        let mut card = self.open.remove(&call.id).unwrap_or_default();
        let status = if result.has_failed() {
            acp::ToolCallStatus::Failed
        } else {
            acp::ToolCallStatus::Completed
        };
        let fields = card.take_back().status(status);
        if call.command().is_none() || call.locations.is_empty() {
            return self.close(call, &card, fields, result);
        }
        let fields = fields.locations(locations(&call));
        let is_hosted = matches!(call.detail, Some(CallDetail::Command { hosted: true, .. }));
        let has_terminal = is_hosted || self.terminal_card(&call).is_some();
        let changes = has_terminal.then(|| changes_card(&call));
        self.close(call, &card, fields, result).into_iter().chain(changes).collect()
    }

    fn close(
        &self,
        call: Call,
        card: &OpenCard,
        fields: Fields,
        result: &CallResult,
    ) -> Vec<Update> {
        if self.terminal_card(&call).is_some() {
            return card.close_terminal(call.id, fields, result);
        }
        let content = self
            .final_content(&call, result)
            .map(|content| [content, card.subagents.clone()].concat());
        vec![update(call.id, fields.content(content), None)]
    }

    /// What replaces the card's content at the end, if anything does.
    fn final_content(&self, call: &Call, result: &CallResult) -> Option<Vec<Content>> {
        let output = match &call.detail {
            // The client's own terminal is on the card, and stays there.
            Some(CallDetail::Command { hosted: true, .. }) if result.command().is_some() => {
                return None;
            }
            None if !call.diffs.is_empty() && !result.has_failed() => {
                return Some(self.detail(call));
            }
            None => return Some(vec![fenced(&result.text)]),
            // The model's own prose, such as a subagent's report, would not wrap in a fence.
            Some(CallDetail::Markdown { .. })
                if call.kind == CallKind::Think && !result.has_failed() =>
            {
                text::clip(&result.text, MAX_SHOWN_BYTES).into_owned().into()
            }
            Some(_) => fenced(&result.text),
        };
        Some([self.detail(call), vec![output]].concat())
    }

    /// The command's folder, if it is shown in Zed's terminal card.
    fn terminal_card<'a>(&self, call: &'a Call) -> Option<&'a Path> {
        match &call.detail {
            Some(CallDetail::Command { cwd, hosted: false }) if self.client.terminal_cards => {
                Some(cwd)
            }
            _ => None,
        }
    }

    fn detail(&self, call: &Call) -> Vec<Content> {
        let mut content = Vec::new();
        if let Some(CallDetail::Markdown { text }) = &call.detail {
            content.push(text.as_str().into());
        }
        if self.terminal_card(call).is_some() {
            content.push(Content::Terminal(acp::Terminal::new(call.id.clone())));
        }
        content.extend(call.diffs.iter().map(diff_content));
        content
    }
}

impl OpenCard {
    /// Sends what the terminal has not shown yet, and then its exit.
    fn close_terminal(&self, id: String, fields: Fields, result: &CallResult) -> Vec<Update> {
        let (unseen, exit) = match result.command() {
            None => (result.text.clone(), Exit::default()),
            Some((printed, ending)) => {
                let mut unseen =
                    if self.live.is_some() { String::new() } else { printed.to_owned() };
                // The card shows an exit code itself, but no other kind of ending.
                if ending.exit().code.is_none() {
                    text::push_note(&mut unseen, &ending.describe());
                }
                (unseen, ending.exit())
            }
        };
        let mut updates = Vec::new();
        if !unseen.is_empty() {
            updates.push(terminal_output(id.clone(), &unseen));
        }
        let signal = exit.signal.map(|signal| signal.to_string());
        let ending = json!({ "terminal_id": id, "exit_code": exit.code, "signal": signal });
        updates.push(update(id, fields, Some(meta("terminal_exit", ending))));
        updates
    }

    /// What must be sent for a card that was lent to look like itself again.
    fn take_back(&mut self) -> Fields {
        if !std::mem::take(&mut self.is_lent) {
            return Fields::new();
        }
        self.heading.clone().content(Vec::from_iter(self.live.as_deref().map(fenced)))
    }
}

pub fn update(id: String, fields: Fields, meta: Option<acp::Meta>) -> Update {
    Update::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields).meta(meta))
}

/// A card that holds a terminal shows nothing else, so what its command changed gets one of its own.
fn changes_card(call: &Call) -> Update {
    let title = match call.locations.len() {
        1 => "The command changed 1 file".to_owned(),
        count => format!("The command changed {count} files"),
    };
    let card = acp::ToolCall::new(format!("{}-changes", call.id), title)
        .kind(acp::ToolKind::Edit)
        .status(acp::ToolCallStatus::Completed);
    // Zed shows a diff without its file's name.
    let cwd = call.command().map_or(Path::new(""), |(_, cwd)| cwd);
    let named = |diffs: &[FileDiff]| {
        let name = diffs
            .first()
            .map(|diff| diff.path.strip_prefix(cwd).unwrap_or(&diff.path).to_string_lossy());
        let name = name.map(|name| Content::from(text::code(&name)));
        name.into_iter().chain(diffs.iter().map(diff_content)).collect::<Vec<_>>()
    };
    let content = call.diffs.chunk_by(|a, b| a.path == b.path).flat_map(named);
    Update::ToolCall(card.content(content.collect()).locations(locations(call)))
}

fn diff_content(diff: &FileDiff) -> Content {
    Content::Diff(
        acp::Diff::new(any_path::as_text(&diff.path), diff.new_text()).old_text(diff.old.clone()),
    )
}

fn terminal_output(id: String, data: &str) -> Update {
    let output = meta("terminal_output", json!({ "terminal_id": id, "data": data }));
    update(id, Fields::new(), Some(output))
}

fn fenced(output: &str) -> Content {
    text::fenced("", &text::clip(output, MAX_SHOWN_BYTES)).into()
}

fn heading(call: &Call) -> Fields {
    Fields::new()
        .title(title(call))
        .kind(kind(call.kind))
        .locations(locations(call))
        .raw_input(call.input.clone())
}

/// Clients render titles as Markdown, under which `__init__.py` would lose its underscores.
fn title(call: &Call) -> String {
    let is_markup =
        |text: &str| text.contains(['*', '`', '[', '<', '\\', '~']) || text.contains("__");
    match call.title.split_once(' ') {
        _ if call.kind == CallKind::Execute || !is_markup(&call.title) => call.title.clone(),
        Some((verb, object)) if call.kind != CallKind::Other => {
            format!("{verb} {}", text::code(object))
        }
        _ => text::code(&call.title),
    }
}

fn locations(call: &Call) -> Vec<acp::ToolCallLocation> {
    call.locations
        .iter()
        .map(|place| acp::ToolCallLocation::new(any_path::as_text(&place.path)).line(place.line))
        .collect()
}

fn kind(kind: CallKind) -> acp::ToolKind {
    match kind {
        CallKind::Read => acp::ToolKind::Read,
        CallKind::Edit => acp::ToolKind::Edit,
        CallKind::Search => acp::ToolKind::Search,
        CallKind::Execute => acp::ToolKind::Execute,
        CallKind::Fetch => acp::ToolKind::Fetch,
        CallKind::Think => acp::ToolKind::Think,
        CallKind::SwitchMode => acp::ToolKind::SwitchMode,
        CallKind::Other => acp::ToolKind::Other,
    }
}
