//! The Agent Client Protocol on stdio. This is the only module that names ACP or JSON-RPC types.

mod auth;
mod avante;
mod capabilities;
mod channel;
mod errors;
mod fork;
mod from_proto;
mod host;
mod lifecycle;
mod methods;
mod pickers;
mod prompting;
mod questions;
mod rpc;
mod sessions;
mod subagents;
mod terminal;
mod to_proto;
mod tool_cards;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::agent::Services;
use crate::workspace::os;
use capabilities::Capabilities;
use rpc::{Peer, Router};
use sessions::Sessions;

#[cfg(fuzzing)]
pub use rpc::fuzz;

/// How long cancelled turns get to store themselves, and their answers to leave.
const WIND_DOWN: Duration = Duration::from_secs(3);

/// One connection.
struct Server {
    services: Arc<Services>,
    peer: Peer,
    /// Set by `initialize`.
    client: OnceLock<Capabilities>,
    sessions: Sessions,
    logged_out: Mutex<Option<auth::Stamp>>,
    /// Requests and turns that must finish before we exit.
    tasks: TaskTracker,
    /// Cancels all of them.
    abort: CancellationToken,
}

/// Serves until stdin has ended and all that it asked is done, or until stdout is hung up or a
/// signal says to stop, which cancel the work instead.
pub async fn serve(services: Arc<Services>) -> io::Result<()> {
    let abort = os::cancelled_by_signal()?;
    let server = Arc::new(Server {
        services,
        peer: Peer::on_stdout(abort.clone())?,
        client: OnceLock::new(),
        sessions: Sessions::default(),
        logged_out: Mutex::default(),
        tasks: TaskTracker::new(),
        abort: abort.clone(),
    });

    let router = Router::new(methods::table(&server), Arc::clone(&server));
    abort.run_until_cancelled(router.run(rpc::read_stdin()?)).await;
    server.peer.end_input();
    server.tasks.close();
    let until_given_up = async || {
        abort.cancelled().await;
        server.peer.stop_waiting_for_room();
        tokio::time::sleep(WIND_DOWN).await;
    };
    tokio::select! {
        () = async { server.tasks.wait().await; server.sessions.close_all().await } => {}
        () = until_given_up() => tracing::warn!("exiting with work unfinished"),
    }
    server.services.shut_down().await;
    tokio::select! {
        () = server.peer.flush() => {}
        () = async { abort.cancelled().await; tokio::time::sleep(WIND_DOWN / 6).await } => {}
    }
    Ok(())
}

impl Server {
    fn client(&self) -> Capabilities {
        self.client.get().copied().unwrap_or_default()
    }
}
