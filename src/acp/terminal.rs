//! Commands in the client's own terminal.

use std::time::Duration;

use agent_client_protocol_schema::v1 as acp;
use async_trait::async_trait;
use serde::de::IgnoredAny;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::channel::Channel;
use super::tool_cards;
use crate::host::{CommandOutcome, HostedCommand, Terminal};
use crate::message::{Ending, Exit};

const MAX_OUTPUT_BYTES: u64 = 4 << 20;
/// How long the client gets for each step of cleaning up, so that a cancel cannot hang on it.
const PATIENCE: Duration = Duration::from_secs(2);

#[async_trait]
impl Terminal for Channel {
    async fn run(
        &self,
        command: HostedCommand<'_>,
        cancel: &CancellationToken,
    ) -> Result<CommandOutcome, String> {
        let peer = &self.peer;
        let session = || self.session_id.clone();
        let env = command.env.into_iter().map(|(name, value)| acp::EnvVariable::new(name, value));
        let create = acp::CreateTerminalRequest::new(session(), command.program)
            .args(command.args)
            .env(env.collect())
            .cwd(command.cwd)
            .output_byte_limit(MAX_OUTPUT_BYTES);
        // Even after a cancel its answer is needed, or the terminal could never be released.
        let created: acp::CreateTerminalResponse = tokio::select! {
            created = peer.request("terminal/create", create) => created?,
            () = async { cancel.cancelled().await; tokio::time::sleep(PATIENCE).await } => return Err("it did not answer".into()),
        };
        let id = || created.terminal_id.clone();
        let content = vec![acp::ToolCallContent::Terminal(acp::Terminal::new(id()))];
        self.update(tool_cards::update(
            command.call_id.to_owned(),
            acp::ToolCallUpdateFields::new().content(content),
            None,
        ))
        .await;

        let exited = peer.request(
            "terminal/wait_for_exit",
            acp::WaitForTerminalExitRequest::new(session(), id()),
        );
        let ending = match cancel.run_until_cancelled(timeout(command.timeout, exited)).await {
            None => Ok(Ending::Cancelled),
            Some(Err(_)) => Ok(Ending::TimedOut(command.timeout)),
            Some(Ok(exited)) => exited.map(|status: acp::TerminalExitStatus| {
                Ending::Exited(Exit {
                    code: status.exit_code.and_then(|code| code.try_into().ok()),
                    signal: None,
                })
            }),
        };
        if !matches!(ending, Ok(Ending::Exited(_))) {
            let _ = timeout(
                PATIENCE,
                peer.request::<IgnoredAny>(
                    "terminal/kill",
                    acp::KillTerminalRequest::new(session(), id()),
                ),
            )
            .await;
        }
        let output = timeout(
            PATIENCE,
            peer.request("terminal/output", acp::TerminalOutputRequest::new(session(), id())),
        )
        .await;
        let _ = timeout(
            PATIENCE,
            peer.request::<IgnoredAny>(
                "terminal/release",
                acp::ReleaseTerminalRequest::new(session(), id()),
            ),
        )
        .await;
        let output = match output {
            Ok(Ok(acp::TerminalOutputResponse { output, truncated: false, .. })) => output,
            Ok(Ok(response)) => {
                format!("[The editor dropped the start of the output]\n{}", response.output)
            }
            _ => "[The editor did not give the output]".into(),
        };
        Ok(CommandOutcome { output, ending: ending? })
    }
}
