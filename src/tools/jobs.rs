//! A session's background commands.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::job_output::{JobOutput, Pattern};
use super::{Context, SessionSandbox};
use crate::base::text;
use crate::host::{Event, Host};
use crate::message::Exit;
use crate::workspace::sandbox::Confinement;
use crate::workspace::shell::{END_OF_INPUT, Input, Progress, Running};

const MAX_RUNNING: usize = 16;
const MAX_KEPT: usize = 64;
const WRITE_WAIT: Duration = Duration::from_secs(5);
const INPUT_CLOSED: &str = "Its input is closed.";
/// After this long without more output, a job has said what it had to.
const QUIET: Duration = Duration::from_millis(300);
/// How much output comes with the news of a job's end.
const LAST_WORDS_BYTES: usize = 1000;

pub struct BackgroundJobs {
    jobs: Mutex<Vec<Arc<BackgroundJob>>>,
    session_end: CancellationToken,
}

pub struct BackgroundJob {
    pub id: String,
    pub line: String,
    pub confinement: Confinement,
    input: Input,
    stdin: tokio::sync::Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
    /// Fires at each piece of output, and at the end.
    changes: watch::Sender<()>,
    stop: CancellationToken,
}

struct State {
    output: JobOutput,
    status: Status,
    model_knows_end: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Running,
    Exited(Exit),
    Stopped,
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
        cx: &Context,
    ) -> Arc<BackgroundJob> {
        // The id is random, so that one from before a restart names no new job.
        let id = text::head(&uuid::Uuid::new_v4().simple().to_string(), 6).to_owned();
        let output = JobOutput::new(&cx.secrets);
        let job = Arc::new(BackgroundJob {
            id: format!("job_{id}"),
            line: cx.secrets.scrub(line).into_owned(),
            confinement,
            input: running.input,
            stdin: running.take_stdin().into(),
            state: Mutex::new(State { output, status: Status::Running, model_knows_end: false }),
            changes: watch::Sender::new(()),
            stop: self.session_end.child_token(),
        });
        tokio::spawn(Arc::clone(&job).follow(running, Arc::clone(&cx.host)));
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

    /// Returns a note for each job whose end the model has not yet been told of.
    pub fn take_endings(&self, sandbox: &SessionSandbox) -> Vec<String> {
        self.all().iter().filter_map(|job| job.take_ending(sandbox)).collect()
    }
}

impl BackgroundJob {
    pub fn status(&self) -> Status {
        self.state.lock().status
    }

    pub fn is_running(&self) -> bool {
        self.status() == Status::Running
    }

    /// The output since the last read, or its last `cap` bytes, for the model. If the status says
    /// that the job has ended, that is all of it.
    pub fn read(&self, cap: usize) -> (String, Status) {
        let mut state = self.state.lock();
        state.model_knows_end = state.status != Status::Running;
        (state.output.read(cap), state.status)
    }

    pub async fn wait(&self) {
        self.wait_for(|_| false).await;
    }

    /// Waits for the job to print `pattern` or to end.
    pub async fn wait_until(&self, pattern: &Pattern) {
        self.state.lock().output.await_pattern(pattern);
        self.wait_for(|output| !output.is_awaiting()).await;
    }

    /// Whether the last `wait_until` has yet to see its pattern.
    pub fn is_awaiting(&self) -> bool {
        self.state.lock().output.is_awaiting()
    }

    /// Waits for the job to print something and then pause, or to end.
    pub async fn wait_for_pause(&self) {
        self.wait_for(|output| !output.is_empty()).await;
        let mut changes = self.changes.subscribe();
        while self.is_running() && timeout(QUIET, changes.changed()).await.is_ok() {}
    }

    pub async fn kill(&self) {
        self.stop.cancel();
        self.wait().await;
    }

    pub async fn check_input(&self) -> Result<(), String> {
        let is_open = self.stdin.lock().await.is_some() && self.is_running();
        if is_open { Ok(()) } else { Err(INPUT_CLOSED.into()) }
    }

    pub async fn write(&self, data: &str) -> Result<(), String> {
        let mut stdin = self.stdin.lock().await;
        if !self.is_running() {
            return Err(INPUT_CLOSED.into());
        }
        let pipe = stdin.as_mut().ok_or(INPUT_CLOSED)?;
        self.state.lock().output.forget_first_read();
        match timeout(WRITE_WAIT, pipe.write_all(data.as_bytes())).await {
            Ok(written) => written.map_err(|error| format!("It did not take the input: {error}.")),
            Err(_) => Err("It is not reading its input; only part was written.".into()),
        }
    }

    pub async fn close_input(&self) {
        if self.input == Input::Terminal {
            // A job that has ended, or does not read, needs no end of input.
            let _ = self.write(END_OF_INPUT).await;
        }
        self.stdin.lock().await.take();
    }

    async fn wait_for(&self, is_enough: impl Fn(&JobOutput) -> bool) {
        let is_over = |_: &()| {
            let state = self.state.lock();
            state.status != Status::Running || is_enough(&state.output)
        };
        drop(self.changes.subscribe().wait_for(is_over).await);
    }

    fn take_ending(&self, sandbox: &SessionSandbox) -> Option<String> {
        let mut state = self.state.lock();
        if state.model_knows_end {
            return None;
        }
        let how = match state.status {
            Status::Running => return None,
            Status::Exited(exit) => format!("has ended ({})", exit.describe()),
            Status::Stopped => "was stopped by the user".to_owned(),
        };
        state.model_knows_end = true;
        let mut news = format!("The background job {} {how}.", self.name());
        let tail = state.output.tail(LAST_WORDS_BYTES);
        if !tail.trim().is_empty() {
            news += &format!(" Its output ends:\n{}", text::fenced("", tail.trim()));
        }
        if self.confinement == Confinement::Workspace {
            for note in sandbox.notes_on_ended_job(&self.line, tail) {
                text::push_note(&mut news, &note);
            }
        }
        Some(news)
    }

    /// The job's id and command, in Markdown.
    pub fn name(&self) -> String {
        format!("{} {}", self.id, text::code(&text::one_line(&self.line, 80)))
    }

    async fn follow(self: Arc<Self>, mut running: Running, host: Arc<dyn Host>) {
        let status = loop {
            match self.stop.run_until_cancelled(running.next()).await {
                Some(Progress::Output(text)) => self.state.lock().output.push(&text),
                Some(Progress::Exited(exit)) => break Status::Exited(exit),
                None => break Status::Stopped,
            }
            self.changes.send_replace(());
            // A job that floods must not keep the thread from the sessions.
            tokio::task::yield_now().await;
        };
        match status {
            Status::Stopped => running.stop().await,
            _ => running.release(self.stop.clone()),
        }
        // An end before the first read is shown on the card that started the job.
        let is_news = {
            let mut state = self.state.lock();
            state.output.finish();
            state.status = status;
            state.output.has_been_read() && status != Status::Stopped
        };
        self.changes.send_replace(());
        if is_news {
            let news = format!("The job {} has ended ({}).", self.name(), status.describe());
            host.emit(Event::info(news)).await;
        }
    }
}

impl Status {
    pub fn describe(self) -> String {
        match self {
            Self::Running => "running".into(),
            Self::Exited(exit) => exit.describe(),
            Self::Stopped => "stopped".into(),
        }
    }
}
