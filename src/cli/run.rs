//! `talaria run`: one prompt, with the answer on stdout and everything else on the terminal.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use super::line_host::{LineHost, Output};
use super::session_flags::SessionFlags;
use super::{Failure, Status, console};
use crate::agent::{Prompt, Services};
use crate::base::source;
use crate::host::StopReason;
use crate::message::Block;
use crate::workspace::os;

const MAX_STDIN_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done, 1 failed, 2 bad usage or settings, 3 no model or a refused key, \
    4 stopped at a limit, 5 the model refused, 130 cancelled."
)]
pub struct Args {
    /// What to do. Piped input is added to it, or stands for it
    prompt: Vec<String>,
    #[command(flatten)]
    session: SessionFlags,
    /// Print one JSON object in place of the answer
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let is_watched = !args.json && io::stdout().is_terminal();
    let output = if is_watched { Output::Streamed } else { Output::AnswerOnly };
    let host = LineHost::new(&services.env, output);
    let result = converse(&args, services, &host).await;
    let mut report = host.report.lock();
    report.error = result.as_ref().err().map(|failure| failure.message.clone());
    if is_watched {
        host.end_text(&mut report);
    }
    report.text = report.reply.take();
    if args.json {
        let json = serde_json::to_string(&*report).map_err(io::Error::from)?;
        console::say_data(&json);
    } else if result.is_ok() && !report.text.is_empty() {
        console::say(report.text.trim_end());
    }
    Ok(match result? {
        StopReason::EndTurn => Status::Done,
        StopReason::MaxTokens | StopReason::MaxTurnRequests => Status::Limit,
        StopReason::Refusal => Status::Refusal,
        StopReason::Cancelled => Status::Cancelled,
    })
}

async fn converse(
    args: &Args,
    services: &Arc<Services>,
    host: &Arc<LineHost>,
) -> Result<StopReason, Failure> {
    let agent = args.session.open(services, host.clone()).await?.agent;
    let prompt = Prompt::new(blocks(args)?).await?;
    host.report.lock().session_id = Some(agent.id().to_owned());

    let result = agent.prompt(prompt, &os::cancelled_by_signal()?).await;
    agent.close().await;
    Ok(result?)
}

fn blocks(args: &Args) -> Result<Vec<Block>, Failure> {
    let typed = args.prompt.join(" ");
    let piped = read_piped_input()?;
    let mut blocks = Vec::new();
    if !typed.trim().is_empty() && typed != "-" {
        blocks.push(Block::Text { text: typed });
    }
    if !piped.trim().is_empty() {
        blocks.push(if blocks.is_empty() {
            Block::Text { text: piped }
        } else {
            Block::Resource { uri: "stdin".into(), text: piped }
        });
    }
    if blocks.is_empty() {
        return Err(Failure::misuse("Give a prompt, as in: talaria run \"explain this project\""));
    }
    Ok(blocks)
}

fn read_piped_input() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().take(MAX_STDIN_BYTES + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > MAX_STDIN_BYTES {
        let message = "The piped input is larger than 64 MiB; put it in a file, and name that.";
        return Err(Failure::misuse(message));
    }
    Ok(source::decode(&bytes))
}
