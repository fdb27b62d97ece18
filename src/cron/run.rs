//! One run of a job: a session with one turn, a line in the log, and a delivery.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::Runner;
use super::unattended::{TurnNotes, Unattended};
use crate::agent::{Agent, Error, Identity, ModelChoice, Options, Prompt, Services};
use crate::base::{blocking, text};
use crate::config::{Config, Environment};
use crate::host::StopReason;
use crate::message::Block;
use crate::schedule::{Claim, Outcome, RUNNING_JOB_VAR, Run, ScheduledJob, spell_seconds};
use crate::store::Store;

/// The log keeps this much of an answer. The session keeps all of it.
const MAX_TEXT_BYTES: usize = 32 << 10;
/// The model starts its answer with this when it has nothing to report.
const SILENT: &str = "[SILENT]";
const DELIVERY_WAIT: Duration = Duration::from_secs(120);
const DELIVERY_WAIT_ON_STOP: Duration = Duration::from_secs(3);

pub(super) async fn carry_out(runner: Runner, claim: Claim) -> (ScheduledJob, Run) {
    let job = claim.job.clone();
    let mut run = claim.run.clone();
    perform(&runner, &job, &mut run).await;
    // The run is logged first, so that a delivery that hangs or crashes loses no result.
    record(&runner, &job, &mut run).await;
    if let Err(error) = deliver(&runner, &job, &run).await {
        run.delivery_error = Some(error);
        record(&runner, &job, &mut run).await;
    }
    drop(claim);
    (job, run)
}

async fn perform(runner: &Runner, job: &ScheduledJob, run: &mut Run) {
    let services = services_for(&runner.services, job);
    let host = Arc::new(Unattended::default());
    let cancel = runner.stop.child_token();
    let seconds = job.timeout_seconds.get();
    let session = run.session.clone().unwrap_or_else(Store::new_id);
    let mut turn = Box::pin(converse(&services, job, session, &host, &cancel));
    let in_time = tokio::time::timeout(Duration::from_secs(seconds.into()), &mut turn).await;
    let is_late = in_time.is_err();
    let result = match in_time {
        Ok(result) => result,
        Err(_) => {
            cancel.cancel();
            turn.await
        }
    };
    services.shut_down().await;

    let mut notes = host.take();
    let mut reply = notes.reply.take();
    // A model may repeat a key, and these words leave the session for a log and a chat.
    if let Ok(config) = Config::load(&services.env) {
        config.secrets.scrub_in_place(&mut reply);
        for refusal in &mut notes.refused {
            config.secrets.scrub_in_place(refusal);
        }
    }
    (run.outcome, run.error) = match result {
        Ok(StopReason::Cancelled) | Err(Error::Cancelled) if is_late => {
            let cause = format!("the run was stopped after {}", spell_seconds(seconds));
            (Outcome::TimedOut, Some(cause))
        }
        result => outcome_of(result, &notes),
    };
    run.text = text::clip(reply.trim(), MAX_TEXT_BYTES).into_owned();
    run.refused = notes.refused;
    run.ended = Some(Timestamp::now());
    if !notes.is_stored {
        run.session = None;
    }
}

/// Makes services for one run alone, so that all it does is marked as a job's, and all it
/// starts ends with it.
fn services_for(shared: &Services, job: &ScheduledJob) -> Arc<Services> {
    let mut env = Environment::clone(&shared.env);
    env.vars.insert(RUNNING_JOB_VAR.into(), (&job.id).into());
    let mut services = Services::new(env);
    // A model server that Talaria manages is shared, not started again.
    if let Some(own) = Arc::get_mut(&mut services) {
        own.providers = Arc::clone(&shared.providers);
    }
    services
}

async fn record(runner: &Runner, job: &ScheduledJob, run: &mut Run) {
    let jobs = runner.jobs();
    let job = job.clone();
    let ended = run.clone();
    if let Err(fault) = blocking(move || jobs.record(&job, &ended)).await {
        tracing::warn!("{fault}");
        run.error.get_or_insert(fault);
    }
}

pub(super) async fn deliver(runner: &Runner, job: &ScheduledJob, run: &Run) -> Result<(), String> {
    let Some(to) = &job.deliver else { return Ok(()) };
    if is_silent(run) {
        return Ok(());
    }
    let name = &job.name;
    let outcome = run.outcome.label();
    let message = format!("{name} (job {}, {outcome})\n\n{}", job.id, run.report());
    let stopped = async {
        runner.stop.cancelled().await;
        tokio::time::sleep(DELIVERY_WAIT_ON_STOP).await;
    };
    tokio::select! {
        sent = runner.courier.deliver(&to.platform, &to.chat, message.trim_end()) => sent,
        () = tokio::time::sleep(DELIVERY_WAIT) => Err(format!("{to} did not answer in time")),
        () = stopped => Err("Talaria was stopped".into()),
    }
}

async fn converse(
    services: &Arc<Services>,
    job: &ScheduledJob,
    session: String,
    host: &Arc<Unattended>,
    cancel: &CancellationToken,
) -> Result<StopReason, Error> {
    job.check_folder().map_err(Error::Invalid)?;
    let options = Options {
        folders: vec![job.folder.clone()],
        mode: Some(job.mode),
        model: job.model.clone().map(ModelChoice::Named),
        ..Options::default()
    };
    let opening = Agent::new(services, Identity::New(session), options, host.clone());
    let agent = cancel.run_until_cancelled(opening).await.ok_or(Error::Cancelled)??;
    let turn = async {
        let text = job.prompt.clone();
        let prompt = Prompt::new(vec![Block::Text { text }]).await?;
        agent.prompt(prompt, cancel).await
    };
    let result = turn.await;
    agent.close().await;
    result
}

/// The outcome of a turn that ended in time, and the cause if it is a failure.
fn outcome_of(result: Result<StopReason, Error>, notes: &TurnNotes) -> (Outcome, Option<String>) {
    let failed = |cause: &str| (Outcome::Failed, Some(cause.to_owned()));
    match result {
        Ok(StopReason::EndTurn) => (Outcome::Ok, None),
        Ok(StopReason::Cancelled) | Err(Error::Cancelled) => (Outcome::Cancelled, None),
        Ok(StopReason::Refusal) => failed("the model refused the prompt"),
        Ok(StopReason::MaxTokens) => failed("the answer reached the model's output limit"),
        Ok(StopReason::MaxTurnRequests) => {
            failed(notes.last_warning.as_deref().unwrap_or("the turn reached its limit"))
        }
        Err(error) => failed(&error.to_string()),
    }
}

/// The model can keep its answer back, but not a failure or a refused call.
fn is_silent(run: &Run) -> bool {
    run.text.starts_with(SILENT) && run.outcome == Outcome::Ok && run.refused.is_empty()
}
