//! What the tools that edit text share: a diff first, then exactly that diff.

use std::path::PathBuf;

use async_trait::async_trait;

use super::{Content, Edit, FileChange, Loaded, stand_ins, write};
use crate::base::blocking;

use crate::message::{Call, CallKind};
use crate::policy::{Effect, Permit};
use crate::tools::{Action, Context, Output, Run};
use crate::workspace::text::TextFile;

/// Turns files as they are into an edit, and into what the model is told once that is made.
type Planner = Box<dyn FnOnce(Vec<Loaded>) -> Result<(Edit, String), String> + Send + Sync>;

pub struct EditAction {
    call: Call,
    paths: Vec<PathBuf>,
    planner: Option<Planner>,
    planned: Option<(Edit, String)>,
}

impl EditAction {
    /// `planner` is given one file for each of `paths`.
    pub fn new(title: String, paths: Vec<PathBuf>, planner: Planner) -> Self {
        let call =
            paths.iter().fold(Call::new(CallKind::Edit, title), |call, path| call.at(path, None));
        Self { call, paths, planner: Some(planner), planned: None }
    }

    /// An edit that gives one file a new text.
    pub fn rewrite(
        title: String,
        path: PathBuf,
        rewrite: impl FnOnce(&Loaded) -> Result<(TextFile, String), String> + Send + Sync + 'static,
    ) -> Self {
        let planner = |mut files: Vec<Loaded>| {
            let current = files.pop().ok_or("The file was not loaded.")?;
            let (next, report) = rewrite(&current)?;
            let mut edit = Edit::default();
            edit.write(current, Content::Text(next));
            Ok((edit, report))
        };
        Self::new(title, vec![path], Box::new(planner))
    }
}

#[async_trait]
impl Action for EditAction {
    fn call(&self) -> Call {
        self.call.clone()
    }

    fn effects(&self) -> Vec<Effect> {
        self.paths.iter().cloned().map(Effect::Write).collect()
    }

    async fn preview(&mut self, cx: &Context, _: &Permit) -> Result<(), String> {
        let planner = self.planner.take().ok_or("The edit was previewed twice.")?;
        let mut files = Vec::new();
        for path in &self.paths {
            files.push(cx.files.load_text(path).await?);
        }
        let (edit, report, diffs) = blocking(move || {
            let (edit, report) = planner(files)?;
            edit.changes.iter().try_for_each(refuse_stand_ins)?;
            let diffs = edit.diffs();
            Ok::<_, String>((edit, report, diffs))
        })
        .await?;
        for change in &edit.changes {
            write::route(&cx.files, change)?;
        }
        self.call.set_diffs(diffs);
        self.planned = Some((edit, report));
        Ok(())
    }

    async fn run(&mut self, _: &Context, _: Run<'_>) -> Result<Output, String> {
        let (edit, report) = self.planned.take().ok_or("The edit was not previewed.")?;
        Ok(Output { edit: Some(edit), ..Output::text(report) })
    }
}

fn refuse_stand_ins(change: &FileChange) -> Result<(), String> {
    match change.text_after() {
        Some(new) if change.moved_from.is_none() => {
            stand_ins::refuse(change.before.file.as_ref().map(TextFile::text), new.text())
        }
        _ => Ok(()),
    }
}
