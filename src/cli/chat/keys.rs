//! What each key does. An open dialog comes first, then the menu, then the draft.

use std::io;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use tokio::time::Instant;

use super::app::App;
use super::dialog::{Inquiry, KeyOutcome};
use crate::host::Decision;

pub const KEYS: [(&str, &str); 7] = [
    ("Enter", "Send; during a turn, steer it"),
    ("Ctrl-J", "New line, as is Alt-Enter or \\ Enter"),
    ("Tab", "Complete a /command or an @path"),
    ("Up", "Earlier prompts"),
    ("Ctrl-C", "Cancel the turn, as Esc does"),
    ("Ctrl-L", "Clear the screen"),
    ("Ctrl-D", "Leave"),
];

impl App {
    pub async fn handle(&mut self, input: Event, at: Instant) -> io::Result<()> {
        match input {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key, at).await?,
            Event::Paste(text) => match &mut self.dialog {
                Some(dialog)
                    if dialog.takes(at) && matches!(dialog.inquiry, Inquiry::Question { .. }) =>
                {
                    dialog.answer.insert(&text)
                }
                _ => {
                    self.postpone_dialog();
                    self.draft.insert(&text);
                    self.menu = None;
                }
            },
            _ => {}
        }
        Ok(())
    }

    async fn press(&mut self, key: KeyEvent, at: Instant) -> io::Result<()> {
        let was_leaving = std::mem::take(&mut self.is_leaving);
        let is_control = key.modifiers == KeyModifiers::CONTROL;
        let control_letter = if is_control { key.code.as_char() } else { None };
        match control_letter {
            Some('c') if self.turn.is_some() => self.cancel_turn(),
            Some('c') if self.draft.is_empty() => {
                self.is_done = was_leaving;
                self.is_leaving = true;
            }
            Some('c') => {
                self.draft.cut_all();
                self.history.rewind();
                self.menu = None;
            }
            Some('d') if self.has_nothing_typed() => self.is_done = true,
            Some('l') => self.screen.clear()?,
            Some('z') => {
                self.screen.suspend()?;
                self.postpone_dialog();
            }
            _ if self.press_in_dialog(key, at) => {}
            _ => {
                match &mut self.dialog {
                    Some(dialog) if key.code == KeyCode::Tab && self.menu.is_none() => {
                        dialog.summon()
                    }
                    _ => self.postpone_dialog(),
                }
                self.press_in_draft(key).await;
            }
        }
        Ok(())
    }

    /// Returns false if the key is not meant for a dialog.
    fn press_in_dialog(&mut self, key: KeyEvent, at: Instant) -> bool {
        let Some(dialog) = self.dialog.as_mut().filter(|dialog| dialog.takes(at)) else {
            return false;
        };
        let response = match dialog.press(key) {
            KeyOutcome::ForDraft => return false,
            KeyOutcome::Pending => return true,
            response => response,
        };
        match (self.dialog.take().map(|dialog| dialog.inquiry), response) {
            (Some(Inquiry::Approval { call, reply, .. }), KeyOutcome::Decided(decision)) => {
                if decision == Decision::Refuse {
                    self.transcript.note_refusal(&call);
                }
                let _ = reply.send(decision);
            }
            (Some(Inquiry::Question { reply, .. }), KeyOutcome::Answered(answer)) => {
                let _ = reply.send(answer);
            }
            _ => {}
        }
        true
    }

    async fn press_in_draft(&mut self, key: KeyEvent) {
        let is_control = key.modifiers == KeyModifiers::CONTROL;
        let code = match key.code {
            KeyCode::Char('p') if is_control => KeyCode::Up,
            KeyCode::Char('n') if is_control => KeyCode::Down,
            code => code,
        };
        let width = self.transcript.width;
        let is_sent = self.draft.is_sent_by(key);
        if let Some(menu) = &mut self.menu {
            let is_typed_out = self.draft.before_cursor().get(menu.start..) == Some(menu.choice());
            match code {
                KeyCode::Up | KeyCode::BackTab => return menu.step(-1),
                KeyCode::Down => return menu.step(1),
                KeyCode::Esc => {
                    self.menu = None;
                    return;
                }
                _ if code == KeyCode::Tab || (is_sent && !is_typed_out) => {
                    self.draft.replace_from(menu.start, &menu.completion());
                    return self.update_menu().await;
                }
                _ => {}
            }
        }
        self.menu = None;
        match code {
            KeyCode::Esc => self.cancel_turn(),
            KeyCode::Up if !self.draft.move_rows(-1, width) => {
                self.history.older(&mut self.draft).await
            }
            KeyCode::Down if !self.draft.move_rows(1, width) => self.history.newer(&mut self.draft),
            KeyCode::Up | KeyCode::Down => {}
            KeyCode::Tab if self.dialog.is_some() => {}
            _ if is_sent => self.send_draft().await,
            _ => {
                let old = self.draft.text();
                self.draft.press(key);
                if code == KeyCode::Tab || self.draft.text() != old {
                    self.update_menu().await;
                }
            }
        }
    }

    async fn send_draft(&mut self) {
        let text = self.draft.take();
        if text.trim().is_empty() {
            return;
        }
        // The indent of a paste's first line is kept.
        let text = text.trim_start_matches('\n').trim_end();
        self.history.add(text);
        self.send(text.to_owned()).await;
    }

    async fn update_menu(&mut self) {
        let typed = self.draft.before_cursor();
        self.menu = self.completer.menu(typed, &self.session, &self.services.env).await;
    }

    fn has_nothing_typed(&self) -> bool {
        self.draft.is_empty() && self.dialog.iter().all(|dialog| dialog.answer.is_empty())
    }

    fn postpone_dialog(&mut self) {
        if let Some(dialog) = &mut self.dialog {
            dialog.postpone();
        }
    }
}
