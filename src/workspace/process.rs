//! Child processes that never outlive their owner.
//!
//! Each child leads a process group. Dropping its [`Group`] stops the group, and a watchdog stops
//! whatever is left if this process dies without the chance to.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::process::{Child, Command};

use super::os::{Signal, Watchdog};

/// How long a group has between TERM and KILL.
const GRACE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Default)]
pub struct Processes(Arc<Mutex<Running>>);

#[derive(Default)]
struct Running {
    groups: HashSet<u32>,
    watchdog: Option<Watchdog>,
}

/// A child and all that it starts.
pub struct Group {
    id: u32,
    processes: Processes,
}

impl Processes {
    /// Starts `command` in a group of its own, with no controlling terminal. The caller sets the
    /// environment and all three streams: ours carry the protocol and must not be inherited.
    pub fn spawn(&self, mut command: Command) -> io::Result<(Child, Group)> {
        self.watch(|watchdog| watchdog.spawn(&mut command).map(|child| (child.id(), child)))
    }

    /// Like `spawn`, with another way to start the child, which also gives its id.
    pub(super) fn watch<T>(
        &self,
        start: impl FnOnce(&mut Watchdog) -> io::Result<(Option<u32>, T)>,
    ) -> io::Result<(T, Group)> {
        let mut running = self.0.lock();
        if !running.watchdog.as_mut().is_some_and(Watchdog::is_alive) {
            running.watchdog = Some(Watchdog::start(&running.groups)?);
        }
        let Some(watchdog) = &mut running.watchdog else {
            return Err(io::Error::other("the watchdog did not start"));
        };
        let (id, child) = start(watchdog)?;
        let id = id.ok_or_else(|| io::Error::other("the child has no id"))?;
        running.groups.insert(id);
        let processes = self.clone();
        Ok((child, Group { id, processes }))
    }

    pub async fn stop_all(&self) {
        let groups: Vec<_> = self.0.lock().groups.iter().copied().collect();
        futures_util::future::join_all(groups.into_iter().map(|id| self.stop(id))).await;
    }

    async fn stop(&self, id: u32) {
        self.signal(id, Signal::Terminate);
        let emptied = async {
            while self.is_alive(id) {
                tokio::time::sleep(POLL).await;
            }
        };
        if tokio::time::timeout(GRACE, emptied).await.is_err() {
            self.signal(id, Signal::Kill);
            self.forget(id);
        }
    }

    /// Only groups still on record are signalled, since the system reuses ids.
    fn signal(&self, id: u32, signal: Signal) {
        if let Some(watchdog) = self.0.lock().watchdog_of(id) {
            watchdog.signal_group(id, signal);
        }
    }

    fn is_alive(&self, id: u32) -> bool {
        let alive = self.0.lock().watchdog_of(id).is_some_and(|watchdog| watchdog.group_exists(id));
        if !alive {
            self.forget(id);
        }
        alive
    }

    fn forget(&self, id: u32) {
        let mut running = self.0.lock();
        if running.groups.remove(&id)
            && let Some(watchdog) = &mut running.watchdog
        {
            watchdog.forget(id);
        }
    }
}

impl Running {
    fn watchdog_of(&self, id: u32) -> Option<&Watchdog> {
        if self.groups.contains(&id) { self.watchdog.as_ref() } else { None }
    }
}

impl Group {
    pub fn is_alive(&self) -> bool {
        self.processes.is_alive(self.id)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.is_alive() {
            return;
        }
        let id = self.id;
        let processes = self.processes.clone();
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn(async move { processes.stop(id).await })),
            Err(_) => processes.signal(id, Signal::Kill),
        }
    }
}
