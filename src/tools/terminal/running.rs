//! Takes a command from its start to its end, here, in the editor's terminal or as a job.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep_until, timeout};

use super::output::{Cleaner, Live};
use super::{Command, NOTE_BYTES, Place};
use crate::host;
use crate::message::{Ending, Outcome};
use crate::policy::Permit;
use crate::tools::jobs::Status;
use crate::tools::sandbox::Watch;
use crate::tools::{Context, Output};
use crate::workspace::shell::{END_OF_INPUT, Input, Progress, Running};

/// How long the call that starts a job waits for its first output, or its early end.
const FIRST_WORDS: Duration = Duration::from_secs(2);

impl Command {
    pub(super) async fn run_here(
        &self,
        cx: &Context,
        permit: &Permit,
        mut live: Live<'_>,
        watch: Option<&Watch<'_>>,
    ) -> Result<(String, Ending), String> {
        let Some(mut running) = self.start(cx, permit).await? else {
            return Ok((String::new(), Ending::Cancelled));
        };
        if self.has_terminal {
            running.feed(END_OF_INPUT).await;
        }
        drop(running.take_stdin());
        let limit = cx.limit.with_cap(cx.limit.cap.saturating_sub(NOTE_BYTES));
        let mut bounded = limit.stream();
        let mut cleaner = Cleaner::new(&cx.secrets);
        let follow = async {
            loop {
                tokio::select! {
                    progress = running.next() => match progress {
                        Progress::Exited(exit) => break Ending::Exited(exit),
                        Progress::Output(text) => {
                            bounded.push(&cleaner.push(&text));
                            live.push(&text);
                        }
                    },
                    () = sleep_until(live.due), if live.has_news => live.show(cx).await,
                }
            }
        };
        let in_time = async {
            match watch {
                Some(watch) => watch.wait_in_foreground(self.timeout, follow).await,
                None => timeout(self.timeout, follow).await.ok(),
            }
        };
        let ending = match cx.cancel.run_until_cancelled(in_time).await {
            Some(ending) => ending.unwrap_or(Ending::TimedOut(self.timeout)),
            None => Ending::Cancelled,
        };
        match ending {
            Ending::Exited(_) => cx.launcher.release(running),
            Ending::TimedOut(_) | Ending::Cancelled => running.stop().await,
        }
        bounded.push(&cleaner.finish());
        live.finish(cx).await;
        Ok((bounded.finish_without_blocking().await, ending))
    }

    pub(super) async fn run_in_editor(
        &self,
        terminal: &dyn host::Terminal,
        cx: &Context,
        call_id: &str,
    ) -> Result<(String, Ending), String> {
        let command = cx.launcher.for_editor(call_id, &self.line, &self.cwd, self.timeout);
        let ran = terminal.run(command, &cx.cancel).await;
        let ran = ran.map_err(|cause| format!("The editor's terminal failed: {cause}"))?;
        let mut cleaner = Cleaner::new(&cx.secrets);
        Ok((cleaner.push(ran.output.trim_end()) + &cleaner.finish(), ran.ending))
    }

    pub(super) async fn start_job(
        &self,
        cx: &Context,
        permit: &Permit,
        watch: &Watch<'_>,
    ) -> Result<Output, String> {
        let Some(running) = self.start(cx, permit).await? else {
            return Ok(Output::new(Outcome::Interrupted, Ending::Cancelled.describe()));
        };
        let job = cx.jobs.add(&self.line, permit.confinement(), running, cx);
        let followed = Arc::clone(&job);
        cx.launcher.sandbox().follow_job(async move { followed.wait().await });
        cx.cancel.run_until_cancelled(watch.wait(FIRST_WORDS, job.wait_for_pause())).await;

        let (printed, status) = job.read(cx.limit.cap.saturating_sub(2 * NOTE_BYTES));
        let (outcome, news) = match status {
            Status::Exited(exit) => (
                Ending::Exited(exit).outcome(),
                format!("It ended at once ({}), as {}.", exit.describe(), job.id),
            ),
            _ => (Outcome::Done, format!("Started in the background as {}.", job.id)),
        };
        let mut notes = watch.notes(&printed, outcome).await;
        if let Status::Exited(exit) = status {
            notes.extend(super::missing_login(Ending::Exited(exit), cx));
        }
        let text = match printed.trim_end() {
            "" => news,
            printed => format!("{printed}\n{news}"),
        };
        Ok(Output { notes, ..Output::new(outcome, text) })
    }

    /// `None` if the turn was cancelled first.
    async fn start(&self, cx: &Context, permit: &Permit) -> Result<Option<Running>, String> {
        let shell = cx.launcher.shell();
        let reader = shell.reader_of(&self.line);
        let input = match self.place {
            _ if self.has_terminal => Input::Terminal,
            Place::Background => Input::Piped,
            _ if reader.is_some() => Input::Piped,
            _ => Input::Empty,
        };
        let starting = async {
            shell.login.settle().await;
            let line = reader.clone().unwrap_or_else(|| self.line.clone());
            let mut running =
                cx.launcher.start_without_blocking(line, self.cwd.clone(), input, permit).await?;
            if reader.is_some() {
                running.feed(&self.line).await;
            }
            Ok::<_, std::io::Error>(running)
        };
        let started = cx.cancel.run_until_cancelled(starting).await.transpose();
        started.map_err(|error| format!("The command did not start: {error}."))
    }
}
