//! Text for a person at a terminal. No control code from a model or a tool gets through.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};

pub use crate::base::text::harmless;
use crate::config::Environment;
use crate::workspace::os;

/// ANSI colours, or none.
#[derive(Clone, Copy)]
pub struct Palette {
    has_colour: bool,
}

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
        let is_unwanted = env.var("NO_COLOR").is_some() || env.var("TERM") == Some("dumb");
        Self { has_colour: stream.is_terminal() && !is_unwanted }
    }

    pub fn has_colour(self) -> bool {
        self.has_colour
    }

    pub fn paint(self, tone: Tone, text: &str) -> String {
        if self.has_colour {
            format!("\x1b[{}m{}\x1b[0m", tone as u8, harmless(text))
        } else {
            harmless(text)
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

/// Prints a line on stdout. A reader that has gone is no reason to fail.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// Prints a line unchanged, for a program to read. A terminal still gets no control codes.
pub fn say_data(line: &str) {
    if io::stdout().is_terminal() { say(&harmless(line)) } else { say(line) }
}

/// Prints part of a line on stdout.
pub fn say_part(text: &str) {
    let _ = write!(io::stdout(), "{text}").and_then(|()| io::stdout().flush());
}

/// Prints a line on stderr.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Asks on the terminal, whatever stdin is, and blocks. Returns `None` if nobody is there.
pub fn ask(question: &str) -> Option<String> {
    if !io::stderr().is_terminal() {
        return None;
    }
    let keyboard = os::open_keyboard().ok()?;
    write!(io::stderr(), "{question} ").ok()?;
    let mut line = String::new();
    match BufReader::new(keyboard).read_line(&mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(line.trim().to_owned()),
    }
}

/// The item that `answer` picks from a list that was shown with numbers from 1.
pub fn pick_by_number<'a, T>(answer: &str, items: &'a [T]) -> Option<&'a T> {
    items.get(answer.parse::<usize>().ok()?.checked_sub(1)?)
}
