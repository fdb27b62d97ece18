//! What the user needs to hear once in a session, however often it comes up.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::host::{Event, EventSink};

pub struct Notices {
    events: Arc<dyn EventSink>,
    told: Mutex<HashSet<String>>,
}

impl Notices {
    pub fn new(events: Arc<dyn EventSink>) -> Self {
        Self { events, told: Mutex::default() }
    }

    pub async fn warn_once(&self, text: String) {
        if self.is_news(&text) {
            self.events.emit(Event::warning(text)).await;
        }
    }

    pub async fn inform_once(&self, text: String) {
        if self.is_news(&text) {
            self.events.emit(Event::info(text)).await;
        }
    }

    /// Whether `text` has not come up before. It has from now on.
    pub fn is_news(&self, text: &str) -> bool {
        self.told.lock().insert(text.to_owned())
    }
}
