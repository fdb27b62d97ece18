//! The life of an edit, which `write_file` and `patch` share: a diff first, then exactly that diff.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;

use super::files::Loaded;
use super::{Action, Context, Output, Run};
use crate::base::secrets::MASK;
use crate::base::{blocking, text};
use crate::host::Event;
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::{Effect, Verdict};
use crate::workspace::checkpoint::{Change, Checkpoints};
use crate::workspace::text::TextFile;

/// Diffs carry whole texts, so that editors place them truly. Past this size they carry an excerpt.
const MAX_DIFF_BYTES: usize = 1 << 20;
const EXCERPT_MARGIN: usize = 1_000;

/// How a tool turns a file's text into its next text.
pub trait Rewrite: Send + Sync + 'static {
    const VERB: &str;

    /// `is_as_seen` is false if the file has changed since the model last read it.
    /// Returns the new file and what to tell the model once it is written.
    fn apply(
        &self,
        name: &str,
        current: Option<&TextFile>,
        is_as_seen: bool,
    ) -> Result<(TextFile, String), String>;
}

pub struct Edit<R> {
    rewrite: Arc<R>,
    path: PathBuf,
    name: String,
    call: Call,
    planned: Option<Planned>,
}

struct Planned {
    current: Loaded,
    next: TextFile,
    report: String,
    is_as_seen: bool,
}

impl<R: Rewrite> Edit<R> {
    pub fn action(path: &str, rewrite: R, cx: &Context) -> Result<Box<dyn Action>, String> {
        let path = cx.path(path);
        let name = cx.display(&path);
        let call = Call::new(CallKind::Edit, format!("{} {name}", R::VERB)).at(&path, None);
        Ok(Box::new(Self { rewrite: Arc::new(rewrite), path, name, call, planned: None }))
    }

    async fn load(&self, cx: &Context) -> Result<Loaded, String> {
        let loaded = cx.cancel.run_until_cancelled(cx.load(&self.path)).await;
        loaded
            .ok_or("Cancelled before anything was changed.")?
            .map_err(|error| error.explain(&self.name))
    }

    fn show(&mut self, cx: &Context, old: Option<&TextFile>, new: &TextFile) {
        let (old, new) = (old.map(TextFile::text), new.text());
        let same_start = common_bytes(old.unwrap_or_default().bytes(), new.bytes());
        let line = text::head(new, same_start).matches('\n').count() + 1;
        let (old, new) = excerpt(old, new, same_start);
        let scrub = |text| cx.config.secrets.scrub(text).into_owned();
        let diff =
            CallDetail::Diff { path: self.path.clone(), old: old.map(scrub), new: scrub(new) };
        self.call = Call::new(CallKind::Edit, &self.call.title)
            .at(&self.path, line.try_into().ok())
            .with(diff);
    }
}

#[async_trait]
impl<R: Rewrite> Action for Edit<R> {
    fn call(&self) -> Call {
        self.call.clone()
    }

    fn effect(&self) -> Effect {
        Effect::Write(self.path.clone())
    }

    async fn preview(&mut self, cx: &Context, _: &Verdict) -> Result<(), String> {
        let current = self.load(cx).await?;
        let (rewrite, name, seen) =
            (Arc::clone(&self.rewrite), self.name.clone(), cx.seen.get(&current.real).cloned());
        let planned = blocking(move || {
            let is_as_seen = seen
                .zip(current.file.as_ref())
                .is_none_or(|(seen, file)| seen == file_digest(file));
            let (next, report) = rewrite.apply(&name, current.file.as_ref(), is_as_seen)?;
            Ok::<_, String>(Planned { current, next, report, is_as_seen })
        });
        let planned = planned.await?;
        let masks = |file: &TextFile| file.text().matches(MASK).count();
        if masks(&planned.next) > planned.current.file.as_ref().map_or(0, masks) {
            return Err(format!(
                "`{MASK}` stands for a secret, and writing it would destroy that. Use patch around it."
            ));
        }
        cx.goes_through_editor(&self.path, &planned.current, &planned.next)?;
        self.show(cx, planned.current.file.as_ref(), &planned.next);
        self.planned = Some(planned);
        Ok(())
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let planned = self.planned.take().ok_or("The edit was not previewed.")?;
        let current = self.load(cx).await?;
        if (&current.file, &current.real) != (&planned.current.file, &planned.current.real) {
            return Err(format!(
                "{} changed while this edit was waiting, so nothing was written. Read it again.",
                self.name
            ));
        }
        let new_folders = missing_parents(&current.real);
        let written = cx.save(&self.path, &current, planned.next.clone()).await?;
        let mut report = planned.report;
        if written.text() != planned.next.text() {
            report.push_str(" The editor then changed it, probably by formatting: read it before the next edit.");
            self.show(cx, current.file.as_ref(), &written);
        }
        // A change that the model has not read stays unseen, so that `write_file` still spares it.
        let seen = planned.is_as_seen.then(|| (current.real.clone(), file_digest(&written)));
        let changes = checkpoint(cx, move |store| {
            let before = current.file.as_ref().map(TextFile::bytes);
            store.edit(&current.real, before, written.bytes(), &new_folders)
        })
        .await;
        Ok(Output { seen, changes, ..Output::text(report) })
    }
}

/// The same whether the text came from the disk or from a buffer that normalises line ends.
pub fn file_digest(file: &TextFile) -> String {
    text::digest(&file.text().replace("\r\n", "\n"))
}

/// Keeps a write for `/undo`. A checkpoint that fails stops nothing, but the user hears of it.
pub async fn checkpoint(
    cx: &Context,
    keep: impl FnOnce(&Checkpoints) -> Result<Vec<Change>, String> + Send + 'static,
) -> Vec<Change> {
    let bench = Arc::clone(&cx.bench);
    let kept = blocking(move || bench.checkpoints.as_ref().map_or(Ok(Vec::new()), keep));
    match kept.await {
        Ok(changes) => changes,
        Err(cause) => {
            cx.bench
                .host
                .emit(Event::warning(format!("/undo will not cover this edit: {cause}")))
                .await;
            Vec::new()
        }
    }
}

/// Outermost first.
pub fn missing_parents(path: &Path) -> Vec<PathBuf> {
    let mut missing: Vec<_> = path
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists())
        .map(Path::to_owned)
        .collect();
    missing.reverse();
    missing
}

fn excerpt<'a>(
    old: Option<&'a str>,
    new: &'a str,
    same_start: usize,
) -> (Option<&'a str>, &'a str) {
    let before = old.unwrap_or_default();
    if before.len().max(new.len()) <= MAX_DIFF_BYTES {
        return (old, new);
    }
    let same_end =
        common_bytes(before.bytes().skip(same_start).rev(), new.bytes().skip(same_start).rev());
    let changed_part = |whole: &'a str| {
        let without_end = text::head(whole, whole.len() - same_end.saturating_sub(EXCERPT_MARGIN));
        let part = text::tail(
            without_end,
            without_end.len().saturating_sub(same_start.saturating_sub(EXCERPT_MARGIN)),
        );
        text::head(part, 8 * MAX_DIFF_BYTES)
    };
    (old.map(changed_part), changed_part(new))
}

fn common_bytes(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}
