//! The conversation as rows. A live turn and a replay both come through here.

use std::path::PathBuf;

use super::line::{Line, Style, paragraph, prefixed};
use super::markdown::Stream;
use super::{calls, mentions};
use crate::base::text;
use crate::host::{Compaction, Event, Level, StopReason};
use crate::message::{Call, CallResult, ResultDetail};

const MAX_PROMPT_ROWS: usize = 30;
/// For a call that needed no approval. One that asks is shown whole.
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
    /// Ready to print.
    finished: Vec<Line>,
    prose: Option<Prose>,
    running: Vec<Running>,
    is_compacting: bool,
    /// The call that the last rows belong to, and whether they are its title alone.
    last_call: Option<(String, bool)>,
}

/// A reply or a thought that is still arriving.
struct Prose {
    stream: Stream,
    is_thought: bool,
    has_begun: bool,
}

struct Running {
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
            Event::Text(text) => self.prose(&text, false),
            Event::Thought(text) => self.prose(&text, true),
            Event::ToolAnnounced(call) => {
                self.end_prose();
                self.running.push(Running {
                    call,
                    output: String::new(),
                    is_shown: false,
                    is_refused: false,
                });
            }
            Event::ToolProgress { id, text } => {
                if let Some(Running { output, .. }) = self.find(&id) {
                    *output = text::tail(&format!("{output}{text}"), KEPT_OUTPUT_BYTES).to_owned();
                }
            }
            Event::ToolFinished { call, result } => self.finish_call(&call, &result),
            Event::Plan(todos) => self.attach(calls::plan(&todos, self.width)),
            Event::Usage { used, window, cost } => {
                (self.context, self.cost) = (Some((used, window)), cost)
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

    /// Rows that stand apart from those before.
    pub fn section(&mut self, rows: Vec<Line>) {
        self.end_prose();
        self.last_call = None;
        self.finished.push(Line::default());
        self.finished.extend(rows);
    }

    /// Shows all of a call that the user is to approve, and gives its height.
    pub fn present(&mut self, call: &Call, reason: Option<&str>) -> usize {
        let marker = Line::new(Style::WARNING, "  ! ");
        let reason = paragraph(&marker, Style::WARNING, reason.unwrap_or_default(), self.width);
        let title = calls::title(call, self.width);
        let rows = [title, self.detail(call), calls::arguments(call, self.width), reason].concat();
        let height = rows.len();
        match self.is_announced(call) {
            true => self.show_early(&call.id, rows),
            false => self.section(rows),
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

    /// What is going on, and the end of its output.
    pub fn activity(&self) -> (String, &str) {
        match (self.running.split_first(), &self.prose) {
            (Some((first, [])), _) => (first.call.summary(200), &first.output),
            (Some((first, others)), _) => {
                let title = first.call.summary(200);
                (format!("{title} and {} more", others.len()), &first.output)
            }
            _ if self.is_compacting => ("Compacting".into(), ""),
            (None, Some(prose)) if prose.is_thought => ("Thinking".into(), ""),
            _ => ("Working".into(), ""),
        }
    }

    /// The rows to print for good, and those after them that may still change.
    pub fn take(&mut self) -> (Vec<Line>, Vec<Line>) {
        let mut unsettled = Vec::new();
        if let Some(prose) = &mut self.prose {
            let (settled, rest) = prose.stream.advance(prose.room(self.width));
            let settled = prose.dress(settled);
            prose.has_begun |= !settled.is_empty();
            self.finished.extend(settled);
            unsettled = prose.dress(rest);
        }
        (std::mem::take(&mut self.finished), unsettled)
    }

    fn show_early(&mut self, id: &str, rows: Vec<Line>) {
        self.section(rows);
        self.last_call = Some((id.to_owned(), false));
        if let Some(running) = self.find(id) {
            running.is_shown = true;
        }
    }

    fn warn(&mut self, text: &str) {
        let marker = Line::new(Style::WARNING, "! ");
        self.section(paragraph(&marker, Style::WARNING, text, self.width));
    }

    fn prose(&mut self, text: &str, is_thought: bool) {
        let goes_on = matches!(&self.prose, Some(prose) if prose.is_thought == is_thought);
        if !goes_on && !text.trim().is_empty() {
            self.end_prose();
            self.last_call = None;
            self.prose =
                Some(Prose { stream: Stream::new(self.has_colour), is_thought, has_begun: false });
        }
        if let Some(prose) = &mut self.prose
            && prose.is_thought == is_thought
        {
            prose.stream.push(text);
        }
    }

    fn end_prose(&mut self) {
        if let Some(mut prose) = self.prose.take() {
            let rows = prose.stream.finish(prose.room(self.width));
            self.finished.extend(prose.dress(rows));
        }
    }

    fn finish_call(&mut self, call: &Call, result: &CallResult) {
        let failed = result.has_failed();
        let place = self.running.iter().position(|open| open.call.id == call.id);
        let running = place.map(|place| self.running.remove(place));
        let (is_shown, is_refused) =
            running.map_or((false, false), |open| (open.is_shown, open.is_refused));
        if is_refused {
            return;
        }
        let mut rows = Vec::new();
        if !is_shown && !failed {
            rows = calls::at_most(self.detail(call), MAX_DETAIL_ROWS);
        }
        if let Some((printed, ending)) = result.command() {
            rows.extend(calls::output(printed, OUTPUT_ROWS, self.width));
            if failed {
                rows.extend(calls::error(&ending.describe(), self.width));
            }
        } else if failed {
            rows.extend(calls::error(&result.text, self.width));
        } else if let Some(ResultDetail::Answer { text }) = &result.detail {
            let answer = text.as_deref();
            let (marker, answer) = (Line::new(Style::ACCENT, "  › "), answer.unwrap_or("Skipped"));
            rows.extend(paragraph(&marker, Style::PLAIN, answer, self.width));
        }
        let is_last = matches!(&self.last_call, Some((id, _)) if *id == call.id);
        if is_shown && (is_last || rows.is_empty()) {
            return self.attach(rows);
        }
        let title = calls::at_most(calls::title(call, self.width), MAX_TITLE_ROWS);
        // Calls of one row each are kept together.
        if !(rows.is_empty() && matches!(self.last_call, Some((_, true)))) {
            self.section(Vec::new());
        }
        self.finished.extend(title);
        self.last_call = Some((call.id.clone(), true));
        self.attach(rows);
    }

    /// Rows that belong to the last call.
    fn attach(&mut self, rows: Vec<Line>) {
        if let Some((_, is_bare)) = &mut self.last_call {
            *is_bare &= rows.is_empty();
        }
        self.finished.extend(rows);
    }

    fn detail(&self, call: &Call) -> Vec<Line> {
        calls::detail(call, &self.folder, self.has_colour, self.width)
    }

    /// A subagent's call is not: it borrows the id of the call that delegated.
    fn is_announced(&self, call: &Call) -> bool {
        let mut calls = self.running.iter().map(|open| &open.call);
        calls.any(|open| open.id == call.id && open.name == call.name)
    }

    fn find(&mut self, id: &str) -> Option<&mut Running> {
        self.running.iter_mut().find(|open| open.call.id == id)
    }
}

impl Prose {
    fn room(&self, width: usize) -> usize {
        width.saturating_sub(if self.is_thought { 2 } else { 0 })
    }

    fn dress(&self, mut rows: Vec<Line>) -> Vec<Line> {
        if self.is_thought {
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
