//! The answers that the user types, or that a script pipes in.

use std::io::{self, BufRead, IsTerminal};

use tokio::task::JoinHandle;

use crate::base::source;
use crate::cli::Failure;
use crate::cli::console::{self, say};

#[derive(Default)]
pub struct Input {
    /// A read cannot be cancelled, so one that was given up on serves the next question.
    reading: Option<JoinHandle<io::Result<Option<String>>>>,
    early_answer: Option<String>,
}

impl Input {
    pub async fn ask(&mut self, question: &str, default: Option<&str>) -> Result<String, Failure> {
        let suggestion =
            default.map(|default| format!(" [{}]", console::harmless(default))).unwrap_or_default();
        loop {
            console::say_part(&format!("{question}{suggestion}: "));
            let answer = self.line().await?;
            if !answer.is_empty() {
                return Ok(answer);
            }
            if let Some(default) = default {
                return Ok(default.to_owned());
            }
        }
    }

    pub async fn confirm(&mut self, question: &str) -> Result<bool, Failure> {
        loop {
            match self.ask(question, Some("yes")).await?.to_lowercase().as_str() {
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => say("Answer yes or no."),
            }
        }
    }

    pub async fn ask_hidden(&mut self, question: &str) -> Result<String, Failure> {
        if io::stdin().is_terminal() {
            return Ok(rpassword::prompt_password(question)?.trim().to_owned());
        }
        say(question);
        self.line().await
    }

    /// Reads a line. The future can be dropped without losing the line.
    pub async fn line(&mut self) -> Result<String, Failure> {
        if let Some(answer) = self.early_answer.take() {
            return Ok(answer);
        }
        let read = self.reading.get_or_insert_with(|| tokio::task::spawn_blocking(read_line)).await;
        self.reading = None;
        let line = read.map_err(io::Error::other)??;
        line.ok_or_else(|| "\nThe input ended, and the settings are as they were.".into())
    }

    /// Keeps a line for the next question.
    pub fn put_back(&mut self, line: String) {
        self.early_answer = Some(line);
    }
}

fn read_line() -> io::Result<Option<String>> {
    let mut line = Vec::new();
    let length = io::stdin().lock().read_until(b'\n', &mut line)?;
    Ok((length > 0).then(|| source::decode(&line).trim().to_owned()))
}
