//! Earlier prompts, for the Up key. They come from the folder's stored sessions, so there is no
//! second copy to keep secrets out of, or to delete.

use std::path::{Path, PathBuf};

use super::editor::Editor;
use super::mentions;
use crate::base::blocking;
use crate::store::{Record, Store};

const MAX_SESSIONS: usize = 10;

pub struct History {
    /// Where the stored prompts are, until they are first wanted.
    unread: Option<(Store, PathBuf)>,
    /// Newest first.
    entries: Vec<String>,
    /// The entry on show, and the draft that it stands in for.
    place: Option<(usize, String)>,
}

impl History {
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

/// Newest first. A session that cannot be read adds nothing.
fn stored_prompts(store: &Store, folder: &Path) -> Vec<String> {
    let page = store.list(Some(folder), None);
    let sessions = page.into_iter().flat_map(|page| page.sessions);
    let records = sessions
        .take(MAX_SESSIONS)
        .filter_map(|listing| store.session(&listing.id).ok()?.records().ok())
        .flat_map(|records| records.into_iter().rev());
    let prompts = records.map(|(_, record)| match record {
        Record::User(user) => mentions::typed_text(&user.shown),
        Record::SlashCommand { shown, .. } => mentions::typed_text(&shown),
        _ => String::new(),
    });
    prompts.filter(|text| !text.is_empty()).collect()
}
