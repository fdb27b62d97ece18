//! Makes room in the window: first by dropping old tool output, then by summarising. Both are
//! records in the log, so the full history stays stored.

use std::sync::Arc;

use super::{StepConfig, TurnModel};
use crate::agent::Error;
use crate::agent::context::carry_over::CarryOver;
use crate::agent::context::compaction::{self, Cut, Pruning, Trigger};
use crate::agent::context::summary;
use crate::agent::session::{Log, Session, replay};
use crate::base::{blocking, text};
use crate::host::{Compaction, Event};
use crate::provider::{ErrorKind, Finish, ModelError, ModelRequest, PartialReply};
use crate::store::{Record, Seq};

/// The share of the window that the transcript takes at first. Each overflow halves it, down to the least.
const TRANSCRIPT_SHARE: f64 = 0.55;
const LEAST_TRANSCRIPT_SHARE: f64 = 0.1;

/// Returns whether the history is now smaller. Only a cancel or a full disk is an error.
pub async fn compact(
    session: &Session,
    log: &mut Log,
    model: &mut TurnModel<'_>,
    config: &StepConfig,
    trigger: Trigger<'_>,
) -> Result<bool, Error> {
    let room = log.meter.room_for_messages(config.compact_at, &log.history, config.tool_tokens);
    let Some(cut) = compaction::cut(&log.history, room, trigger) else {
        return Ok(false);
    };
    let tokens_before = log.history.message_tokens;
    let keep_from = log.history.entries.get(cut.index).map_or(log.next_seq(), |entry| entry.seq);
    let pruning = compaction::judge_pruning(&log.history, &cut, trigger);
    let pruned = Record::Pruned { before: keep_from };

    if matches!(trigger, Trigger::Threshold)
        && let Some(advice) = config.tier_advice()
    {
        session.notices.inform_once(advice).await;
    }
    let id = replay::compaction_id(log.next_seq());
    session.emit(Event::Compaction { id: id.clone(), state: Compaction::Started }).await;
    let (record, mut state) = if pruning == Pruning::Suffices {
        (Some(pruned), Compaction::Finished { summary: None })
    } else {
        match summarise(session, log, model, &cut, keep_from, trigger).await {
            Ok((record, summary)) => {
                (Some(record), Compaction::Finished { summary: Some(summary) })
            }
            Err(Error::Cancelled) => (None, Compaction::Cancelled),
            Err(error) => {
                // With no model's help, pruning is all that can be done.
                let prunes = pruning == Pruning::Helps && !matches!(trigger, Trigger::Asked(_));
                (prunes.then_some(pruned), Compaction::Failed(error.to_string()))
            }
        }
    };
    let was_cancelled = state == Compaction::Cancelled;
    let stored = log.append(Vec::from_iter(record)).await;
    if let Err(error) = &stored {
        state = Compaction::Failed(error.to_string());
    }
    session.emit(Event::Compaction { id, state }).await;
    stored?;
    if was_cancelled {
        return Err(Error::Cancelled);
    }

    let is_smaller = log.history.message_tokens < tokens_before;
    if is_smaller {
        session.client.forget_history(&config.model.id);
    }
    let window = config.model.window;
    let used = log.meter.used(&log.history, config.tool_tokens);
    log.meter.note_compaction(used, config.compact_at, window);
    session.emit(Event::Usage { used, window, cost: log.totals().cost }).await;
    Ok(is_smaller)
}

/// The record that replaces the messages before `cut`, and the summary in it.
async fn summarise(
    session: &Session,
    log: &Log,
    model: &mut TurnModel<'_>,
    cut: &Cut,
    keep_from: Seq,
    trigger: Trigger<'_>,
) -> Result<(Record, String), Error> {
    let window = model.config()?.model.window;
    let max_tokens = summary::max_tokens(cut, window);
    let mut share = TRANSCRIPT_SHARE / log.meter.scale.max(1.0);
    let reply = loop {
        // An overflow may have taught us a smaller window.
        let config = model.config()?;
        let room = (config.model.window as f64 * share) as u64;
        let room = room.min(config.dearer_above.map_or(u64::MAX, |_| config.compact_at));
        let messages = Arc::clone(&log.history.messages);
        let summarised = ..cut.index;
        let focus = trigger.focus().to_owned();
        let message =
            blocking(move || summary::request(&messages[summarised], room, max_tokens, &focus))
                .await;
        let request = ModelRequest::aside(&config.model, summary::INSTRUCTION, message);
        match model.ask(request, &mut PartialReply::default()).await {
            Err(Error::Model(ModelError { kind: ErrorKind::Overflow { .. }, .. }))
                if share > LEAST_TRANSCRIPT_SHARE =>
            {
                share /= 2.0
            }
            result => break result?,
        }
    };
    let written = reply.message.content.trim();
    if written.is_empty() || reply.finish != Finish::Stop {
        session.side_costs.add(reply.usage);
        return Err(ModelError::new(ErrorKind::Fatal, "the model gave no complete summary").into());
    }
    let summary = summary::fit(written, max_tokens);
    let running = session.jobs.all().into_iter().filter(|job| job.is_running());
    let jobs =
        running.map(|job| format!("- {}: {}", job.id, text::one_line(&job.line, 200))).collect();
    let content =
        CarryOver { history: &log.history, cut, keep_from, window, trigger, jobs }.around(&summary);
    Ok((
        Record::Summarised { keep_from, content, summary: summary.clone(), usage: reply.usage },
        summary,
    ))
}
