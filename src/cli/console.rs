//! Text for a person at a terminal. No control code from a model or a tool gets through.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};

pub use crate::base::text::harmless;
use crate::config::Environment;
use crate::workspace::os;

/// ANSI colours, or none.
#[derive(Clone, Copy)]
pub struct Palette(bool);

#[derive(Clone, Copy)]
pub enum Tone {
    Strong = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
    Warning = 33,
}

impl Palette {
    pub fn for_stream(stream: &impl IsTerminal, env: &Environment) -> Self {
        os::enable_escape_codes();
        Self(
            stream.is_terminal()
                && env.var("NO_COLOR").is_none()
                && env.var("TERM") != Some("dumb"),
        )
    }

    pub fn has_colour(self) -> bool {
        self.0
    }

    pub fn paint(self, tone: Tone, text: &str) -> String {
        match self.0 {
            true => format!("\x1b[{}m{}\x1b[0m", tone as u8, harmless(text)),
            false => harmless(text),
        }
    }

    pub fn diff(self, unified: &str) -> String {
        let lines = unified.lines().map(|line| {
            let tone = match line.chars().next() {
                Some('+') => Tone::Good,
                Some('-') => Tone::Bad,
                _ => Tone::Faint,
            };
            format!("    {}", self.paint(tone, line))
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// A line on stdout. A reader that has gone is no reason to fail.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// A line for a program to read, as it is. A terminal still gets no control codes.
pub fn say_data(line: &str) {
    match io::stdout().is_terminal() {
        true => say(&harmless(line)),
        false => say(line),
    }
}

/// Part of a line on stdout.
pub fn say_part(text: &str) {
    let _ = write!(io::stdout(), "{text}").and_then(|()| io::stdout().flush());
}

/// A line on stderr.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Asks on the terminal, whatever stdin is, and blocks. `None` if nobody is there.
pub fn ask(question: &str) -> Option<String> {
    let keyboard = io::stderr().is_terminal().then(os::open_keyboard)?.ok()?;
    write!(io::stderr(), "{question} ").ok()?;
    let mut line = String::new();
    (BufReader::new(keyboard).read_line(&mut line).ok()? > 0).then(|| line.trim().to_owned())
}
