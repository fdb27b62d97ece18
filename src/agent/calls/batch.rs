//! The calls of one reply: which run together, and in what order they are recorded.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tokio_util::sync::CancellationToken;

use super::prepare::{self, Judged};
use super::{CallEnv, CallRequest, Questions, finish};
use crate::agent::Error;
use crate::agent::session::{Log, Session};
use crate::agent::step::{StepConfig, Trace};
use crate::agent::subagent::{Parent, TurnShared};
use crate::message::{CallKind, Part};
use crate::store::Tool;

const MAX_PARALLEL: usize = 16;

/// Runs every call and records its result. Returns a digest of both, unless one call was polling.
pub async fn run_all(
    requests: Vec<CallRequest>,
    session: &Arc<Session>,
    config: &StepConfig,
    shared: &TurnShared,
    log: &mut Log,
    cancel: &CancellationToken,
) -> Result<Option<Trace>, Error> {
    let result_cap = config.result_cap(requests.len());
    let mut waiting = VecDeque::from(requests);
    // The model wrote these calls before it could see what one of them reads, so only edits add to this.
    let mut seen = Arc::clone(&log.history.seen);
    let mut trace = blake3::Hasher::new();
    let mut is_polling = false;
    let questions = &Questions::default();
    while !waiting.is_empty() {
        let mut cx = session.tool_context(result_cap, cancel);
        cx.files.seen = Arc::clone(&seen);
        cx.subagents =
            Some(Arc::new(Parent { session: Arc::clone(session), shared: shared.clone() }));
        let env = CallEnv { session, tools: &config.tools, cx, shared: Some(shared), questions };

        let batch = next_batch(&mut waiting, &env).await;
        let mut running: FuturesOrdered<_> =
            batch.into_iter().map(|judged| super::run(judged, &env)).collect();
        let mut recorded = Ok(());
        while let Some(finished) = running.next().await {
            let tool = &finished.tool;
            if tool.call.kind == CallKind::Edit {
                tool.seen
                    .iter()
                    .for_each(|sighting| Arc::make_mut(&mut seen).add(sighting.clone()));
            }
            add_to_trace(tool, &mut trace);
            is_polling |= finished.is_polling;
            // The rest of a batch is already running, so it is seen to its end even if the disk is full.
            recorded = recorded.and(finish::record(finished, session, log).await);
        }
        recorded?;
    }
    Ok((!is_polling).then(|| trace.finalize()))
}

fn add_to_trace(tool: &Tool, trace: &mut blake3::Hasher) {
    trace.update(tool.call.name.as_bytes());
    trace.update(tool.call.input.to_string().as_bytes());
    for part in &tool.result.content {
        trace.update(match part {
            Part::Text { text } => text.as_bytes(),
            Part::Image(image) => image.data.as_bytes(),
        });
    }
}

/// The next call, or the next few if they can run beside each other. A call is parsed and judged
/// only now, since those before it may have changed what it means.
async fn next_batch(waiting: &mut VecDeque<CallRequest>, env: &CallEnv<'_>) -> Vec<Judged> {
    let mut batch = Vec::new();
    while batch.len() < MAX_PARALLEL
        && let Some(request) = waiting.pop_front()
    {
        let judged = prepare::judge(request.clone(), env).await;
        if judged.runs_beside_others() {
            batch.push(judged);
        } else if batch.is_empty() {
            return vec![judged];
        } else {
            waiting.push_front(request);
            break;
        }
    }
    batch
}
