//! What the user sent, checked, made into what the model reads, and stored.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::Error;
use super::setup::Setup;
use super::turn_state::Turn;
use crate::base::{blocking, text};
use crate::config::Mode;
use crate::message::{Block, Part};
use crate::policy::{Effect, Ruling};
use crate::store::{Record, User};
use crate::tools::{Context, file_digest};
use crate::workspace::image;

/// A message from the user that any provider will take.
#[derive(Clone)]
pub struct Prompt {
    pub(super) blocks: Vec<Block>,
    /// What the model reads in place of the text that the user typed, for a slash command.
    pub(super) expansion: Option<String>,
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
        Ok(Self { blocks, expansion: None })
    }

    /// The typed text, with each attachment named where it stood.
    pub(super) fn text(&self) -> String {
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
}

impl Turn<'_> {
    pub async fn store_prompt(&mut self, prompt: Prompt) -> Result<(), Error> {
        self.has_prompt = true;
        self.chain()?;
        // The window decides how much is inlined. Whatever goes wrong in learning it, the prompt is kept.
        let ready = self.ready().await;
        let setup = self.setup()?;
        let title = self.agent.name_after(&prompt);
        let (system, briefing) = self.brief(&setup).await;
        let user = User { starts_turn: true, ..self.read_in(prompt, briefing, &setup).await };
        let settings = self.settings();
        self.log
            .append_with(system.into_iter().chain([Record::User(user)]).collect(), settings)
            .await?;
        if let Some(title) = title {
            self.agent.announce_title(title, &setup.model).await;
        }
        ready.map(drop)
    }

    /// Stores what the model must hear before its next step: changes, reminders and steering.
    pub async fn catch_up(&mut self, setup: &Setup) -> Result<(), Error> {
        let (_, briefing) = self.brief(setup).await;
        if briefing.reminder.is_some() {
            self.log.append(vec![Record::User(briefing)]).await?;
        }
        self.store_steering(self.take_steering()).await
    }

    pub async fn store_steering(&mut self, prompts: Vec<Prompt>) -> Result<(), Error> {
        for prompt in prompts {
            let setup = self.setup()?;
            let user = self.read_in(prompt, User::default(), &setup).await;
            self.log.append(vec![Record::User(user)]).await?;
        }
        Ok(())
    }

    async fn read_in(&self, prompt: Prompt, user: User, setup: &Setup) -> User {
        let attachments = prompt
            .blocks
            .iter()
            .filter(|block| matches!(block, Block::Link { .. } | Block::Resource { .. }));
        let cx = Context { result_cap: setup.result_cap(attachments.count()), ..self.context() };
        let typed = prompt.expansion.clone().unwrap_or_else(|| prompt.text());
        let mut content = Vec::from_iter(
            (!typed.trim().is_empty()).then(|| Part::text(cx.config.secrets.scrub(&typed))),
        );
        let (mut shown, mut seen) = (prompt.blocks, Vec::new());
        for block in &mut shown {
            match block {
                Block::Text { text } => cx.config.secrets.scrub_in_place(text),
                Block::Image(image) => content.push(Part::Image(image.clone())),
                Block::Resource { uri, text } => {
                    content.push(attachment(uri, text, &cx));
                    cx.config.secrets.scrub_in_place(text);
                    seen.extend(linked(uri, &cx).await.ok().map(|file| file.seen));
                }
                Block::Link { uri, .. } => match linked(uri, &cx).await {
                    Ok(file) => {
                        content.push(attachment(uri, &file.text, &cx));
                        seen.push(file.seen);
                    }
                    Err(reason) => content.push(Part::text(format!(
                        "[{} was mentioned, and is not included: {reason}]",
                        long_name(uri)
                    ))),
                },
            }
        }
        User { content, shown, seen, ..user }
    }
}

struct Linked {
    text: String,
    /// So that `write_file` spares what the user changes after mentioning the file.
    seen: (PathBuf, String),
}

fn attachment(uri: &str, text: &str, cx: &Context) -> Part {
    Part::text(format!("Attached, {}:\n{}", long_name(uri), text::fenced("", &cx.bound(text))))
}

/// Only what the agent could read unasked is inlined. Nothing is fetched.
async fn linked(uri: &str, cx: &Context) -> Result<Linked, String> {
    let (path, lines) = file_link(uri).ok_or("it is not a local file")?;
    let mode = if cx.mode == Mode::FullAccess { cx.mode } else { Mode::Default };
    if cx.policy.judge(mode, &Effect::Read(path.clone())).ruling != Ruling::Allow {
        return Err("reading it needs approval; use read_file".into());
    }
    let loaded =
        cx.cancel.run_until_cancelled(cx.load(&path)).await.ok_or("the turn was cancelled")?;
    let loaded = loaded.map_err(|error| error.explain("it"))?;
    let file = loaded.file.ok_or("it does not exist")?;
    let lines = lines.unwrap_or(1..=usize::MAX);
    let wanted =
        (1..).zip(file.text().split_inclusive('\n')).filter(|(number, _)| lines.contains(number));
    Ok(Linked {
        text: wanted.map(|(_, line)| line).collect(),
        seen: (loaded.real, file_digest(&file)),
    })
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
