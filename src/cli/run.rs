//! `talaria run`: one prompt, with the answer on stdout and everything else on the terminal.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use super::line_host::LineHost;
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
    let console = LineHost::new(&services.env, !args.json && io::stdout().is_terminal());
    let result = converse(&args, services, &console).await;
    let mut report = console.report.lock();
    report.error = result.as_ref().err().map(|failure| failure.message.clone());
    if console.streams {
        console.end_text(&mut report);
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
    console: &Arc<LineHost>,
) -> Result<StopReason, Failure> {
    let agent = args.session.open(services, console.clone()).await?.agent;
    let prompt = Prompt::new(blocks(args)?).await?;
    console.report.lock().session_id = Some(agent.id().to_owned());

    let result = agent.prompt(prompt, &os::cancelled_by_signal()?).await;
    agent.close().await;
    Ok(result?)
}

fn blocks(args: &Args) -> Result<Vec<Block>, Failure> {
    let misused = |message: &str| Failure { status: Status::Misused, message: message.into() };
    let mut bytes = Vec::new();
    if !io::stdin().is_terminal()
        && io::stdin().take(MAX_STDIN_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_STDIN_BYTES
    {
        return Err(misused(
            "The piped input is larger than 64 MiB; put it in a file, and name that.",
        ));
    }
    let (typed, piped) = (args.prompt.join(" "), source::decode(&bytes));
    match (typed.trim().is_empty() || typed == "-", piped.trim().is_empty()) {
        (true, true) => Err(misused("Give a prompt, as in: talaria run \"explain this project\"")),
        (true, false) => Ok(vec![Block::Text { text: piped }]),
        (false, true) => Ok(vec![Block::Text { text: typed }]),
        (false, false) => Ok(vec![
            Block::Text { text: typed },
            Block::Resource { uri: "stdin".into(), text: piped },
        ]),
    }
}
