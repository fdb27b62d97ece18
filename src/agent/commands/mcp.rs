//! `/mcp`.

use super::{CommandEnv, CommandResult, bullets, say};
use crate::agent::Error;
use crate::agent::session::Session;
use crate::base::text::code;
use crate::host::Event;
use crate::mcp::{self, Servers, State, Status};

const USAGE: &str = "Use `/mcp login NAME` or `/mcp restart NAME`, with a name from `/mcp`.";

pub async fn mcp(env: CommandEnv<'_, '_>) -> CommandResult {
    let servers = &env.session.surroundings().mcp;
    let work = async {
        if !env.argument.is_empty() {
            reconnect(env.argument, servers, env.session).await?;
        }
        servers.settle().await;
        Ok(())
    };
    env.cancel.run_until_cancelled(work).await.ok_or(Error::Cancelled)?.map_err(Error::Invalid)?;
    let status = servers.status();
    if status.is_empty() {
        return say("No MCP servers are configured.");
    }
    say(bullets(status.into_iter().map(describe)))
}

async fn reconnect(argument: &str, servers: &Servers, session: &Session) -> Result<(), String> {
    let (verb, name) = argument.split_once(' ').ok_or(USAGE)?;
    let (spec, context) = servers.spec(name.trim()).ok_or(USAGE)?;
    match verb {
        "login" => sign_in(&spec, &context, session).await?,
        "restart" => {}
        _ => return Err(USAGE.into()),
    }
    servers.reconnect(&spec.name).await;
    Ok(())
}

async fn sign_in(
    spec: &mcp::ServerSpec,
    context: &mcp::Context,
    session: &Session,
) -> Result<(), String> {
    let (send_url, url) = tokio::sync::oneshot::channel();
    let show = async {
        if let Ok(url) = url.await {
            session.emit(Event::Text(format!("Open this link to sign in:\n\n<{url}>\n\n"))).await;
        }
    };
    let (signed_in, ()) =
        tokio::join!(mcp::sign_in(spec, context, |url| drop(send_url.send(url))), show);
    signed_in
}

fn describe(Status { name, state }: Status) -> String {
    let state = match state {
        State::Connecting => "still connecting".to_owned(),
        State::Ready { tools } => format!("{tools} tools"),
        State::NeedsSignIn => format!("needs a sign-in: {}", code(&format!("/mcp login {name}"))),
        State::Failed(cause) => format!("failed: {cause}"),
    };
    format!("{}: {state}", code(&name))
}
