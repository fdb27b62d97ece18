//! The conversation as rows. A live turn and a replay both come through here.

use std::path::PathBuf;

use super::line::{Line, Style, paragraph, prefixed};
use super::markdown::{MarkdownStream, Rows};
use super::{calls, mentions};
use crate::base::text;
use crate::host::{Compaction, Event, Level, StopReason};
use crate::message::{Call, CallResult, ResultDetail};

const MAX_PROMPT_ROWS: usize = 30;
/// The limit for a call that needed no approval. A call that asks is shown whole.
const MAX_DETAIL_ROWS: usize = 40;
const MAX_TITLE_ROWS: usize = 6;
const OUTPUT_ROWS: usize = 6;
const KEPT_OUTPUT_BYTES: usize = 4000;

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    /// Tokens in use, and the window.
    pub context: Option<(u64, u64)>,
    pub cost: Option<f64>,
    folder: PathBuf,
    has_colour: bool,
    /// The rows that are ready to be printed.
    finished: Vec<Line>,
    prose: Option<Prose>,
    running: Vec<RunningCall>,
    is_compacting: bool,
    last_call: Option<LastCall>,
}

/// The call that the last rows belong to.
struct LastCall {
    id: String,
    is_title_only: bool,
}

/// A reply or a thought that is still arriving.
struct Prose {
    stream: MarkdownStream,
    kind: ProseKind,
    has_begun: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum ProseKind {
    Reply,
    Thought,
}

struct RunningCall {
    call: Call,
    output: String,
    is_shown: bool,
    is_refused: bool,
}

impl Transcript {
    pub fn new(folder: PathBuf, has_colour: bool, width: usize) -> Self {
        Self { folder, has_colour, width, ..Self::default() }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Prompt(blocks) => self.prompt(&mentions::typed_text(&blocks)),
            Event::Text(text) => self.prose(&text, ProseKind::Reply),
            Event::Thought(text) => self.prose(&text, ProseKind::Thought),
            Event::ToolAnnounced(call) => {
                self.end_prose();
                self.running.push(RunningCall {
                    call,
                    output: String::new(),
                    is_shown: false,
                    is_refused: false,
                });
            }
            Event::ToolProgress { id, text } => {
                if let Some(RunningCall { output, .. }) = self.find(&id) {
                    *output = text::tail(&format!("{output}{text}"), KEPT_OUTPUT_BYTES).to_owned();
                }
            }
            Event::ToolFinished { call, result } => self.finish_call(&call, &result),
            Event::Plan(todos) => self.attach(calls::plan(&todos, self.width)),
            Event::Usage { used, window, cost } => {
                self.context = Some((used, window));
                self.cost = cost;
            }
            Event::Compaction { state: Compaction::Started, .. } => self.is_compacting = true,
            Event::TurnEnded(Ok(reason)) => match reason {
                StopReason::EndTurn | StopReason::MaxTurnRequests => {}
                StopReason::Cancelled => self.note("Cancelled."),
                StopReason::MaxTokens => self.warn("The reply reached the model's output limit."),
                StopReason::Refusal => self.warn("The model refused, and forgets this turn."),
            },
            event => {
                self.is_compacting &= !matches!(event, Event::Compaction { .. });
                match event.as_notice() {
                    Some(notice) if notice.level == Level::Warning => self.warn(&notice.text),
                    Some(notice) => self.note(&notice.text),
                    None => {}
                }
            }
        }
    }

    pub fn prompt(&mut self, text: &str) {
        let marker = Line::new(Style::ACCENT.and(Style::BOLD), "› ");
        let rows = paragraph(&marker, Style::BOLD, text, self.width);
        self.section(calls::at_most(rows, MAX_PROMPT_ROWS));
    }

    pub fn note(&mut self, text: &str) {
        self.section(paragraph(&Line::default(), Style::FAINT, text, self.width));
    }

    pub fn fail(&mut self, text: &str) {
        let marker = Line::new(Style::BAD, "✗ ");
        self.section(paragraph(&marker, Style::BAD, text, self.width));
    }

    /// Adds rows that a blank row parts from those before.
    pub fn section(&mut self, rows: Vec<Line>) {
        self.end_prose();
        self.last_call = None;
        self.finished.push(Line::default());
        self.finished.extend(rows);
    }

    /// Shows all of a call that the user is to approve, and returns the number of rows.
    pub fn present(&mut self, call: &Call, reason: Option<&str>) -> usize {
        let marker = Line::new(Style::WARNING, "  ! ");
        let reason = paragraph(&marker, Style::WARNING, reason.unwrap_or_default(), self.width);
        let title = calls::title(call, self.width);
        let rows = [title, self.detail(call), calls::arguments(call, self.width), reason].concat();
        let height = rows.len();
        if self.is_announced(call) {
            self.show_early(&call.id, rows)
        } else {
            self.section(rows)
        }
        height
    }

    pub fn present_question(&mut self, id: &str, text: &str) {
        let marker = Line::new(Style::WARNING, "? ");
        self.show_early(id, paragraph(&marker, Style::BOLD, text, self.width));
    }

    pub fn note_refusal(&mut self, call: &Call) {
        self.attach(calls::error("Rejected", self.width));
        if self.is_announced(call)
            && let Some(running) = self.find(&call.id)
        {
            running.is_refused = true;
        }
    }

    pub fn end_turn(&mut self) {
        self.end_prose();
        self.running.clear();
        self.is_compacting = false;
    }

    /// Returns a few words on what is going on, and the end of the first running call's output.
    pub fn activity(&self) -> (String, &str) {
        match (self.running.split_first(), &self.prose) {
            (Some((first, [])), _) => (first.call.summary(200), &first.output),
            (Some((first, others)), _) => {
                let title = first.call.summary(200);
                (format!("{title} and {} more", others.len()), &first.output)
            }
            _ if self.is_compacting => ("Compacting".into(), ""),
            (None, Some(prose)) if prose.kind == ProseKind::Thought => ("Thinking".into(), ""),
            _ => ("Working".into(), ""),
        }
    }

    /// Gives out the rows to print for good, and those after them that may still change.
    pub fn take_rows(&mut self) -> Rows {
        let mut open = Vec::new();
        if let Some(prose) = &mut self.prose {
            let rows = prose.stream.advance(prose.room(self.width));
            let settled = prose.decorate(rows.settled);
            prose.has_begun |= !settled.is_empty();
            self.finished.extend(settled);
            open = prose.decorate(rows.open);
        }
        Rows { settled: std::mem::take(&mut self.finished), open }
    }

    /// Shows a call before it has finished, because the user is asked about it.
    fn show_early(&mut self, id: &str, rows: Vec<Line>) {
        self.section(rows);
        self.last_call = Some(LastCall { id: id.to_owned(), is_title_only: false });
        if let Some(running) = self.find(id) {
            running.is_shown = true;
        }
    }

    fn warn(&mut self, text: &str) {
        let marker = Line::new(Style::WARNING, "! ");
        self.section(paragraph(&marker, Style::WARNING, text, self.width));
    }

    fn prose(&mut self, text: &str, kind: ProseKind) {
        let goes_on = matches!(&self.prose, Some(prose) if prose.kind == kind);
        if !goes_on && !text.trim().is_empty() {
            self.end_prose();
            self.last_call = None;
            self.prose = Some(Prose {
                stream: MarkdownStream::new(self.has_colour),
                kind,
                has_begun: false,
            });
        }
        if let Some(prose) = &mut self.prose
            && prose.kind == kind
        {
            prose.stream.push(text);
        }
    }

    fn end_prose(&mut self) {
        if let Some(mut prose) = self.prose.take() {
            let rows = prose.stream.finish(prose.room(self.width));
            self.finished.extend(prose.decorate(rows));
        }
    }

    fn finish_call(&mut self, call: &Call, result: &CallResult) {
        let place = self.running.iter().position(|open| open.call.id == call.id);
        let running = place.map(|place| self.running.remove(place));
        if running.as_ref().is_some_and(|running| running.is_refused) {
            return;
        }
        let is_shown = running.is_some_and(|running| running.is_shown);
        let mut rows = Vec::new();
        if !is_shown && !result.has_failed() {
            rows = calls::at_most(self.detail(call), MAX_DETAIL_ROWS);
        }
        rows.extend(self.result_rows(result));
        let is_last = self.last_call.as_ref().is_some_and(|last| last.id == call.id);
        if is_shown && (is_last || rows.is_empty()) {
            return self.attach(rows);
        }
        // Calls that have only a title are kept together.
        let follows_title = self.last_call.as_ref().is_some_and(|last| last.is_title_only);
        if !follows_title || !rows.is_empty() {
            self.section(Vec::new());
        }
        self.finished.extend(calls::at_most(calls::title(call, self.width), MAX_TITLE_ROWS));
        self.last_call = Some(LastCall { id: call.id.clone(), is_title_only: true });
        self.attach(rows);
    }

    fn result_rows(&self, result: &CallResult) -> Vec<Line> {
        if let Some((printed, ending)) = result.command() {
            let mut rows = calls::output(printed, OUTPUT_ROWS, self.width);
            if result.has_failed() {
                rows.extend(calls::error(&ending.describe(), self.width));
            }
            rows
        } else if result.has_failed() {
            calls::error(&result.text, self.width)
        } else if let Some(ResultDetail::Answer { text }) = &result.detail {
            let marker = Line::new(Style::ACCENT, "  › ");
            paragraph(&marker, Style::PLAIN, text.as_deref().unwrap_or("Skipped"), self.width)
        } else {
            Vec::new()
        }
    }

    /// Adds rows that belong to the last call.
    fn attach(&mut self, rows: Vec<Line>) {
        if let Some(last) = &mut self.last_call {
            last.is_title_only &= rows.is_empty();
        }
        self.finished.extend(rows);
    }

    fn detail(&self, call: &Call) -> Vec<Line> {
        calls::detail(call, &self.folder, self.has_colour, self.width)
    }

    /// A subagent's call is never announced. It borrows the id of the call that delegated, so the
    /// name is compared too.
    fn is_announced(&self, call: &Call) -> bool {
        let mut calls = self.running.iter().map(|open| &open.call);
        calls.any(|open| open.id == call.id && open.name == call.name)
    }

    fn find(&mut self, id: &str) -> Option<&mut RunningCall> {
        self.running.iter_mut().find(|open| open.call.id == id)
    }
}

impl Prose {
    fn room(&self, width: usize) -> usize {
        match self.kind {
            ProseKind::Reply => width,
            ProseKind::Thought => width.saturating_sub(2),
        }
    }

    /// Puts a bar before the rows of a thought, and a blank row before the first of any prose.
    fn decorate(&self, mut rows: Vec<Line>) -> Vec<Line> {
        if self.kind == ProseKind::Thought {
            let bar = Line::new(Style::PLAIN, "┊ ");
            let barred = prefixed(rows, &bar, &bar).into_iter();
            rows = barred.map(|row| row.styled(Style::FAINT)).collect();
        }
        if !self.has_begun && !rows.is_empty() {
            rows.insert(0, Line::default());
        }
        rows
    }
}
