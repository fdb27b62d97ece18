//! Messages that the user adds to a running turn.

use parking_lot::Mutex;

use crate::agent::Prompt;

/// It is closed, and so holds `None`, whenever no turn would read it. Checking and closing are one
/// move, so that no message is accepted and then never read.
#[derive(Default)]
pub struct Inbox(Mutex<Option<Vec<Prompt>>>);

impl Inbox {
    pub fn open(&self) {
        *self.0.lock() = Some(Vec::new());
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Gives the message back if the inbox is closed.
    pub fn deliver(&self, prompt: Prompt) -> Result<(), Prompt> {
        match &mut *self.0.lock() {
            Some(waiting) => waiting.push(prompt),
            None => return Err(prompt),
        }
        Ok(())
    }

    pub fn take_all(&self) -> Vec<Prompt> {
        self.0.lock().as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn take_one_or_close(&self) -> Option<Prompt> {
        let mut inbox = self.0.lock();
        inbox.take_if(|waiting| waiting.is_empty());
        inbox.as_mut().map(|waiting| waiting.remove(0))
    }

    /// Returns whether it is now closed.
    pub fn close_if_empty(&self) -> bool {
        let mut inbox = self.0.lock();
        inbox.take_if(|waiting| waiting.is_empty());
        inbox.is_none()
    }

    /// Returns the messages that were never read.
    pub fn close(&self) -> Vec<Prompt> {
        self.0.lock().take().unwrap_or_default()
    }
}
