//! A reply's calls: which run together, and the record of each. Every call gets exactly one result.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;

use super::Error;
use super::budget::Trace;
use super::invocation::{Invocation, Site};
use super::setup::Setup;
use super::snapshots::Snapshots;
use super::step::Requested;
use super::turn_state::Turn;
use crate::host::Event;
use crate::message::{Call, CallKind, ToolCall, ToolResult};
use crate::policy::{Effect, Verdict};
use crate::store::{self, Record, SessionOverrides};
use crate::tools::{Context, Output};

const MAX_PARALLEL: usize = 16;

impl Turn<'_> {
    /// Runs a reply's calls: neighbours that only read together, the rest one by one.
    pub async fn dispatch(
        &mut self,
        calls: Vec<Requested>,
        setup: &Setup,
    ) -> Result<Option<Trace>, Error> {
        let result_cap = setup.result_cap(calls.len());
        let is_waiting = calls.iter().any(|requested| may_only_wait(&requested.call));
        let cx = self.context();
        let mut waiting: VecDeque<_> = calls
            .into_iter()
            .map(|requested| Invocation::parse(requested, &setup.registry, &cx))
            .collect();
        let snapshots = Snapshots::new(self.agent, Some(&self.team));
        // The model wrote these calls before it could see what one of them reads.
        let mut seen = cx.seen;
        let (mut trace, mut stored) = (blake3::Hasher::new(), Ok(()));
        while !waiting.is_empty() && stored.is_ok() {
            let cx = Context { result_cap, seen: Arc::clone(&seen), ..self.context() };
            let site = Site { agent: self.agent, cx: &cx, snapshots: &snapshots };
            let mut running: FuturesOrdered<_> = next_batch(&mut waiting, &cx)
                .into_iter()
                .map(|(invocation, verdict)| invocation.perform(verdict, site))
                .collect();
            loop {
                let finished = tokio::select! {
                    biased;
                    finished = running.next() => finished,
                    // Stored at once, so that a crash in a long delegation leaves it undoable.
                    Some(record) = self.news.recv() => {
                        stored = stored.and(self.store_with_news(vec![record]).await);
                        continue;
                    }
                };
                let Some((call, output)) = finished else {
                    break;
                };
                if waiting.is_empty() && running.is_empty() {
                    snapshots.close().await;
                }
                if let Some((path, digest)) = output.seen.clone()
                    && (call.kind == CallKind::Edit || !seen.contains_key(&path))
                {
                    Arc::make_mut(&mut seen).insert(path, digest);
                }
                trace.update(format!("{}{}{:?}", call.name, call.input, output.content).as_bytes());
                stored = stored.and(self.record(call, output).await);
            }
        }
        stored.map(|()| (!is_waiting).then(|| trace.finalize()))
    }

    /// Stores a result, then shows it. The call is closed even if the disk is full.
    async fn record(&mut self, call: Call, output: Output) -> Result<(), Error> {
        let finished = output.finished(call.clone());
        let Output { content, failed, exit, plan, seen, switch_to, .. } = output;
        let result = ToolResult { tool_call_id: call.id.clone(), content, is_error: failed };
        let tool = store::Tool { result, call, exit, plan: plan.clone(), seen };
        let stored = self.store_with_news(vec![Record::Tool(Box::new(tool))]).await;
        self.emit(finished).await;
        stored?;
        if let Some(plan) = plan {
            self.emit(Event::Plan(plan)).await;
        }
        if switch_to.is_some() {
            self.agent
                .choose(SessionOverrides { mode: switch_to, ..SessionOverrides::default() })
                .await?;
            self.emit(Event::SettingsChanged).await;
        }
        Ok(())
    }

    /// Stores `records` in one transaction with what the team has changed and spent since the last.
    pub async fn store_with_news(&mut self, mut records: Vec<Record>) -> Result<(), Error> {
        records.extend(std::iter::from_fn(|| self.news.try_recv().ok()));
        self.has_changed_files |=
            records.iter().any(|record| matches!(record, Record::Changes { .. }));
        Ok(self.log.append(records).await?)
    }
}

/// Polling gives the same result again and again, and is no loop.
fn may_only_wait(call: &ToolCall) -> bool {
    call.name == "process" || call.arguments.contains("sleep ")
}

/// Calls are judged only when their time comes, since those before them may change the answer.
fn next_batch(waiting: &mut VecDeque<Invocation>, cx: &Context) -> Vec<(Invocation, Verdict)> {
    let mut batch = Vec::new();
    while let Some(invocation) = waiting.pop_front() {
        let effect = invocation.effect();
        let verdict = cx.policy.judge(cx.mode, &effect);
        let only_reads = verdict.read_only && !matches!(effect, Effect::None | Effect::Delegate);
        if !only_reads && !batch.is_empty() {
            waiting.push_front(invocation);
            break;
        }
        batch.push((invocation, verdict));
        if !only_reads || batch.len() == MAX_PARALLEL {
            break;
        }
    }
    batch
}
