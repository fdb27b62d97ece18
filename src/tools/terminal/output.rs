//! A command's output on its way to people and models.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::screen::Screen;
use crate::base::secrets::Secrets;
use crate::base::text;
use crate::host::Event;
use crate::tools::Context;

/// Live output comes at most this often, and at most this much at a time.
const LIVE_INTERVAL: Duration = Duration::from_millis(100);
const LIVE_BYTES: usize = 16 << 10;

/// Shows output as a terminal would, and takes out secrets, wherever the pieces split them.
pub struct Cleaner {
    screen: Screen,
    secrets: Arc<Secrets>,
    /// An ending at which a secret could have started.
    held: String,
}

/// Output that waits to be shown.
pub struct Live<'a> {
    call_id: Option<&'a str>,
    cleaner: Cleaner,
    pending: String,
    pub has_news: bool,
    pub due: Instant,
    has_begun: bool,
}

impl Cleaner {
    pub fn new(secrets: &Arc<Secrets>) -> Self {
        Self { screen: Screen::default(), secrets: Arc::clone(secrets), held: String::new() }
    }

    /// Returns the text that later output can no longer change.
    pub fn push(&mut self, piece: &str) -> String {
        let settled = self.screen.push(piece);
        self.scrub(&settled)
    }

    /// The rest as it is now, with its secrets, and so not to be shown.
    pub fn peek(&self) -> String {
        self.screen.unseen()
    }

    /// Returns the rest as it is now.
    pub fn take(&mut self) -> String {
        let rest = self.screen.take();
        self.scrub(&rest)
    }

    pub fn finish(&mut self) -> String {
        let rest = self.screen.finish();
        self.scrub(&rest) + &std::mem::take(&mut self.held)
    }

    fn scrub(&mut self, text: &str) -> String {
        let mut scrubber = self.secrets.scrubber();
        let safe = scrubber.push(&(std::mem::take(&mut self.held) + text));
        self.held = scrubber.finish();
        safe
    }
}

impl<'a> Live<'a> {
    /// With no call, nothing is shown.
    pub fn new(call_id: Option<&'a str>, cx: &Context) -> Self {
        Self {
            call_id,
            cleaner: Cleaner::new(&cx.secrets),
            pending: String::new(),
            has_news: false,
            due: Instant::now() + LIVE_INTERVAL,
            has_begun: false,
        }
    }

    pub fn push(&mut self, piece: &str) {
        if self.call_id.is_some() {
            let settled = self.cleaner.push(piece);
            self.add(&settled);
            self.has_news = true;
        }
    }

    pub async fn show(&mut self, cx: &Context) {
        // What has been shown cannot be replaced, so each frame would be a line of its own.
        if !self.cleaner.screen.only_redraws() {
            let rest = self.cleaner.take();
            self.add(&rest);
        }
        self.emit(cx).await;
        self.has_news = false;
        self.due = Instant::now() + LIVE_INTERVAL;
    }

    /// Shows the rest, unless the command was so quick that its result shows all.
    pub async fn finish(mut self, cx: &Context) {
        if self.has_begun {
            let rest = self.cleaner.finish();
            self.add(&rest);
            self.emit(cx).await;
        }
    }

    fn add(&mut self, text: &str) {
        self.pending.push_str(text);
        if self.pending.len() > LIVE_BYTES {
            self.pending = format!("[…]\n{}", text::tail(&self.pending, LIVE_BYTES / 2));
        }
    }

    async fn emit(&mut self, cx: &Context) {
        if let Some(id) = self.call_id
            && !self.pending.is_empty()
        {
            self.has_begun = true;
            let text = std::mem::take(&mut self.pending);
            cx.host.emit(Event::ToolProgress { id: id.to_owned(), text }).await;
        }
    }
}
