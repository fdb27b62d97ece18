//! A file that a server has open, and what the server has said of it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::time::Instant;

use super::Mailbox;
use super::problem::{self, Problem};

pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub has_changed: bool,
    /// The last announcement since the text was sent.
    pub announced: Option<Announcement>,
    version: i64,
    /// The errors that the server gave when it was asked.
    pulled: Vec<Problem>,
    /// The errors that the server announced unasked.
    pushed: Vec<Problem>,
    /// The errors from before the edit, and those that have been reported since.
    known: Vec<Problem>,
    /// Where errors that come late go, and the file's name there.
    listener: Option<(Mailbox, String)>,
}

#[derive(Clone, Copy)]
pub struct Announcement {
    pub at: Instant,
    pub is_versioned: bool,
}

impl Document {
    pub fn new(path: &Path, text: &str, version: i64) -> Self {
        Self {
            path: path.to_owned(),
            text: text.to_owned(),
            has_changed: false,
            announced: None,
            version,
            pulled: Vec::new(),
            pushed: Vec::new(),
            known: Vec::new(),
            listener: None,
        }
    }

    /// The protocol's name for the file's language.
    pub fn language(&self) -> &str {
        match self.path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
            "py" | "pyi" => "python",
            "ts" | "mts" | "cts" => "typescript",
            "js" | "mjs" | "cjs" => "javascript",
            "tsx" => "typescriptreact",
            "jsx" => "javascriptreact",
            "rs" => "rust",
            "rb" => "ruby",
            "cs" => "csharp",
            "kt" => "kotlin",
            "sh" => "shellscript",
            "h" => "c",
            "cc" | "cxx" | "hpp" => "cpp",
            extension => extension,
        }
    }

    pub fn change(&mut self, text: &str, version: i64) {
        self.text = text.to_owned();
        self.version = version;
        self.has_changed = true;
        self.announced = None;
        self.listener = None;
    }

    pub fn set_pulled(&mut self, diagnostics: &Value) {
        self.pulled = problem::errors(diagnostics, &self.text);
    }

    pub fn set_pushed(&mut self, diagnostics: &Value, version: Option<i64>) {
        if version.is_some_and(|version| version != self.version) {
            return;
        }
        self.pushed = problem::errors(diagnostics, &self.text);
        self.announced = Some(Announcement { at: Instant::now(), is_versioned: version.is_some() });
        self.report();
    }

    /// Notes the present errors, so that they are not blamed on the edit that comes next.
    pub fn take_as_known(&mut self) {
        self.known = self.errors();
    }

    /// Reports the errors that are new, now and as more are announced.
    pub fn report_to(&mut self, mailbox: Mailbox, name: String) {
        self.listener = Some((mailbox, name));
        self.report();
    }

    fn report(&mut self) {
        if let Some((mailbox, name)) = &self.listener {
            let errors = self.errors();
            let (_, new) = problem::split(&errors, &self.known);
            mailbox.post(name, &errors, &new);
            self.known.extend(new);
        }
    }

    fn errors(&self) -> Vec<Problem> {
        let (_, only_pushed) = problem::split(&self.pushed, &self.pulled);
        [self.pulled.clone(), only_pushed].concat()
    }
}
