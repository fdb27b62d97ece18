//! An approval or a question. It takes only keys pressed after its choices were on the screen, and
//! shows those only when the keyboard is at rest.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::editor::{Editor, typed};
use super::line::{Line, Style};
use super::screen::Live;
use crate::host::{Answer, ApprovalOption, Decision};
use crate::message::Call;

const REST: Duration = Duration::from_millis(450);
const MAX_ANSWER_ROWS: usize = 4;

pub enum Ask {
    Approval {
        call: Box<Call>,
        reason: Option<String>,
        options: Vec<ApprovalOption>,
        reply: oneshot::Sender<Decision>,
    },
    Question {
        call_id: String,
        text: String,
        choices: Vec<String>,
        reply: oneshot::Sender<Answer>,
    },
}

pub struct Dialog {
    pub ask: Ask,
    pub answer: Editor,
    /// The call is so long that its title may have left the window.
    repeats_title: bool,
    selected: usize,
    /// When it was put, or a key last went to the draft.
    busy_at: Instant,
    /// The user has turned to it, away from an unsent draft.
    is_wanted: bool,
    opened_at: Option<Instant>,
}

pub enum Response {
    Decided(Decision),
    Answered(Answer),
    Pending,
    /// The user is starting a message instead.
    ForDraft,
}

impl Ask {
    /// The turn has been cancelled.
    pub fn is_withdrawn(&self) -> bool {
        match self {
            Self::Approval { reply, .. } => reply.is_closed(),
            Self::Question { reply, .. } => reply.is_closed(),
        }
    }
}

impl Dialog {
    pub fn new(ask: Ask, repeats_title: bool) -> Self {
        Self {
            ask,
            answer: Editor::default(),
            repeats_title,
            selected: 0,
            busy_at: Instant::now(),
            is_wanted: false,
            opened_at: None,
        }
    }

    /// Someone who pauses in mid-sentence has not stopped typing, so a draft keeps the keys.
    pub fn waits_for(&self, draft: &Editor) -> bool {
        !draft.is_empty() && !self.is_wanted
    }

    pub fn is_due(&self, draft: &Editor) -> bool {
        !self.waits_for(draft) && self.busy_at.elapsed() >= REST
    }

    pub fn mark_drawn(&mut self) {
        self.opened_at.get_or_insert_with(Instant::now);
    }

    pub fn takes(&self, pressed_at: Instant) -> bool {
        self.opened_at.is_some_and(|opened| pressed_at > opened)
    }

    /// A key went to the draft.
    pub fn postpone(&mut self, is_wanted: bool) {
        (self.busy_at, self.is_wanted, self.opened_at) = (Instant::now(), is_wanted, None);
    }

    pub fn press(&mut self, key: KeyEvent) -> Response {
        let choices = match &self.ask {
            Ask::Question { choices, .. } => choices,
            Ask::Approval { .. } if key.code == KeyCode::Esc => {
                return Response::Decided(Decision::Refuse);
            }
            Ask::Approval { options, .. } => {
                let Some(pressed) = typed(key).map(|key| key.to_ascii_lowercase()) else {
                    return Response::Pending;
                };
                let option = options.iter().find(|option| option.key() == pressed);
                return option
                    .map_or(Response::ForDraft, |option| Response::Decided(option.decision));
            }
        };
        match key.code {
            KeyCode::Esc => return Response::Answered(Answer::Declined),
            KeyCode::Up => self.selected = self.selected.saturating_sub(1),
            KeyCode::Down if self.selected + 1 < choices.len() => self.selected += 1,
            _ if self.answer.is_sent_by(key) => {
                let choice = self.choice(choices).and_then(|index| choices.get(index));
                let text = choice.cloned().unwrap_or_else(|| self.answer.text());
                if !text.trim().is_empty() {
                    return Response::Answered(Answer::Text(text));
                }
            }
            _ => self.answer.press(key),
        }
        Response::Pending
    }

    pub fn view(&self, width: usize) -> Live {
        let choices = match &self.ask {
            Ask::Question { choices, .. } => choices,
            Ask::Approval { call, options, .. } => {
                let title = Line::spaces(2).with(Style::BOLD, &call.summary(width));
                let title = self.repeats_title.then(|| title.cut(width));
                let rows = options.iter().flat_map(|option| {
                    let key = option.key();
                    let key = Line::new(Style::WARNING.and(Style::BOLD), &format!("  [{key}] "));
                    Line::new(Style::PLAIN, &option.label).after(&key, width)
                });
                return Live { rows: title.into_iter().chain(rows).collect(), cursor: None };
            }
        };
        let mut rows = Vec::new();
        for (index, choice) in choices.iter().enumerate() {
            let (mark, style) = match self.choice(choices) == Some(index) {
                true => ('▸', Style::ACCENT),
                false => (' ', Style::PLAIN),
            };
            let number = Line::new(style, &format!("{mark} {}. ", index + 1));
            rows.extend(Line::new(style, choice).after(&number, width));
        }
        let placeholder = match choices.is_empty() {
            true => "Your answer · Esc skips",
            false => "Pick or type an answer · Esc skips",
        };
        let answer = self.answer.view(placeholder, width, MAX_ANSWER_ROWS);
        Live {
            cursor: answer.cursor.map(|(row, column)| (rows.len() + row, column)),
            rows: [rows, answer.rows].concat(),
        }
    }

    /// The choice that Enter would send: the one whose number is typed, or else the selected one.
    fn choice(&self, choices: &[String]) -> Option<usize> {
        let index = match self.answer.text().trim() {
            "" => self.selected,
            text => match choices.iter().position(|choice| choice == text) {
                Some(named) => named,
                None => text.parse::<usize>().ok()?.checked_sub(1)?,
            },
        };
        (index < choices.len()).then_some(index)
    }
}
