//! The live rows, from the top: the end of the reply, what is going on, the draft and the status.

use std::io;

use super::app::{App, RunningTurn, SPINNER_FRAME};
use super::calls;
use super::complete::OWN_COMMANDS;
use super::keys::KEYS;
use super::line::{Line, Style};
use super::screen::{LiveRows, Size};
use crate::base::text;
use crate::config::Mode;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MAX_DRAFT_ROWS: usize = 12;
const MAX_MENU_ROWS: usize = 8;
const MAX_WAITING_ROWS: usize = 3;
const LIVE_OUTPUT_ROWS: usize = 4;

pub fn draw(app: &mut App) -> io::Result<()> {
    let Size { width, height } = app.screen.measure();
    app.transcript.width = width;
    let transcript = app.transcript.take_rows();
    let dialog = app.dialog.as_ref().filter(|dialog| dialog.is_due(&app.draft));
    let is_dialog_open = dialog.is_some();

    let mut above = vec![Line::default()];
    let mut input = match dialog {
        Some(dialog) => dialog.view(width),
        None => {
            above.extend(app.turn.iter().flat_map(|turn| progress(app, turn, width)));
            draft_view(app, width, MAX_DRAFT_ROWS.min(height / 2))
        }
    };
    match &app.menu {
        Some(menu) if !is_dialog_open => {
            let max_rows = MAX_MENU_ROWS.min(height / 2).max(1);
            input.rows.extend(menu.view(width, max_rows))
        }
        _ => input.rows.extend([Line::default(), status(app, width)]),
    }
    // One row is spare, so that a lower window pushes no live row into the scrollback at once.
    let room = height.saturating_sub(above.len() + input.rows.len() + 1);
    let mut rows: Vec<_> = transcript.open.iter().flat_map(|row| row.fold(width)).collect();
    rows.drain(..rows.len().saturating_sub(room));
    rows.extend(above);
    let cursor = input.cursor.map(|(row, column)| (rows.len() + row, column));
    rows.extend(input.rows);
    // The dialog is marked before the write, since a quick answer can be read before this
    // thread runs again.
    if is_dialog_open && let Some(dialog) = &mut app.dialog {
        dialog.mark_drawn();
    }
    app.screen.draw(&transcript.settled, LiveRows { rows, cursor })
}

pub fn greet(app: &mut App) {
    let folder = &app.session.folder;
    let home = app.services.env.user_home.as_ref();
    let place = match home.and_then(|home| folder.strip_prefix(home).ok()) {
        Some(rest) => std::path::Path::new("~").join(rest),
        None => folder.clone(),
    };
    let about = format!(" {} in {}", env!("CARGO_PKG_VERSION"), place.display());
    let name = Line::new(Style::ACCENT.and(Style::BOLD), "Talaria");
    let rows = name.with(Style::FAINT, &about).wrap(app.transcript.width);
    app.transcript.section(rows);
}

/// Lists the chat's own commands and keys, which the core's `/help` does not know.
pub fn show_keys(app: &mut App) {
    let commands = OWN_COMMANDS.map(|(name, about)| (format!("/{name}"), about));
    let keys = KEYS.map(|(key, about)| (key.to_owned(), about));
    let rows = commands.iter().chain(&keys).flat_map(|(name, about)| {
        let name = Line::new(Style::CODE, &format!("{name:<8}"));
        Line::new(Style::PLAIN, about).after(&name, app.transcript.width)
    });
    let rows = rows.collect();
    app.transcript.section(rows);
}

fn draft_view(app: &App, width: usize, max_rows: usize) -> LiveRows {
    if app.turn.is_none() {
        let placeholder = "Ask anything · /help · @file";
        return app.draft.view(placeholder, width, max_rows);
    }
    let mut view = app.draft.view("Type to steer", width, max_rows);
    if app.draft.is_empty() {
        view.cursor = None;
    }
    view
}

fn progress(app: &App, turn: &RunningTurn, width: usize) -> Vec<Line> {
    let elapsed = turn.started.elapsed();
    let frame = (elapsed.as_millis() / SPINNER_FRAME.as_millis()) as usize;
    let spinner = SPINNER.get(frame % SPINNER.len()).unwrap_or(&"");
    let (activity, output) = app.transcript.activity();
    let time = match elapsed.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m {}s", seconds / 60, seconds % 60),
    };
    let (activity, hint) = match &app.dialog {
        _ if turn.cancel.is_cancelled() => ("Cancelling", String::new()),
        Some(dialog) if dialog.waits_for(&app.draft) => {
            ("Waiting for you", " · Tab to answer".into())
        }
        Some(_) => ("", String::new()),
        None => (activity.as_str(), format!(" · {time} · Esc cancels")),
    };
    let hint = Line::new(Style::FAINT, &hint);
    let doing = Line::new(Style::ACCENT, &format!("{spinner} ")).with(Style::PLAIN, activity);
    let room = width.saturating_sub(hint.width()).max(width / 2);
    let mut rows = vec![doing.cut(room).then(&hint).cut(width)];
    let output = calls::output(output, LIVE_OUTPUT_ROWS, width);
    // The count of earlier lines is left out, since only the end of the output is kept.
    rows.extend(output.into_iter().rev().take(LIVE_OUTPUT_ROWS).rev());
    let steering = app.steering.iter().map(|text| ("next step", text));
    let waiting = steering.chain(app.queued.iter().map(|text| ("next turn", text)));
    rows.extend(waiting.take(MAX_WAITING_ROWS).map(|(when, text)| {
        let note = format!("  {when}: {}", text::one_line(text, width));
        Line::new(Style::FAINT, &note).cut(width)
    }));
    rows.push(Line::default());
    rows
}

/// The last row: model, mode, context and cost. In a narrow window the model gives way first.
fn status(app: &App, width: usize) -> Line {
    if app.is_leaving {
        return Line::new(Style::FAINT, "  Press Ctrl-C again to leave").cut(width);
    }
    let agent = &app.session.agent;
    let mode = agent.mode();
    let warning_if = |is_so| if is_so { Style::WARNING } else { Style::FAINT };
    let mut facts = Line::new(warning_if(mode == Mode::FullAccess), mode.id());
    if let Some((used, window)) = app.transcript.context {
        let percent = used.saturating_mul(100).div_ceil(window.max(1));
        let share = format!("{percent}% of {}", tokens(window));
        facts.push(Style::FAINT, " · ");
        facts.push(warning_if(percent >= 80), &share);
    }
    if let Some(cost) = app.transcript.cost {
        let digits = if cost > 0.0 && cost < 0.01 { 4 } else { 2 };
        facts.push(Style::FAINT, &format!(" · ${cost:.digits$}"));
    }
    let model = agent.model().map_or("no model".into(), |id| id.name);
    let model = match width.saturating_sub(facts.width() + 5) {
        ..4 => Line::default(),
        room => Line::new(Style::FAINT, &model).cut(room).with(Style::FAINT, " · "),
    };
    Line::spaces(2).then(&model).then(&facts).cut(width)
}

fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{}M", (count / 100_000) as f64 / 10.0),
    }
}
