//! Keeps a result within the model's cap, in bounded memory, and the whole of it in a file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use crate::base::secrets::Secrets;
use crate::base::{private, text};

const MAX_KEPT: u64 = 20_000_000;

#[derive(Clone)]
pub struct ResultLimit {
    /// The most bytes of a result that the model gets.
    pub cap: usize,
    /// Where longer output is kept.
    folder: PathBuf,
    secrets: Arc<Secrets>,
}

pub struct Bounded<'a> {
    cap: usize,
    folder: &'a Path,
    head: String,
    tail: String,
    total: u64,
    kept: Option<io::Result<Kept>>,
}

struct Kept {
    file: NamedTempFile,
    digest: blake3::Hasher,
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
    pub fn stream(&self) -> Bounded<'_> {
        Bounded {
            cap: self.cap,
            folder: &self.folder,
            head: String::new(),
            tail: String::new(),
            total: 0,
            kept: None,
        }
    }
}

impl Bounded<'_> {
    pub fn push(&mut self, text: &str) {
        self.total += text.len() as u64;
        if self.total <= self.cap as u64 {
            self.head.push_str(text);
            return;
        }
        if self.kept.is_none() {
            self.kept = Some(Kept::create(self.folder));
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

    pub fn finish(self) -> String {
        let Some(kept) = self.kept else {
            return self.head;
        };
        let part = if self.total > MAX_KEPT { "first 20 MB are" } else { "whole output is" };
        let note = match kept.and_then(|kept| kept.persist(self.folder)) {
            Ok(path) => format!("\n[The {part} in {}]", path.display()),
            Err(error) => format!("\n[The whole output could not be kept: {error}]"),
        };
        text::join_ends(&self.head, &self.tail, self.total, self.cap.saturating_sub(note.len()))
            + &note
    }

    fn keep(&mut self, text: &str) {
        if let Some(Ok(kept)) = &mut self.kept {
            let text = text::head(text, MAX_KEPT.saturating_sub(kept.digest.count()) as usize);
            kept.digest.update(text.as_bytes());
            if let Err(error) = kept.file.write_all(text.as_bytes()) {
                self.kept = Some(Err(error));
            }
        }
    }
}

impl Kept {
    fn create(folder: &Path) -> io::Result<Self> {
        private::create_dir(folder)?;
        Ok(Self { file: NamedTempFile::new_in(folder)?, digest: blake3::Hasher::new() })
    }

    /// Named by its content, so that the same output makes the same result.
    fn persist(self, folder: &Path) -> io::Result<PathBuf> {
        let path = folder.join(format!("{}.txt", &self.digest.finalize().to_hex()[..12]));
        self.file.persist(&path)?;
        Ok(path)
    }
}
