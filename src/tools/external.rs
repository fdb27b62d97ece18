//! A call to a tool from outside the core, such as an MCP server's.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{Action, Context, Output, Run, Schedule};
use crate::base::blocking;
use crate::host;
use crate::message::{Call, CallKind, Part, text_of};
use crate::policy::{Effect, Permit};
use crate::workspace::image;

const MAX_IMAGES: usize = 8;

pub struct External {
    pub tool: Arc<dyn host::Tool>,
    pub arguments: Map<String, Value>,
}

#[async_trait]
impl Action for External {
    fn call(&self) -> Call {
        Call::new(CallKind::Other, self.tool.title())
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Tool { name: self.tool.spec().name.clone(), read_only: self.tool.read_only() }]
    }

    fn schedule(&self, permit: &Permit) -> Schedule {
        if permit.only_reads() { Schedule::Beside } else { Schedule::Alone }
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let caller =
            host::Caller { call_id: run.call_id, host: &*cx.host, undo_pause: run.undo_pause };
        let parts = self.tool.call(self.arguments.clone(), caller).await?;
        let content = blocking(move || with_fitted_images(&parts)).await;
        Ok(Output { content, ..Output::default() })
    }
}

/// Joins the text into one part, and follows it with the images, fitted so that any provider takes
/// them.
fn with_fitted_images(parts: &[Part]) -> Vec<Part> {
    let mut text = text_of(parts);
    let mut images = Vec::new();
    for part in parts {
        let Part::Image(original) = part else {
            continue;
        };
        if images.len() == MAX_IMAGES {
            text.push_str("\n[A further image was left out]");
            continue;
        }
        match image::fit_base64(&original.data) {
            Ok(fitted) => images.push(Part::Image(fitted)),
            Err(cause) => text.push_str(&format!("\n[An image was left out: {cause}]")),
        }
    }
    [vec![Part::text(text)], images].concat()
}
