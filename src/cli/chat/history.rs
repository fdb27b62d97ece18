//! Earlier prompts, for the Up key. They come from the folder's stored sessions, so there is no
//! second copy to keep secrets out of, or to delete.

use std::path::{Path, PathBuf};

use super::editor::Editor;
use super::mentions;
use crate::base::blocking;
use crate::store::{Record, Store};

const MAX_SESSIONS: usize = 10;

pub struct PromptHistory {
    /// The store and the folder whose prompts have not been read yet. They are read on first use.
    unread: Option<(Store, PathBuf)>,
    /// Newest first.
    entries: Vec<String>,
    /// The entry on show, and the draft that it stands in for.
    place: Option<(usize, String)>,
}

impl PromptHistory {
    pub fn new(store: Store, folder: PathBuf) -> Self {
        Self { unread: Some((store, folder)), entries: Vec::new(), place: None }
    }

    pub fn add(&mut self, text: &str) {
        self.entries.retain(|entry| entry != text);
        self.entries.insert(0, text.to_owned());
        self.place = None;
    }

    pub fn rewind(&mut self) {
        self.place = None;
    }

    pub async fn older(&mut self, editor: &mut Editor) {
        let next = self.place.as_ref().map_or(0, |(index, _)| index + 1);
        if next >= self.entries.len()
            && let Some((store, folder)) = self.unread.take()
        {
            for prompt in blocking(move || stored_prompts(&store, &folder)).await {
                if !self.entries.contains(&prompt) {
                    self.entries.push(prompt);
                }
            }
        }
        if let Some(entry) = self.entries.get(next) {
            let draft = self.place.take().map_or(editor.text(), |(_, draft)| draft);
            self.place = Some((next, draft));
            editor.set(entry.clone());
        }
    }

    pub fn newer(&mut self, editor: &mut Editor) {
        match self.place.take() {
            None => {}
            Some((0, draft)) => editor.set(draft),
            Some((index, draft)) => {
                editor.set(self.entries.get(index - 1).cloned().unwrap_or_default());
                self.place = Some((index - 1, draft));
            }
        }
    }
}

/// Reads the prompts of the folder's latest sessions, newest first. An unreadable session adds
/// none.
fn stored_prompts(store: &Store, folder: &Path) -> Vec<String> {
    let Ok(page) = store.list(Some(folder), None) else {
        return Vec::new();
    };
    let mut prompts = Vec::new();
    for listing in page.sessions.iter().take(MAX_SESSIONS) {
        let Ok(records) = store.session(&listing.id).and_then(|file| file.records()) else {
            continue;
        };
        for (_, record) in records.into_iter().rev() {
            match record {
                Record::User(user) => prompts.push(mentions::typed_text(&user.shown)),
                Record::SlashCommand { shown, .. } => prompts.push(mentions::typed_text(&shown)),
                _ => {}
            }
        }
    }
    prompts.retain(|text| !text.is_empty());
    prompts
}
