//! Attends to the sandbox during one call: it asks the user about hosts while the call waits, and
//! then tells the model what was blocked.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::SessionSandbox;
use super::hints::{self, Evidence};
use super::hosts::{Hosts, Question};
use crate::base::blocking;
use crate::host::{Approval, ApprovalOption, Decision, Event};
use crate::message::{Call, Outcome};
use crate::tools::{Context, Run};
use crate::workspace::sandbox::{self, Confinement};

pub struct Watch<'a> {
    cx: &'a Context,
    run: Run<'a>,
    /// The card on which to ask.
    call: Call,
    line: &'a str,
    confinement: Confinement,
}

impl<'a> Watch<'a> {
    /// Starts the watch for a call to `tool` that runs `line`, or looks at the job that does.
    pub fn new(
        cx: &'a Context,
        run: Run<'a>,
        tool: &str,
        call: Call,
        line: &'a str,
        confinement: Confinement,
    ) -> Self {
        let call = Call { id: run.call_id.to_owned(), name: tool.to_owned(), ..call };
        Self { cx, run, call, line, confinement }
    }

    /// Like `wait`, but no new port is forwarded meanwhile, since it probably belongs to a test.
    pub async fn wait_in_foreground<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let _foreground = self.network().map(|network| network.ports.enter_foreground());
        self.wait(limit, work).await
    }

    /// Waits for `work`, and meanwhile asks the user about each new host. It gives `None` after
    /// `limit`, towards which the user's time does not count.
    pub async fn wait<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let Some(network) = self.network() else {
            return tokio::time::timeout(limit, work).await.ok();
        };
        let mut work = std::pin::pin!(work);
        let mut deadline = Instant::now() + limit;
        loop {
            tokio::select! {
                biased;
                (question, _turn) = network.hosts.next_question(), if !self.cx.cancel.is_cancelled() => {
                    let started = Instant::now();
                    self.ask(question, &network.hosts).await;
                    deadline += started.elapsed();
                }
                done = &mut work => return Some(done),
                () = sleep_until(deadline) => return None,
            }
        }
    }

    /// What the model should know of the sandbox's part in `output`.
    pub async fn notes(&self, output: &str, outcome: Outcome) -> Vec<String> {
        if self.confinement == Confinement::ReadOnly && hints::stopped_a_reader(output) {
            return vec![hints::READER.to_owned()];
        }
        if self.confinement != Confinement::Workspace {
            return Vec::new();
        }

        self.report_new_settings().await;
        let mut notes = Vec::new();
        let has_failed = outcome != Outcome::Done;
        let mut evidence = Evidence { line: self.line, output, has_failed, ..Evidence::default() };
        if let Some(network) = self.network() {
            network.ports.refresh().await;
            notes.extend(network.hosts.take_notes());
            notes.extend(network.ports.take_notes());
            evidence.failures = Some(self.sandbox().new_failures(&network));
            if evidence.failures.is_some_and(|failures| failures.refused > 0) {
                let loopback = Arc::clone(&network.ports.loopback);
                evidence.machine_ports = blocking(move || {
                    let inside = loopback.listeners();
                    sandbox::machine_ports()
                        .into_iter()
                        .filter(|port| !inside.contains_key(port))
                        .collect()
                })
                .await;
            }
        }
        if let Some(latest) = &*self.sandbox().latest.lock() {
            notes.extend(hints::for_writer(&evidence, &latest.hidden, latest.has_network));
        }
        notes
    }

    fn sandbox(&self) -> &SessionSandbox {
        self.cx.launcher.sandbox()
    }

    fn network(&self) -> Option<super::Network> {
        if self.confinement == Confinement::Workspace { self.sandbox().network() } else { None }
    }

    async fn ask(&self, question: Question, hosts: &Hosts) {
        let name = &question.host;
        let mut options =
            vec![ApprovalOption::new(Decision::Once, format!("Allow {name} in this session"))];
        if let Some(grant) = &question.grant {
            options.push(ApprovalOption::new(
                Decision::Always,
                format!("Always allow {}", grant.label()),
            ));
        }
        options.push(ApprovalOption::new(Decision::Refuse, "Reject"));
        let also = question.reason.as_deref().unwrap_or_default();
        let reason = format!("A command in the sandbox is waiting to connect to {name}. {also}");
        let approval =
            Approval { call: &self.call, reason: Some(reason.trim_end()), options: &options };

        let Context { host, cancel, .. } = self.cx;
        let asking = cancel.run_until_cancelled(host.approve(&approval));
        let decision = self.run.undo_pause.during(asking).await;
        // A client answers an open question when it cancels, and that answer is not the user's.
        if cancel.is_cancelled() {
            return;
        }
        let Some(decision) = decision else { return };
        host.emit(Event::ToolStarted { id: self.call.id.clone() }).await;
        if let Err(error) = hosts.settle(question, decision).await {
            let text = format!("Allowed for this session only; the grant was not saved: {error}");
            host.emit(Event::warning(text)).await;
        }
    }

    /// Warns the user of each protected settings file that a command has created.
    async fn report_new_settings(&self) {
        let mut made = Vec::new();
        if let Some(latest) = &mut *self.sandbox().latest.lock() {
            made.extend(latest.unguarded.extract_if(.., |path| path.symlink_metadata().is_ok()));
        }
        for path in made {
            let name = self.cx.paths.display(&path);
            // Git makes this only for a worktree, and it would lead git to any other config.
            let text = if path.ends_with("commondir") && std::fs::remove_file(&path).is_ok() {
                format!(
                    "{name} appeared while a command ran, and was removed: it makes git read another config."
                )
            } else {
                format!(
                    "{name} appeared while a command ran. The sandbox guards it only once it \
                     exists, and other programs may take orders from it, so look at it."
                )
            };
            self.cx.host.emit(Event::warning(text)).await;
        }
    }
}
