//! The dialog for an approval or a question. No key that was meant for the draft may answer it, so
//! it appears only when the keyboard is at rest, and takes only keys pressed after that.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::editor::{Editor, typed};
use super::line::{Line, Style};
use super::screen::LiveRows;
use crate::host::{Answer, ApprovalOption, Decision};
use crate::message::Call;

const REST: Duration = Duration::from_millis(450);
const MAX_ANSWER_ROWS: usize = 4;

/// Something that the core asks the user, with the channel for the answer.
pub enum Inquiry {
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
    pub inquiry: Inquiry,
    pub answer: Editor,
    /// The call is so long that its title may have left the window.
    repeats_title: bool,
    selected: usize,
    /// When the dialog was made, or a key last went to the draft.
    busy_at: Instant,
    /// The user has pressed Tab to turn from an unsent draft to the dialog.
    is_wanted: bool,
    opened_at: Option<Instant>,
}

pub enum KeyOutcome {
    Decided(Decision),
    Answered(Answer),
    Pending,
    /// The user is starting a message instead.
    ForDraft,
}

impl Inquiry {
    /// The core no longer waits for the answer, because the turn was cancelled.
    pub fn is_withdrawn(&self) -> bool {
        match self {
            Self::Approval { reply, .. } => reply.is_closed(),
            Self::Question { reply, .. } => reply.is_closed(),
        }
    }
}

impl Dialog {
    pub fn new(inquiry: Inquiry, repeats_title: bool) -> Self {
        Self {
            inquiry,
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

    /// Whether a key that was pressed at this time is meant for the dialog.
    pub fn takes(&self, pressed_at: Instant) -> bool {
        self.opened_at.is_some_and(|opened| pressed_at > opened)
    }

    /// Hides the dialog, because a key went to the draft. It waits until the draft is empty.
    pub fn postpone(&mut self) {
        self.busy_at = Instant::now();
        self.is_wanted = false;
        self.opened_at = None;
    }

    /// Lets the dialog appear after a short rest, even though the draft is not empty.
    pub fn summon(&mut self) {
        self.postpone();
        self.is_wanted = true;
    }

    pub fn press(&mut self, key: KeyEvent) -> KeyOutcome {
        let choices = match &self.inquiry {
            Inquiry::Question { choices, .. } => choices,
            Inquiry::Approval { .. } if key.code == KeyCode::Esc => {
                return KeyOutcome::Decided(Decision::Refuse);
            }
            Inquiry::Approval { options, .. } => {
                let Some(pressed) = typed(key).map(|key| key.to_ascii_lowercase()) else {
                    return KeyOutcome::Pending;
                };
                return match options.iter().find(|option| option.key() == pressed) {
                    Some(option) => KeyOutcome::Decided(option.decision),
                    None => KeyOutcome::ForDraft,
                };
            }
        };
        match key.code {
            KeyCode::Esc => return KeyOutcome::Answered(Answer::Declined),
            KeyCode::Up => self.selected = self.selected.saturating_sub(1),
            KeyCode::Down if self.selected + 1 < choices.len() => self.selected += 1,
            _ if self.answer.is_sent_by(key) => {
                let choice = self.choice(choices).and_then(|index| choices.get(index));
                let text = choice.cloned().unwrap_or_else(|| self.answer.text());
                if !text.trim().is_empty() {
                    return KeyOutcome::Answered(Answer::Text(text));
                }
            }
            _ => self.answer.press(key),
        }
        KeyOutcome::Pending
    }

    pub fn view(&self, width: usize) -> LiveRows {
        match &self.inquiry {
            Inquiry::Approval { call, options, .. } => self.approval_view(call, options, width),
            Inquiry::Question { choices, .. } => self.question_view(choices, width),
        }
    }

    fn approval_view(&self, call: &Call, options: &[ApprovalOption], width: usize) -> LiveRows {
        let mut rows = Vec::new();
        if self.repeats_title {
            rows.push(Line::spaces(2).with(Style::BOLD, &call.summary(width)).cut(width));
        }
        for option in options {
            let key = Line::new(Style::WARNING.and(Style::BOLD), &format!("  [{}] ", option.key()));
            rows.extend(Line::new(Style::PLAIN, &option.label).after(&key, width));
        }
        LiveRows { rows, cursor: None }
    }

    fn question_view(&self, choices: &[String], width: usize) -> LiveRows {
        let mut rows = Vec::new();
        for (index, choice) in choices.iter().enumerate() {
            let (mark, style) = if self.choice(choices) == Some(index) {
                ('▸', Style::ACCENT)
            } else {
                (' ', Style::PLAIN)
            };
            let number = Line::new(style, &format!("{mark} {}. ", index + 1));
            rows.extend(Line::new(style, choice).after(&number, width));
        }
        let placeholder = if choices.is_empty() {
            "Your answer · Esc skips"
        } else {
            "Pick or type an answer · Esc skips"
        };
        let answer = self.answer.view(placeholder, width, MAX_ANSWER_ROWS);
        LiveRows {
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
