//! One turn's line to its model, and to the fallbacks behind that.

use tokio_util::sync::CancellationToken;

use super::tool_cache::ToolCache;
use super::{SMALL_WINDOW, StepConfig};
use crate::agent::Error;
use crate::agent::session::{Session, picker};
use crate::config::Effort;
use crate::host::Event;
use crate::provider::{Fallbacks, Model, ModelRequest, PartialReply, Reply, chatgpt};

const MCP_LEFT_OUT: &str = "MCP tools are left out because the model's window is small; `mcp = true` under [toolsets] keeps them.";

pub struct TurnModel<'a> {
    session: &'a Session,
    cancel: &'a CancellationToken,
    /// Set at first use, since a slash command may need no model.
    fallbacks: Option<Fallbacks>,
    tools: ToolCache,
}

impl<'a> TurnModel<'a> {
    pub fn new(session: &'a Session, cancel: &'a CancellationToken) -> Self {
        Self { session, cancel, fallbacks: None, tools: ToolCache::default() }
    }

    /// Follows the user's latest choice of model, and gives its server and the MCP servers time to start.
    pub async fn prepare(&mut self) -> Result<StepConfig, Error> {
        let session = self.session;
        let chosen = session.model()?;
        self.fallbacks.take_if(|fallbacks| fallbacks.first != chosen);
        if let Some(note) = picker::model_note(session) {
            session.notices.inform_once(note).await;
        }
        let surroundings = session.surroundings();
        let id = self.fallbacks()?.current.clone();
        let both = async {
            tokio::join!(
                session.client.prepare(&surroundings.config, &id, &*session.host),
                surroundings.mcp.settle()
            )
        };
        let (prepared, ()) = self.cancel.run_until_cancelled(both).await.ok_or(Error::Cancelled)?;
        // With a fallback left, the request meets this failure again and moves on.
        if self.fallbacks()?.is_at_end() {
            prepared?;
        }
        for problem in surroundings.mcp.take_problems() {
            session.emit(Event::warning(problem)).await;
        }
        let config = self.config()?;
        if let Some(notice) = config.model.guidance.and_then(|why| why.notice(&config.model.id)) {
            session.notices.inform_once(notice).await;
        }
        if let Some(notice) = effort_notice(&config.model, session.effort()) {
            session.notices.inform_once(notice).await;
        }
        if let Some(warning) = chatgpt::ignored_settings(&config.model, &surroundings.config) {
            session.notices.warn_once(warning).await;
        }
        let is_mcp_left_out =
            config.model.window < SMALL_WINDOW && surroundings.config.file.toolsets.mcp.is_none();
        if is_mcp_left_out && !surroundings.mcp.tools().is_empty() {
            session.notices.warn_once(MCP_LEFT_OUT.into()).await;
        }
        Ok(config)
    }

    /// The configuration for the model in use, from what is known now.
    pub fn config(&mut self) -> Result<StepConfig, Error> {
        let session = self.session;
        let model = session.client.describe(&session.config(), &self.fallbacks()?.current)?;
        Ok(StepConfig::resolve(session, model, &mut self.tools))
    }

    /// After a cancel, `partial` has what the user was shown of the reply.
    pub async fn ask(
        &mut self,
        request: ModelRequest,
        partial: &mut PartialReply,
    ) -> Result<Reply, Error> {
        let Self { session, cancel, .. } = *self;
        let config = session.config();
        let asking =
            session.client.complete(&config, self.fallbacks()?, &request, &*session.host, partial);
        Ok(cancel.run_until_cancelled(asking).await.ok_or(Error::Cancelled)??)
    }

    fn fallbacks(&mut self) -> Result<&mut Fallbacks, Error> {
        let fallbacks = match self.fallbacks.take() {
            Some(fallbacks) => fallbacks,
            None => Fallbacks::new(&self.session.config(), self.session.model()?),
        };
        Ok(self.fallbacks.insert(fallbacks))
    }
}

/// Says so if the model is known to lack the level that the user chose.
fn effort_notice(model: &Model, chosen: Effort) -> Option<String> {
    let used = chosen.nearest(&model.efforts);
    (used != chosen && !model.has_refused(chosen))
        .then(|| format!("{} has no effort `{chosen}`, so it runs at `{used}`.", model.id))
}
