//! A command's output on its way to people and models.

use std::time::Duration;

use anstream::adapter::StripStr;
use tokio::time::Instant;

use crate::base::secrets::{Scrubber, Secrets};
use crate::base::text;
use crate::host::Event;
use crate::tools::Context;

/// Live output comes at most this often, and at most this much at a time.
const LIVE_INTERVAL: Duration = Duration::from_millis(100);
const LIVE_BYTES: usize = 16 << 10;

/// Takes out terminal codes and secrets, wherever the pieces split them.
pub struct Cleaner<'a>(StripStr, Scrubber<'a>);

/// Output that waits to be shown.
pub struct Live<'a> {
    call_id: Option<&'a str>,
    pub pending: String,
    pub due: Instant,
    pub has_begun: bool,
}

impl<'a> Cleaner<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self(StripStr::new(), secrets.scrubber())
    }

    pub fn push(&mut self, piece: &str) -> String {
        self.1.push(&self.0.strip_next(piece).collect::<String>())
    }

    /// What was held back because a secret could have started there.
    pub fn finish(self) -> String {
        self.1.finish()
    }
}

impl<'a> Live<'a> {
    pub fn new(call_id: Option<&'a str>) -> Self {
        Self {
            call_id,
            pending: String::new(),
            due: Instant::now() + LIVE_INTERVAL,
            has_begun: false,
        }
    }

    pub fn push(&mut self, text: &str) {
        if self.call_id.is_some() {
            self.pending.push_str(text);
        }
        if self.pending.len() > LIVE_BYTES {
            self.pending = format!("[…]\n{}", text::tail(&self.pending, LIVE_BYTES / 2));
        }
    }

    pub async fn show(&mut self, cx: &Context) {
        if let Some(id) = self.call_id.filter(|_| !self.pending.is_empty()) {
            self.has_begun = true;
            cx.host
                .emit(Event::ToolProgress {
                    id: id.to_owned(),
                    text: std::mem::take(&mut self.pending),
                })
                .await;
        }
        self.due = Instant::now() + LIVE_INTERVAL;
    }
}
