//! Accepts connections, and keeps their number bounded. Each carries one request, so none lingers
//! after its answer, and those that say nothing make way for others.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// How many connections may be open beside those of running turns. With the default number of
/// turns, they all fit in 256 descriptors.
const SPARE_CONNECTIONS: usize = 128;
/// A connection always has this long to send the head of its request.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
/// It has this much longer, unless other connections need its place.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(100);

/// Serves until `stop`, and then waits for the answers that are under way.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    max_turns: usize,
    stop: &CancellationToken,
) {
    let crowded = Arc::new(Notify::new());
    let mut open = JoinSet::new();
    let accepting = async {
        loop {
            let accepted = listener.accept().await;
            while open.try_join_next().is_some() {}
            while open.len() >= max_turns + SPARE_CONNECTIONS {
                crowded.notify_waiters();
                let _ = timeout(RETRY, open.join_next()).await;
            }
            match accepted {
                Ok((stream, _)) => {
                    open.spawn(answer(stream, routes.clone(), Arc::clone(&crowded), stop.clone()));
                }
                // The usual cause is a want of descriptors.
                Err(_) => {
                    crowded.notify_waiters();
                    sleep(RETRY).await;
                }
            }
        }
    };
    stop.run_until_cancelled(accepting).await;
    drop(listener);
    while open.join_next().await.is_some() {}
}

async fn answer(stream: TcpStream, routes: Router, crowded: Arc<Notify>, stop: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let has_asked = CancellationToken::new();
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|request| {
        has_asked.cancel();
        routes.call(request)
    });
    let connection =
        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
    let time_is_up = stop.run_until_cancelled(async {
        sleep(SHORTEST_WAIT).await;
        let _ = timeout(LONGEST_WAIT, crowded.notified()).await;
    });
    let stayed_silent = async {
        time_is_up.await;
        if has_asked.is_cancelled() {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        biased;
        _ = connection => {}
        () = stayed_silent => {}
    }
}
