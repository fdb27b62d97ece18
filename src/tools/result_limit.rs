//! Keeps a result within the model's cap, in bounded memory, and the whole of it in a file.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::kept_output::KeptOutput;
use crate::base::secrets::Secrets;
use crate::base::{blocking, text};

#[derive(Clone)]
pub struct ResultLimit {
    /// The most bytes of a result that the model gets.
    pub cap: usize,
    /// Where longer output is kept.
    folder: PathBuf,
    secrets: Arc<Secrets>,
}

pub struct Bounded {
    cap: usize,
    folder: PathBuf,
    head: String,
    tail: String,
    total: u64,
    kept: Option<io::Result<KeptOutput>>,
}

impl ResultLimit {
    pub fn new(cap: usize, folder: PathBuf, secrets: Arc<Secrets>) -> Self {
        Self { cap, folder, secrets }
    }

    pub fn with_cap(&self, cap: usize) -> Self {
        Self { cap, ..self.clone() }
    }

    /// `text` within the cap. It is masked first, since a cut could leave half of a secret.
    pub fn bound(&self, text: &str) -> String {
        let mut bounded = self.stream();
        bounded.push(&self.secrets.scrub(text));
        bounded.finish()
    }

    /// For text that arrives in pieces, and is masked already.
    pub fn stream(&self) -> Bounded {
        Bounded {
            cap: self.cap,
            folder: self.folder.clone(),
            head: String::new(),
            tail: String::new(),
            total: 0,
            kept: None,
        }
    }
}

impl Bounded {
    pub fn push(&mut self, text: &str) {
        self.total += text.len() as u64;
        if self.total <= self.cap as u64 {
            self.head.push_str(text);
            return;
        }
        if self.kept.is_none() {
            self.kept = Some(KeptOutput::create(&self.folder));
            self.tail = std::mem::take(&mut self.head);
            self.keep(&self.tail.clone());
            self.head =
                text::head(&[&self.tail, text::head(text, self.cap)].concat(), self.cap).to_owned();
        }
        self.keep(text);
        self.tail.push_str(text::tail(text, self.cap));
        let excess = self.tail.len() - text::tail(&self.tail, self.cap).len();
        self.tail.drain(..excess);
    }

    /// Like `finish`, on the thread that serves sessions. Keeping output means trimming all sessions'.
    pub async fn finish_without_blocking(self) -> String {
        if self.kept.is_some() { blocking(|| self.finish()).await } else { self.finish() }
    }

    pub fn finish(self) -> String {
        let Some(kept) = self.kept else {
            return self.head;
        };
        let note = match kept.and_then(|kept| kept.finish(&self.folder, self.total)) {
            Ok(place) => format!("\n[{place}]"),
            Err(error) => format!("\n[The whole output could not be kept: {error}]"),
        };
        text::join_ends(&self.head, &self.tail, self.total, self.cap.saturating_sub(note.len()))
            + &note
    }

    fn keep(&mut self, text: &str) {
        if let Some(Ok(kept)) = &mut self.kept
            && let Err(error) = kept.push(text)
        {
            self.kept = Some(Err(error));
        }
    }
}
