use std::path::PathBuf;

use async_trait::async_trait;
use image::ImageFormat;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::BuiltIn;
use super::web_extract::ruling;
use super::{Action, Context, Output, Run, edit};
use crate::base::{atomic, blocking, text};
use crate::config::Config;
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::{self, Effect, Ruling, Verdict};
use crate::web::{Fetcher, Painter};
use crate::workspace::checkpoint::Change;

const NAME_WORDS: usize = 5;

#[derive(Deserialize)]
pub struct ImageGenerate {
    prompt: String,
    path: Option<String>,
    size: Option<String>,
}

struct Generate {
    painter: Painter,
    prompt: String,
    size: Option<String>,
    path: PathBuf,
    name: String,
    format: ImageFormat,
}

impl BuiltIn for ImageGenerate {
    const NAME: &str = "image_generate";
    const DESCRIPTION: &str = "Generate an image from a description and save it as a new file.";

    fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": {
                "prompt": { "type": "string" },
                "path": { "type": "string", "description": "Ends in .png, .jpg or .webp" },
                "size": { "type": "string", "description": "Like 1024x1024" },
            },
            "required": ["prompt"],
        })
    }

    fn is_available(config: &Config) -> bool {
        Painter::configured(config).is_some()
    }

    fn into_action(self, cx: &Context) -> Result<Box<dyn Action>, String> {
        let is_given = |text: &String| !text.trim().is_empty();
        if !is_given(&self.prompt) {
            return Err("prompt is empty".into());
        }
        let path = self.path.filter(is_given);
        let path = cx.path(&path.unwrap_or_else(|| name_after(&self.prompt)));
        let Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::WebP)) =
            ImageFormat::from_path(&path)
        else {
            return Err("path must end in .png, .jpg or .webp".into());
        };
        Ok(Box::new(Generate {
            painter: Painter::configured(&cx.config).ok_or("no image model is set up")?,
            prompt: self.prompt,
            size: self.size.filter(is_given),
            name: cx.display(&path),
            path,
            format,
        }))
    }
}

#[async_trait]
impl Action for Generate {
    fn call(&self) -> Call {
        let text = format!(
            "With {} at {}:\n\n{}",
            text::code(self.painter.model()),
            text::code(self.painter.host()),
            text::fenced("", &self.prompt)
        );
        Call::new(CallKind::Edit, format!("Generate {}", self.name))
            .at(&self.path, None)
            .with(CallDetail::Markdown { text })
    }

    fn effect(&self) -> Effect {
        Effect::Write(self.path.clone())
    }

    async fn preview(&mut self, cx: &Context, _: &Verdict) -> Result<(), String> {
        unless_denied(cx, self.painter.host())?;
        self.vacancy().await.map(drop)
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let (name, approved) = (&self.name, self.vacancy().await?);
        let client = cx.bench.http.client(&cx.config)?;
        let fetcher = Fetcher { config: &cx.config, may_visit: &|host| unless_denied(cx, host) };
        let size = self.size.as_deref();
        let painting = self.painter.paint(&client, &fetcher, &self.prompt, size, self.format);
        let painting = cx.cancel.run_until_cancelled(painting).await;
        let painting = painting.ok_or("Cancelled before anything was saved.")??;
        if self.vacancy().await? != approved {
            return Err(format!("{name} now leads elsewhere, so nothing was saved."));
        }
        let changes = save(cx, approved, painting.bytes).await;
        let (width, height) = (painting.width, painting.height);
        Ok(Output {
            changes: changes.map_err(|error| format!("{name} was not written: {error}."))?,
            ..Output::text(format!("Saved {name} ({width} by {height} pixels)."))
        })
    }
}

impl Generate {
    /// Where the path leads, if nothing is there. There is no diff by which to approve replacing it.
    async fn vacancy(&self) -> Result<PathBuf, String> {
        let path = self.path.clone();
        let real = blocking(move || path.try_exists().map(|is| (is, policy::resolve(&path))));
        match real.await {
            Ok((false, real)) => Ok(real),
            Ok(_) => Err(format!("{} exists. Choose another path.", self.name)),
            Err(error) => Err(format!("{} cannot be written: {error}.", self.name)),
        }
    }
}

/// Setting the service up is consent to reach it, but a rule against a host still holds.
fn unless_denied(cx: &Context, host: &str) -> Result<(), String> {
    match ruling(cx, host) {
        Ruling::Deny(reason) => Err(reason),
        _ => Ok(()),
    }
}

async fn save(cx: &Context, path: PathBuf, bytes: Vec<u8>) -> std::io::Result<Vec<Change>> {
    let (new_folders, written) = (edit::missing_parents(&path), path.clone());
    let bytes = blocking(move || atomic::write(&written, &bytes).map(|()| bytes)).await?;
    Ok(edit::checkpoint(cx, move |store| store.edit(&path, None, &bytes, &new_folders)).await)
}

/// The digest tells apart prompts that start alike.
fn name_after(prompt: &str) -> String {
    let (start, digest) = (text::head(prompt, 60).to_lowercase(), text::digest(prompt));
    let words = start.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty()).take(NAME_WORDS);
    Vec::from_iter(words.chain([text::head(&digest, 6)])).join("-") + ".png"
}
