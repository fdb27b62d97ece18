//! What the user sent, checked and made into what the model reads.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::agent::Error;
use crate::agent::session::Session;
use crate::agent::step::StepConfig;
use crate::base::{blocking, blocking_if_large, text};
use crate::config::Mode;
use crate::knowledge::commands::Mentioned;
use crate::message::{Block, Part};
use crate::policy::{Effect, Ruling};
use crate::store::{Sighting, User};
use crate::tools::Context;
use crate::tools::files::sighting;
use crate::workspace::image;

/// A message from the user that any provider will take.
#[derive(Clone, Default)]
pub struct Prompt {
    blocks: Vec<Block>,
    /// What the model reads in place of the text that the user typed, for a slash command.
    expansion: Option<String>,
    /// The files that such a command mentions.
    files: Vec<Block>,
}

impl Prompt {
    pub async fn new(mut blocks: Vec<Block>) -> Result<Self, Error> {
        if blocks
            .iter()
            .all(|block| matches!(block, Block::Text { text } if text.trim().is_empty()))
        {
            return Err(Error::Invalid("The prompt is empty".into()));
        }
        for block in &mut blocks {
            if let Block::Image(image) = block {
                let data = std::mem::take(&mut image.data);
                let fitted = blocking(move || image::fit_base64(&data)).await;
                *image = fitted.map_err(|cause| {
                    Error::Invalid(format!("The image cannot be used: {cause}"))
                })?;
            }
        }
        Ok(Self { blocks, ..Self::default() })
    }

    /// The typed text, with each attachment named where it stood.
    pub fn text(&self) -> String {
        let mut line = String::new();
        let mut after_text = false;
        for block in &self.blocks {
            let (piece, is_text) = match block {
                Block::Text { text } => (text.clone(), true),
                Block::Link { uri, .. } | Block::Resource { uri, .. } => {
                    (format!("@{}", short_name(uri)), false)
                }
                Block::Image(_) => continue,
            };
            if !line.is_empty()
                && !line.ends_with(char::is_whitespace)
                && !piece.starts_with(char::is_whitespace)
            {
                line.push(if is_text && after_text { '\n' } else { ' ' });
            }
            line.push_str(&piece);
            after_text = is_text;
        }
        line
    }

    pub fn expanded_to(self, expansion: String) -> Self {
        Self { expansion: Some(expansion), ..self }
    }

    pub fn with_files(self, files: Vec<Mentioned>) -> Self {
        let is_attached = |wanted: &str| {
            self.blocks.iter().any(|block| {
                matches!(block, Block::Link { uri, .. } | Block::Resource { uri, .. } if uri == wanted)
            })
        };
        let block = |Mentioned { path, text }| {
            let uri = String::from(url::Url::from_file_path(&path).ok()?);
            match text {
                _ if is_attached(&uri) => None,
                Some(text) => Some(Block::Resource { uri, text }),
                None => Some(Block::Link { name: short_name(&uri), uri }),
            }
        };
        let files = files.into_iter().filter_map(block).collect();
        Self { files, ..self }
    }

    /// The record of this message, with the files that it mentions inlined.
    pub async fn read_in(
        self,
        session: &Session,
        config: &StepConfig,
        cancel: &CancellationToken,
    ) -> User {
        let blocks = self.blocks.iter().chain(&self.files);
        let attachments = blocks
            .clone()
            .filter(|block| matches!(block, Block::Link { .. } | Block::Resource { .. }));
        let cx = session.tool_context(config.result_cap(attachments.count()), cancel);
        let typed = self.expansion.clone().unwrap_or_else(|| self.text());
        let mut user = User::default();
        if !typed.trim().is_empty() {
            user.content.push(Part::text(typed));
        }
        for block in blocks {
            let (uri, given) = match block {
                Block::Text { .. } => continue,
                Block::Image(image) => {
                    user.content.push(Part::Image(image.clone()));
                    continue;
                }
                Block::Resource { uri, text } => (uri.clone(), Some(text.clone())),
                Block::Link { uri, .. } => (uri.clone(), None),
            };
            let linked = linked(&uri, session, &cx).await;
            let cx = cx.clone();
            let (part, seen) = blocking(move || attach(&uri, given.as_deref(), linked, &cx)).await;
            user.content.push(part);
            user.seen.extend(seen);
        }
        User { shown: self.blocks, ..user }
    }
}

/// The lines of a local file that a URI names.
struct Linked {
    text: String,
    sighting: Sighting,
}

/// What the model reads for one attachment, and what it has thereby seen of a file. `given` is the
/// text that the client sent along, if it sent any.
fn attach(
    uri: &str,
    given: Option<&str>,
    linked: Result<Linked, String>,
    cx: &Context,
) -> (Part, Option<Sighting>) {
    let name = long_name(uri);
    let text = match (given, &linked) {
        (Some(text), _) => text,
        (None, Ok(linked)) => &linked.text,
        (None, Err(reason)) => {
            return (
                Part::text(format!("[{name} was mentioned, and is not included: {reason}]")),
                None,
            );
        }
    };
    let part =
        Part::text(format!("Attached, {name}:\n{}", text::fenced("", &cx.limit.bound(text))));
    let Ok(linked) = &linked else {
        return (part, None);
    };
    let mut sighting = linked.sighting.clone();
    // An editor may send an outline in place of a long file, and we may have cut its middle.
    if !text.lines().eq(linked.text.lines()) || text.len() > cx.limit.cap {
        sighting.lines = 0..0;
    }
    (part, Some(sighting))
}

/// Only what the agent could read unasked is inlined. Nothing is fetched.
async fn linked(uri: &str, session: &Session, cx: &Context) -> Result<Linked, String> {
    let (path, lines) = file_link(uri).ok_or("it is not a local file")?;
    let mode = if session.mode() == Mode::FullAccess { Mode::FullAccess } else { Mode::Default };
    let policy = Arc::clone(&session.surroundings().policy);
    let read = Effect::Read(path.clone());
    if blocking(move || policy.judge(mode, &read).ruling).await != Ruling::Allow {
        return Err("reading it needs approval; use read_file".into());
    }
    let loaded = cx.cancel.run_until_cancelled(cx.files.load(&path)).await;
    let loaded = loaded.ok_or("the turn was cancelled")?.map_err(|error| error.explain("it"))?;
    let file = loaded.file.ok_or("it does not exist")?;
    let wanted = lines.map_or(0..usize::MAX, |lines| lines.start().saturating_sub(1)..*lines.end());
    let excerpt = blocking_if_large(file.bytes().len(), move || {
        let text = file.text().split_inclusive('\n').take(wanted.end).skip(wanted.start).collect();
        Linked { text, sighting: sighting(&loaded.real, &file, wanted) }
    });
    Ok(excerpt.await)
}

/// The path of a `file:` URI, and the lines in a fragment such as `#L9`, `#L9:15` or `#L9-L15`.
fn file_link(uri: &str) -> Option<(PathBuf, Option<RangeInclusive<usize>>)> {
    let url = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    let lines = url.fragment().and_then(|fragment| {
        let mut numbers = fragment
            .split([':', '-'])
            .map(|number| number.trim_start_matches('L').parse::<usize>().ok());
        let first = numbers.next()??;
        let last = numbers.next().unwrap_or(Some(first))?;
        Some(first.min(last)..=first.max(last))
    });
    Some((url.to_file_path().ok()?, lines))
}

fn long_name(uri: &str) -> String {
    match file_link(uri) {
        Some((path, Some(lines))) => {
            format!("{} (lines {}-{})", path.display(), lines.start(), lines.end())
        }
        Some((path, None)) => path.display().to_string(),
        None => text::one_line(uri, 300),
    }
}

fn short_name(uri: &str) -> String {
    let name =
        file_link(uri).and_then(|(path, _)| Some(path.file_name()?.to_string_lossy().into_owned()));
    name.unwrap_or_else(|| text::one_line(uri, 300))
}
