//! Tells the user which of their files have no effect, and why, without nagging.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use crate::agent::session::Session;
use crate::base::{blocking, private, text};
use crate::host::Event;
use crate::knowledge::Remark;

/// `/context` lists them all.
const MAX_TOLD: usize = 10;

/// A fault is told once in each session, until it is mended. What is by design is told once for good.
pub async fn tell(session: &Session, remarks: Vec<Remark>) {
    // A subagent reads the same files as its parent.
    if session.parent.is_some() {
        return;
    }
    let mut faults = Vec::new();
    let mut by_design = Vec::new();
    for remark in remarks.into_iter().filter(|remark| session.notices.is_news(remark.text())) {
        match remark {
            Remark::Fault(text) => faults.push(text),
            Remark::ByDesign(text) => by_design.push(text),
        }
    }
    for text in first_few(faults) {
        session.emit(Event::warning(text)).await;
    }
    for text in first_few(untold(session, by_design).await) {
        session.emit(Event::info(text)).await;
    }
}

/// Those of `texts` that no session has told yet. They count as told from now on.
pub async fn untold(session: &Session, mut texts: Vec<String>) -> Vec<String> {
    if texts.is_empty() {
        return texts;
    }
    let folder = session.config().env.home.data.join("told");
    blocking(move || {
        texts.retain(|text| mark_as_told(&folder, text));
        texts
    })
    .await
}

/// Returns false if it was marked already. Where no mark can be left, each session tells it.
fn mark_as_told(folder: &Path, text: &str) -> bool {
    let _ = private::create_dir(folder);
    let marked = File::create_new(folder.join(text::digest(text)));
    !marked.is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
}

fn first_few(mut texts: Vec<String>) -> Vec<String> {
    if texts.len() > MAX_TOLD {
        let more = texts.split_off(MAX_TOLD - 1).len();
        texts.push(format!("There are {more} more such files; /context lists them."));
    }
    texts
}
