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
        Ok(Output { content: blocking(move || checked(&parts)).await, ..Output::default() })
    }
}

/// One text, then the images that any provider would take.
fn checked(parts: &[Part]) -> Vec<Part> {
    let mut text = text_of(parts);
    let mut images = Vec::new();
    for part in parts {
        let Part::Image(original) = part else {
            continue;
        };
        match (images.len() < MAX_IMAGES).then(|| image::fit_base64(&original.data)) {
            Some(Ok(fitted)) => images.push(Part::Image(fitted)),
            Some(Err(cause)) => text.push_str(&format!("\n[An image was left out: {cause}]")),
            None => text.push_str("\n[A further image was left out]"),
        }
    }
    [vec![Part::text(text)], images].concat()
}
