//! Ports between a session's private loopback and the machine's: those of jobs lead in from the
//! machine, and those that the user granted lead out to it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::base::blocking;
use crate::host::{Event, Host};
use crate::workspace::sandbox::Loopback;

const POLL: Duration = Duration::from_millis(300);
const MAX_FORWARDED: usize = 16;
const MAX_CONNECTIONS: usize = 256;
/// Below this are the ports that other programs trust to be root's.
const FIRST_ORDINARY_PORT: u16 = 1024;

pub struct Ports {
    pub loopback: Arc<Loopback>,
    host: Arc<dyn Host>,
    session_end: CancellationToken,
    state: Mutex<State>,
    /// This lock is held while the forwarded ports are brought up to date.
    refreshing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// Talaria's own listeners inside.
    own: BTreeSet<u16>,
    /// The machine's ports that are open inside.
    opened: BTreeMap<u16, Opened>,
    /// The ports that lead in from the machine, by their number inside.
    forwarded: BTreeMap<u16, Forwarded>,
    jobs: usize,
    /// While a command runs in the foreground, a new listener is probably one of its tests.
    commands: usize,
    is_polling: bool,
    /// Addresses that the model has not yet heard of.
    notes: Vec<String>,
}

struct Opened {
    /// Such a port closes again when the settings no longer list it.
    is_from_settings: bool,
    _open: DropGuard,
}

struct Forwarded {
    inside: SocketAddr,
    machine_port: u16,
    _open: DropGuard,
}

/// While this lives, a command runs in the foreground.
pub struct Foreground(Arc<Ports>);

impl Ports {
    pub fn new(
        loopback: Arc<Loopback>,
        host: Arc<dyn Host>,
        session_end: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            loopback,
            host,
            session_end,
            state: Mutex::default(),
            refreshing: Default::default(),
        })
    }

    pub fn listen_inside(&self, port: u16) -> io::Result<TcpListener> {
        let listener = self.loopback.listen((Ipv4Addr::LOCALHOST, port).into())?;
        self.state.lock().own.insert(port);
        Ok(listener)
    }

    pub async fn connect_inside(&self, port: u16) -> Option<TcpStream> {
        match self.loopback.connect((Ipv4Addr::LOCALHOST, port).into()).await {
            Ok(stream) => Some(stream),
            Err(_) => self.loopback.connect((Ipv6Addr::LOCALHOST, port).into()).await.ok(),
        }
    }

    /// Makes these ports inside lead to the machine's. A `granted` port stays open for the session.
    pub fn open_to_machine(&self, configured: &[u16], granted: Vec<u16>) -> io::Result<()> {
        let mut state = self.state.lock();
        state.opened.retain(|port, opened| !opened.is_from_settings || configured.contains(port));
        for &port in configured.iter().chain(&granted) {
            if state.opened.contains_key(&port) {
                continue;
            }
            let is_from_settings = !granted.contains(&port);
            let listener = match self.loopback.listen((Ipv4Addr::LOCALHOST, port).into()) {
                Ok(listener) => listener,
                // A job was there first, which must not stop every other command.
                Err(_) if is_from_settings => continue,
                Err(error) => {
                    let cause = format!("port {port} is taken inside the sandbox ({error})");
                    return Err(io::Error::other(cause));
                }
            };
            let open = self.session_end.child_token();
            let machine: [SocketAddr; 2] =
                [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
            serve(listener, open.clone(), move |client| async move {
                relay(client, TcpStream::connect(&machine[..]).await).await;
            });
            state.opened.insert(port, Opened { is_from_settings, _open: open.drop_guard() });
        }
        Ok(())
    }

    /// The machine's port for a forwarded one, which `port` may name by its number on either side.
    pub fn forwarded(&self, port: u16) -> Option<u16> {
        let state = self.state.lock();
        if let Some(forwarded) = state.forwarded.get(&port) {
            return Some(forwarded.machine_port);
        }
        let mut on_machine = state.forwarded.values().map(|forwarded| forwarded.machine_port);
        on_machine.find(|&known| known == port)
    }

    pub fn enter_foreground(self: &Arc<Self>) -> Foreground {
        self.state.lock().commands += 1;
        Foreground(Arc::clone(self))
    }

    pub fn follow_job(self: &Arc<Self>, has_ended: impl Future<Output = ()> + Send + 'static) {
        self.state.lock().jobs += 1;
        self.poll();
        let ports = Arc::clone(self);
        tokio::spawn(self.session_end.clone().run_until_cancelled_owned(async move {
            has_ended.await;
            ports.state.lock().jobs -= 1;
        }));
    }

    /// Forwards the ports that listen in the background now, and closes those that no longer do.
    pub async fn refresh(self: &Arc<Self>) {
        let _refreshing = self.refreshing.lock().await;
        let listening = self.listening().await;
        {
            let mut state = self.state.lock();
            state.forwarded.retain(|port, known| listening.get(port) == Some(&known.inside));
            if state.commands > 0 {
                return;
            }
        }
        for inside in listening.into_values() {
            let has_room = {
                let forwarded = &self.state.lock().forwarded;
                !forwarded.contains_key(&inside.port()) && forwarded.len() < MAX_FORWARDED
            };
            if has_room {
                self.forward(inside).await;
            }
        }
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().notes)
    }

    /// The addresses inside on which commands listen, without Talaria's own.
    async fn listening(&self) -> BTreeMap<u16, SocketAddr> {
        let own: Vec<_> = {
            let state = self.state.lock();
            state.own.iter().chain(state.opened.keys()).copied().collect()
        };
        if self.loopback.socket_count() <= own.len() {
            return BTreeMap::new();
        }
        let loopback = Arc::clone(&self.loopback);
        let mut listening = blocking(move || loopback.listeners()).await;
        listening.retain(|port, _| !own.contains(port));
        listening
    }

    async fn forward(self: &Arc<Self>, inside: SocketAddr) {
        let port = inside.port();
        // Port 0 lets the system choose, if the same number cannot be had on the machine.
        let same = if port >= FIRST_ORDINARY_PORT { port } else { 0 };
        let choices = [same, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let Ok(listener) = TcpListener::bind(&choices[..]).await else { return };
        let Ok(machine) = listener.local_addr() else { return };
        let open = self.session_end.child_token();
        let loopback = Arc::clone(&self.loopback);
        serve(listener, open.clone(), move |client| {
            let loopback = Arc::clone(&loopback);
            async move { relay(client, loopback.connect(inside).await).await }
        });
        let text = format!("Port {port} of the sandbox is open to the user at http://{machine}/");
        {
            let mut state = self.state.lock();
            let forwarded =
                Forwarded { inside, machine_port: machine.port(), _open: open.drop_guard() };
            state.forwarded.insert(port, forwarded);
            if state.notes.len() < MAX_FORWARDED {
                state.notes.push(text);
            }
        }
        self.poll();
        let text = format!("A job listens on port {port}. You can reach it at http://{machine}/");
        self.host.emit(Event::info(text)).await;
    }

    /// Keeps refreshing for as long as a job runs or a port is forwarded.
    fn poll(self: &Arc<Self>) {
        if std::mem::replace(&mut self.state.lock().is_polling, true) {
            return;
        }
        let ports = Arc::clone(self);
        tokio::spawn(self.session_end.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(POLL).await;
                ports.refresh().await;
                let mut state = ports.state.lock();
                state.is_polling = state.jobs > 0 || !state.forwarded.is_empty();
                if !state.is_polling {
                    break;
                }
            }
        }));
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        self.0.state.lock().commands -= 1;
    }
}

/// Handles each connection in a task of its own. `end` closes the listener and all of them.
pub fn serve<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    end: CancellationToken,
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) {
    tokio::spawn(end.clone().run_until_cancelled_owned(async move {
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = Arc::clone(&room).acquire_owned().await {
            let Ok((client, _)) = listener.accept().await else {
                // The descriptors have run out, and some may come free.
                tokio::time::sleep(POLL).await;
                continue;
            };
            let handling = handle(client);
            tokio::spawn(end.clone().run_until_cancelled_owned(async move {
                handling.await;
                drop(place);
            }));
        }
    }));
}

async fn relay(mut client: TcpStream, server: io::Result<TcpStream>) {
    if let Ok(mut server) = server {
        let _ = client.set_nodelay(true).and(server.set_nodelay(true));
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    }
}
