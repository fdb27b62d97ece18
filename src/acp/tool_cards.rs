//! Tool calls as the client's cards.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{
    self as acp, SessionUpdate as Update, ToolCallContent as Content,
    ToolCallUpdateFields as Fields,
};
use serde_json::json;

use super::capabilities::{Capabilities, meta};
use crate::base::text;
use crate::host::Approval;
use crate::message::{Call, CallDetail, CallKind, Exit};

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
    /// It shows a subagent's call, for the sake of an approval.
    is_lent: bool,
    /// The end of its output so far.
    live: Option<String>,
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
        let (call, mut content) = (approval.call, self.detail(approval.call));
        let mut fields = heading(call);
        if let Some(card) = self.open.get_mut(&call.id).filter(|card| card.name != call.name) {
            card.is_lent = true;
            // Only an announcement can open a terminal, and buttons show only on a pending call.
            content.retain(|item| !matches!(item, Content::Terminal(_)));
            fields = fields.status(acp::ToolCallStatus::Pending);
        }
        content.extend(approval.reason.map(|reason| text::plain(reason).into()));
        acp::ToolCallUpdate::new(
            call.id.clone(),
            fields.content(Some(content).filter(|content| !content.is_empty())),
        )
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

    pub fn finished(
        &mut self,
        call: Call,
        failed: bool,
        output: &str,
        exit: Option<Exit>,
    ) -> Vec<Update> {
        let mut card = self.open.remove(&call.id).unwrap_or_default();
        let was_live = card.live.is_some();
        let status = card.take_back().status(if failed {
            acp::ToolCallStatus::Failed
        } else {
            acp::ToolCallStatus::Completed
        });
        if self.terminal_card(&call).is_some() {
            let Exit { code, signal } = exit.unwrap_or_default();
            // The card shows an exit code itself. Any other closing note is added to its text.
            let unseen = match (was_live, code) {
                (true, Some(_)) => "",
                (true, None) => output.lines().last().unwrap_or_default(),
                (false, code) => code
                    .and_then(|code| output.strip_suffix(&format!("[exit code {code}]")))
                    .unwrap_or(output),
            };
            let ending = json!({ "terminal_id": call.id, "exit_code": code, "signal": signal.map(|signal| signal.to_string()) });
            let rest = (!unseen.is_empty()).then(|| terminal_output(call.id.clone(), unseen));
            return rest
                .into_iter()
                .chain([update(call.id, status, Some(meta("terminal_exit", ending)))])
                .collect();
        }
        let content = match &call.detail {
            // The client's own terminal is on the card, and stays there.
            Some(CallDetail::Command { hosted: true, .. }) if exit.is_some() => None,
            Some(CallDetail::Diff { .. }) if !failed => Some(self.detail(&call)),
            // The model's own prose, such as a subagent's report, would not wrap in a fence.
            Some(CallDetail::Markdown { .. }) if call.kind == CallKind::Think && !failed => {
                let prose = text::clip(output, MAX_SHOWN_BYTES).into_owned();
                Some([self.detail(&call), vec![prose.into()]].concat())
            }
            Some(CallDetail::Markdown { .. }) => {
                Some([self.detail(&call), vec![fenced(output)]].concat())
            }
            _ => Some(vec![fenced(output)]),
        };
        vec![update(call.id, status.content(content), None)]
    }

    /// The command's folder, if it is shown in Zed's terminal card.
    fn terminal_card<'a>(&self, call: &'a Call) -> Option<&'a std::path::Path> {
        match &call.detail {
            Some(CallDetail::Command { cwd, hosted: false }) if self.client.terminal_cards => {
                Some(cwd)
            }
            _ => None,
        }
    }

    fn detail(&self, call: &Call) -> Vec<Content> {
        Vec::from_iter(match &call.detail {
            Some(CallDetail::Diff { path, old, new }) => {
                Some(Content::Diff(acp::Diff::new(path, new).old_text(old.clone())))
            }
            Some(CallDetail::Markdown { text }) => Some(text.as_str().into()),
            _ => self
                .terminal_card(call)
                .map(|_| Content::Terminal(acp::Terminal::new(call.id.clone()))),
        })
    }
}

impl OpenCard {
    /// What must be sent for a card that was lent to look like itself again.
    fn take_back(&mut self) -> Fields {
        match std::mem::take(&mut self.is_lent) {
            true => self.heading.clone().content(Vec::from_iter(self.live.as_deref().map(fenced))),
            false => Fields::new(),
        }
    }
}

pub fn update(id: String, fields: Fields, meta: Option<acp::Meta>) -> Update {
    Update::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields).meta(meta))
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
        .map(|place| acp::ToolCallLocation::new(&place.path).line(place.line))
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
