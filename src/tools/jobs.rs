//! A session's background commands. Each keeps only the end of its unread output.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio_util::sync::CancellationToken;

use super::terminal::Cleaner;
use crate::base::secrets::Secrets;
use crate::base::text;
use crate::message::Exit;
use crate::workspace::sandbox::Confinement;
use crate::workspace::shell::{Progress, Running};

const MAX_RUNNING: usize = 16;
const MAX_KEPT: usize = 64;
const MAX_UNREAD_BYTES: usize = 200_000;
const WRITE_WAIT: Duration = Duration::from_secs(5);

pub struct BackgroundJobs {
    jobs: Mutex<Vec<Arc<BackgroundJob>>>,
    session_end: CancellationToken,
}

pub struct BackgroundJob {
    pub id: String,
    pub line: String,
    pub confinement: Confinement,
    stdin: tokio::sync::Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
    stop: CancellationToken,
    ended: CancellationToken,
}

#[derive(Default)]
struct State {
    unread: String,
    /// Bytes that went unread before `unread`.
    dropped: usize,
    /// Absent if it runs, or was stopped.
    exit: Option<Exit>,
}

impl BackgroundJobs {
    pub fn new(session_end: CancellationToken) -> Self {
        Self { jobs: Mutex::default(), session_end }
    }

    /// Refuses before anything starts, so that no command runs untracked.
    pub fn check_room(&self) -> Result<(), String> {
        if self.all().iter().filter(|job| job.is_running()).count() >= MAX_RUNNING {
            return Err(format!(
                "{MAX_RUNNING} background jobs are running; kill one with process first."
            ));
        }
        Ok(())
    }

    pub fn add(
        &self,
        line: &str,
        confinement: Confinement,
        mut running: Running,
        secrets: Arc<Secrets>,
    ) -> Arc<BackgroundJob> {
        // Random, so that an id from before a restart names no new job.
        let id = text::head(&uuid::Uuid::new_v4().simple().to_string(), 6).to_owned();
        let job = Arc::new(BackgroundJob {
            id: format!("job_{id}"),
            line: line.to_owned(),
            confinement,
            stdin: running.take_stdin().into(),
            state: Mutex::default(),
            stop: self.session_end.child_token(),
            ended: CancellationToken::new(),
        });
        tokio::spawn(Arc::clone(&job).follow(running, secrets));
        let mut jobs = self.jobs.lock();
        if jobs.len() >= MAX_KEPT
            && let Some(oldest) = jobs.iter().position(|job| !job.is_running())
        {
            jobs.remove(oldest);
        }
        jobs.push(Arc::clone(&job));
        job
    }

    pub fn all(&self) -> Vec<Arc<BackgroundJob>> {
        self.jobs.lock().clone()
    }
}

impl BackgroundJob {
    pub fn status(&self) -> String {
        match self.state.lock().exit {
            _ if self.is_running() => "running".into(),
            Some(exit) => exit.describe(),
            None => "stopped".into(),
        }
    }

    /// The output since the last read, or its last `cap` bytes.
    pub fn read(&self, cap: usize) -> String {
        let mut state = self.state.lock();
        state.keep_last(cap);
        let unread = std::mem::take(&mut state.unread);
        match std::mem::take(&mut state.dropped) {
            0 => unread,
            dropped => format!("[{dropped} earlier bytes were dropped]\n{unread}"),
        }
    }

    pub async fn wait(&self) {
        self.ended.cancelled().await;
    }

    pub async fn kill(&self) {
        self.stop.cancel();
        self.wait().await;
    }

    pub async fn write(&self, data: &str) -> Result<(), String> {
        let mut stdin = self.stdin.lock().await;
        let pipe = stdin.as_mut().filter(|_| self.is_running()).ok_or("Its input is closed.")?;
        match tokio::time::timeout(WRITE_WAIT, pipe.write_all(data.as_bytes())).await {
            Ok(written) => written.map_err(|error| format!("It did not take the input: {error}.")),
            Err(_) => Err("It is not reading its input; only part was written.".into()),
        }
    }

    pub async fn close_input(&self) {
        self.stdin.lock().await.take();
    }

    pub fn is_running(&self) -> bool {
        !self.ended.is_cancelled()
    }

    async fn follow(self: Arc<Self>, mut running: Running, secrets: Arc<Secrets>) {
        let _ended = self.ended.clone().drop_guard();
        let mut cleaner = Cleaner::new(&secrets);
        let exit = loop {
            match self.stop.run_until_cancelled(running.next()).await {
                Some(Progress::Output(text)) => self.state.lock().push(&cleaner.push(&text)),
                Some(Progress::Exited(exit)) => break Some(exit),
                None => break None,
            }
        };
        match exit {
            Some(_) => running.release(self.stop.clone()),
            None => running.stop().await,
        }
        let mut state = self.state.lock();
        state.push(&cleaner.finish());
        state.exit = exit;
    }
}

impl State {
    fn push(&mut self, text: &str) {
        self.unread.push_str(text);
        self.keep_last(MAX_UNREAD_BYTES);
    }

    fn keep_last(&mut self, bytes: usize) {
        let excess = self.unread.len() - text::tail(&self.unread, bytes).len();
        self.unread.drain(..excess);
        self.dropped = self.dropped.saturating_add(excess);
    }
}
