//! The errors that one session's model has yet to hear of.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Change;
use super::problem::{self, Problem};
use crate::base::secrets::Secrets;

const MAX_LISTED: usize = 20;
const MAX_MESSAGE_CHARS: usize = 200;

#[derive(Clone, Default)]
pub struct Mailbox(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    files: BTreeMap<String, Untold>,
    failures: Vec<String>,
}

#[derive(Default)]
struct Untold {
    problems: Vec<Problem>,
    /// Until the file's latest check is done, its problems may be about a text that is gone.
    latest_check: Option<CancellationToken>,
}

/// One edit's changes, on their way to one server. It is done when it is dropped.
pub struct Check {
    pub(super) changes: Vec<Change>,
    mailbox: Mailbox,
    _done: DropGuard,
}

impl Check {
    pub(super) fn mailbox(&self) -> &Mailbox {
        &self.mailbox
    }
}

impl Mailbox {
    /// A check whose findings come here, and a token that is cancelled once it is done.
    pub fn expect(&self, changes: Vec<Change>) -> (Check, CancellationToken) {
        let done = CancellationToken::new();
        let mut contents = self.0.lock();
        for change in &changes {
            contents.files.entry(change.name.clone()).or_default().latest_check =
                Some(done.clone());
        }
        (Check { changes, mailbox: self.clone(), _done: done.clone().drop_guard() }, done)
    }

    /// The new errors as text for the model, if there are any. Each is given once.
    pub fn take(&self, secrets: &Secrets) -> Option<String> {
        let mut lines = Vec::new();
        self.0.lock().files.retain(|name, untold| {
            if untold.latest_check.as_ref().is_some_and(|done| !done.is_cancelled()) {
                return true;
            }
            for Problem { line, message, .. } in &untold.problems {
                let message = secrets.one_line(message, MAX_MESSAGE_CHARS);
                lines.push(format!("{name}:{line}: {message}"));
            }
            false
        });
        if lines.len() > MAX_LISTED {
            let more = lines.drain(MAX_LISTED..).count();
            lines.push(format!("… and {more} more"));
        }
        if lines.is_empty() {
            return None;
        }
        Some(format!(
            "The language server reports new errors after your edit:\n{}",
            lines.join("\n")
        ))
    }

    /// What the user should hear of servers that did not work.
    pub fn take_failures(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().failures)
    }

    /// Adds the `new` ones among a file's `current` errors, and forgets those that have been mended.
    pub(super) fn post(&self, name: &str, current: &[Problem], new: &[Problem]) {
        let mut contents = self.0.lock();
        let untold = &mut contents.files.entry(name.to_owned()).or_default().problems;
        untold.extend_from_slice(new);
        (*untold, _) = problem::split(current, untold);
    }

    pub(super) fn post_failure(&self, failure: String) {
        self.0.lock().failures.push(failure);
    }
}
