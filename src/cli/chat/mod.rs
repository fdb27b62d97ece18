//! `talaria chat`: a conversation in the terminal's own scrollback.
//!
//! What is finished is printed once and left to the terminal. Below it, a few live rows hold what
//! still changes: the end of the reply, the running tool, a question, the draft and the status.

mod app;
mod calls;
mod complete;
mod dialog;
mod editor;
mod history;
mod host;
mod keys;
mod line;
mod markdown;
mod mentions;
mod screen;
mod transcript;
mod view;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use super::session_flags::SessionFlags;
use super::{Failure, Status};
use crate::agent::Services;

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    session: SessionFlags,
}

pub async fn run(args: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    if !is_terminal || services.env.var("TERM") == Some("dumb") {
        let lack = if is_terminal {
            "that can move its cursor, and TERM is `dumb`"
        } else {
            "on stdin and stdout"
        };
        return Err(Failure::misuse(format!(
            "`talaria chat` needs a terminal {lack}. Use: talaria run \"your prompt\""
        )));
    }
    let (host, messages) = host::ChatHost::new();
    let session = args.session.open(services, host.clone()).await?;
    if args.session.resumes() {
        session.agent.replay().await?;
    }
    let app = app::App::new(services, session, host, messages);
    app.run().await?;
    Ok(Status::Done)
}
