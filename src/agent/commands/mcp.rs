//! `/mcp`.

use super::bullets;
use crate::agent::Error;
use crate::agent::turn_state::Turn;
use crate::base::text::code;
use crate::host::Event;
use crate::mcp::{self, State};

impl Turn<'_> {
    pub(super) async fn mcp_command(&self, argument: &str) -> Result<String, Error> {
        let servers = self.agent.mcp();
        let run = async {
            if !argument.is_empty() {
                let (verb, name) = argument.split_once(' ').unwrap_or((argument, ""));
                let known =
                    servers.spec(name.trim()).filter(|_| matches!(verb, "login" | "restart"));
                let (spec, context) = known.ok_or(
                    "Use `/mcp login NAME` or `/mcp restart NAME`, with a name from `/mcp`.",
                )?;
                if verb == "login" {
                    self.sign_in(&spec, &context).await?;
                }
                servers.reconnect(&spec.name).await;
            }
            servers.settle().await;
            Ok(())
        };
        self.cancel
            .run_until_cancelled(run)
            .await
            .ok_or(Error::Cancelled)?
            .map_err(Error::Invalid)?;
        let lines = servers.status().into_iter().map(|server| {
            let state = match server.state {
                State::Connecting => "still connecting".to_owned(),
                State::Ready { tools } => format!("{tools} tools"),
                State::NeedsSignIn => {
                    format!("needs a sign-in: {}", code(&format!("/mcp login {}", server.name)))
                }
                State::Failed(cause) => format!("failed: {cause}"),
            };
            format!("{}: {state}", code(&server.name))
        });
        Ok(Some(bullets(lines))
            .filter(|list| !list.is_empty())
            .unwrap_or("No MCP servers are configured.".into()))
    }

    async fn sign_in(&self, spec: &mcp::ServerSpec, context: &mcp::Context) -> Result<(), String> {
        let (send_url, url) = tokio::sync::oneshot::channel();
        let show = async {
            if let Ok(url) = url.await {
                self.emit(Event::Text(format!("Open this link to sign in:\n\n<{url}>\n\n"))).await;
            }
        };
        tokio::join!(mcp::sign_in(spec, context, |url| drop(send_url.send(url))), show).0
    }
}
