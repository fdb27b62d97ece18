//! `image_generate`: a new image file from a description.

use std::path::PathBuf;

use async_trait::async_trait;
use image::ImageFormat;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{Content, Edit};
use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run};
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::{Effect, Permit};
use crate::web::{Painter, Painting};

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

    fn parameters(_: &ToolSetup) -> Value {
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

    fn is_available(setup: &ToolSetup) -> bool {
        Painter::configured(setup.config).is_some()
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let is_given = |text: &String| !text.trim().is_empty();
        if !is_given(&self.prompt) {
            return Err("prompt is empty".into());
        }
        let path = self.path.filter(is_given);
        let path = cx.paths.absolute(&path.unwrap_or_else(|| name_after(&self.prompt)));
        let Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::WebP)) =
            ImageFormat::from_path(&path)
        else {
            return Err("path must end in .png, .jpg or .webp".into());
        };
        Ok(Box::new(Generate {
            painter: cx.web.painter().ok_or("no image model is set up")?,
            prompt: self.prompt,
            size: self.size.filter(is_given),
            name: cx.paths.display(&path),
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

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Write(self.path.clone()), Effect::Service { host: self.painter.host().into() }]
    }

    /// No file is ever replaced, since there is no diff by which to approve that.
    async fn preview(&mut self, cx: &Context, _: &Permit) -> Result<(), String> {
        cx.files.vacancy(&self.path).await.map(drop)
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let place = cx.files.vacancy(&self.path).await?;
        let may_visit = |host: &str| run.permit.may_visit(host);
        let painting = cx.web.paint(
            &self.painter,
            &self.prompt,
            self.size.as_deref(),
            self.format,
            &may_visit,
        );
        let Painting { bytes, width, height } = painting.await?;
        let mut edit = Edit::default();
        edit.write(place, Content::Binary(bytes));
        let report = format!("Saved {} ({width} by {height} pixels).", self.name);
        Ok(Output { edit: Some(edit), ..Output::text(report) })
    }
}

/// A file name from the prompt's first words. A digest tells apart prompts that start alike.
fn name_after(prompt: &str) -> String {
    let start = text::head(prompt, 60).to_lowercase();
    let digest = text::digest(prompt);
    let words = start.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty()).take(NAME_WORDS);
    Vec::from_iter(words.chain([text::head(&digest, 6)])).join("-") + ".png"
}
