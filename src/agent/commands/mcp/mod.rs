//! `/mcp`.

mod add;
mod project_file;

use super::{CommandEnv, CommandResult, bullets, say, split_first_word};
use crate::agent::Error;
use crate::agent::session::Session;
use crate::base::text::code;
use crate::host::Event;
use crate::mcp::{self, Servers, State, Status};

const USAGE: &str = "Use `/mcp login NAME`, `/mcp logout NAME`, `/mcp restart NAME` or \
    `/mcp add NAME`, with a name from `/mcp`.";

pub async fn mcp(env: CommandEnv<'_, '_>) -> CommandResult {
    let (verb, name) = split_first_word(env.argument);
    if verb == "add" {
        return add::add(name, env.session, env.cancel).await;
    }
    let surroundings = env.session.surroundings();
    let servers = &surroundings.mcp;
    let work = async {
        if !verb.is_empty() {
            reconnect(verb, name, servers, env.session).await?;
        }
        servers.settle().await;
        Ok(())
    };
    env.cancel.run_until_cancelled(work).await.ok_or(Error::Cancelled)?.map_err(Error::Invalid)?;
    let status = servers.status();
    let mut reply = if status.is_empty() {
        "No MCP servers are configured.".to_owned()
    } else {
        bullets(status.into_iter().map(describe))
    };
    if let Some(mention) = add::mention(env.session).await {
        reply += &format!("\n\n{mention}");
    }
    say(reply)
}

/// Does what `verb` asks for, and then connects afresh.
async fn reconnect(
    verb: &str,
    name: &str,
    servers: &Servers,
    session: &Session,
) -> Result<(), String> {
    let (spec, context) = servers.spec(name).ok_or(USAGE)?;
    let outcome = match verb {
        "login" => {
            // The server's refusal says where to sign in, and for what.
            servers.settle().await;
            mcp::sign_in(&spec, &context, |url| session.emit(Event::sign_in_link(url))).await
        }
        "logout" => mcp::sign_out(&spec, &context).await,
        "restart" => Ok(()),
        _ => return Err(USAGE.into()),
    };
    outcome.map_err(|reason| format!("MCP server {name}: {reason}"))?;
    servers.reconnect(name).await;
    Ok(())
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
