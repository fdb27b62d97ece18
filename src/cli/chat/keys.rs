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

pub async fn handle(app: &mut App, input: Event, at: Instant) -> io::Result<()> {
    match input {
        Event::Key(key) if key.kind != KeyEventKind::Release => press(app, key, at).await?,
        Event::Paste(text) => match &mut app.dialog {
            Some(dialog)
                if dialog.takes(at) && matches!(dialog.inquiry, Inquiry::Question { .. }) =>
            {
                dialog.answer.insert(&text)
            }
            _ => {
                postpone_dialog(app);
                app.draft.insert(&text);
                app.menu = None;
            }
        },
        _ => {}
    }
    Ok(())
}

async fn press(app: &mut App, key: KeyEvent, at: Instant) -> io::Result<()> {
    let was_leaving = std::mem::take(&mut app.is_leaving);
    let is_control = key.modifiers == KeyModifiers::CONTROL;
    let control_letter = if is_control { key.code.as_char() } else { None };
    match control_letter {
        Some('c') if app.turn.is_some() => app.cancel_turn(),
        Some('c') if app.draft.is_empty() => {
            app.is_done = was_leaving;
            app.is_leaving = true;
        }
        Some('c') => {
            app.draft.cut_all();
            app.history.rewind();
            app.menu = None;
        }
        Some('d') if has_nothing_typed(app) => app.is_done = true,
        Some('l') => app.screen.clear()?,
        Some('z') => {
            app.screen.suspend()?;
            postpone_dialog(app);
        }
        _ if press_in_dialog(app, key, at) => {}
        _ => {
            match &mut app.dialog {
                Some(dialog) if key.code == KeyCode::Tab && app.menu.is_none() => dialog.summon(),
                _ => postpone_dialog(app),
            }
            press_in_draft(app, key).await;
        }
    }
    Ok(())
}

/// Returns false if the key is not meant for a dialog.
fn press_in_dialog(app: &mut App, key: KeyEvent, at: Instant) -> bool {
    let Some(dialog) = app.dialog.as_mut().filter(|dialog| dialog.takes(at)) else {
        return false;
    };
    let response = match dialog.press(key) {
        KeyOutcome::ForDraft => return false,
        KeyOutcome::Pending => return true,
        response => response,
    };
    match (app.dialog.take().map(|dialog| dialog.inquiry), response) {
        (Some(Inquiry::Approval { call, reply, .. }), KeyOutcome::Decided(decision)) => {
            if decision == Decision::Refuse {
                app.transcript.note_refusal(&call);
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

async fn press_in_draft(app: &mut App, key: KeyEvent) {
    let is_control = key.modifiers == KeyModifiers::CONTROL;
    let code = match key.code {
        KeyCode::Char('p') if is_control => KeyCode::Up,
        KeyCode::Char('n') if is_control => KeyCode::Down,
        code => code,
    };
    let width = app.transcript.width;
    let is_sent = app.draft.is_sent_by(key);
    if let Some(menu) = &mut app.menu {
        let is_typed_out = app.draft.before_cursor().get(menu.start..) == Some(menu.choice());
        match code {
            KeyCode::Up | KeyCode::BackTab => return menu.step(-1),
            KeyCode::Down => return menu.step(1),
            KeyCode::Esc => {
                app.menu = None;
                return;
            }
            _ if code == KeyCode::Tab || (is_sent && !is_typed_out) => {
                app.draft.replace_from(menu.start, &menu.completion());
                return update_menu(app).await;
            }
            _ => {}
        }
    }
    app.menu = None;
    match code {
        KeyCode::Esc => app.cancel_turn(),
        KeyCode::Up if !app.draft.move_rows(-1, width) => app.history.older(&mut app.draft).await,
        KeyCode::Down if !app.draft.move_rows(1, width) => app.history.newer(&mut app.draft),
        KeyCode::Up | KeyCode::Down => {}
        KeyCode::Tab if app.dialog.is_some() => {}
        _ if is_sent => send_draft(app).await,
        _ => {
            let old = app.draft.text();
            app.draft.press(key);
            if code == KeyCode::Tab || app.draft.text() != old {
                update_menu(app).await;
            }
        }
    }
}

async fn send_draft(app: &mut App) {
    let text = app.draft.take();
    if text.trim().is_empty() {
        return;
    }
    // The indent of a paste's first line is kept.
    let text = text.trim_start_matches('\n').trim_end();
    app.history.add(text);
    app.send(text.to_owned()).await;
}

async fn update_menu(app: &mut App) {
    let typed = app.draft.before_cursor();
    app.menu = app.completer.menu(typed, &app.session, &app.services.env).await;
}

fn has_nothing_typed(app: &App) -> bool {
    app.draft.is_empty() && app.dialog.iter().all(|dialog| dialog.answer.is_empty())
}

fn postpone_dialog(app: &mut App) {
    if let Some(dialog) = &mut app.dialog {
        dialog.postpone();
    }
}
