//! `talaria gateway`: serves the configured platforms until a signal comes.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Failure, Status, console};
use crate::agent::Services;
use crate::gateway::Gateway;
use crate::workspace::os;

#[derive(clap::Args, Default)]
#[command(after_help = "\
A platform is served if config.toml has its table:

  [gateway]
  folder = \"~/work\"             # where sessions work; this folder if unset

  [gateway.telegram]            # with TELEGRAM_BOT_TOKEN in .env
  allowed_users = [123456789]

  [gateway.http]                # with TALARIA_GATEWAY_TOKEN in .env
  listen = \"127.0.0.1:8642\"")]
pub struct Args {}

pub async fn run(_: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let signal = os::stop_signal()?;
    let stop = CancellationToken::new();
    let report = |line: &str| console::note(&console::harmless(line));
    let gateway = Gateway::open(services, report).await.map_err(Failure::misuse)?;
    // The first signal stops the gateway in good order, and a second one ends it at once.
    let second_signal = async {
        signal.await;
        let again = os::stop_signal();
        report("Stopping…");
        stop.cancel();
        again?.await;
        Ok(Status::Cancelled)
    };
    tokio::select! {
        served = gateway.serve(&stop) => Ok(served.map(|()| Status::Done)?),
        status = second_signal => status,
    }
}
