//! The user's own commands, run at points of a turn with the event as JSON on stdin.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::{Agent, Error};
use crate::base::text;
use crate::config::file::{HookEvent, HookTable};
use crate::host::{Event, StopReason};
use crate::message::{Call, text_of};
use crate::tools::{Context, Output, Registry};
use crate::workspace::shell::{Progress, Running};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: usize = 4_000;

impl Agent {
    pub(super) async fn before_step(&self, number: u32, cancel: &CancellationToken) {
        self.notify(HookEvent::Step, None, || json!({ "step": number }), cancel).await;
    }

    /// A hook that fails in any way refuses the call, since it may be a guard.
    pub(super) async fn before_tool(&self, call: &Call, cx: &Context) -> Result<(), String> {
        let fields = || json!({ "tool": call.name, "arguments": call.input });
        self.run_hooks(HookEvent::BeforeTool, Some(&call.name), fields, &cx.cancel)
            .await
            .map_err(|cause| format!("Not run: the user's settings refuse this call. {cause}"))
    }

    pub(super) async fn after_tool(&self, call: &Call, output: &Output, cx: &Context) {
        let fields = || json!({ "tool": call.name, "arguments": call.input, "failed": output.failed, "output": text_of(&output.content) });
        self.notify(HookEvent::AfterTool, Some(&call.name), fields, &cx.cancel).await;
    }

    /// A misspelt name would silently switch a guard off.
    pub(super) async fn check_hook_names(&self, registry: &Registry) {
        let (config, names) =
            (self.config(), || registry.specs().iter().map(|spec| spec.name.as_str()));
        for tool in config.file.hooks.iter().flat_map(|hook| &hook.tools) {
            if self.parent.is_none() && names().all(|name| name != tool) {
                let meant =
                    text::closest(tool, names()).map(|name| format!("; did you mean `{name}`?"));
                let text = format!(
                    "A hook is for the tool `{tool}`, which is not on offer{}",
                    meant.unwrap_or(".".into())
                );
                self.tell_once(Event::warning(text)).await;
            }
        }
    }

    pub(super) async fn after_turn(
        self: &Arc<Self>,
        result: &Result<StopReason, Error>,
        cancel: &CancellationToken,
    ) {
        let fields = match result {
            _ if cancel.is_cancelled() => {
                json!({ "stop_reason": StopReason::Cancelled, "error": null })
            }
            Ok(reason) => json!({ "stop_reason": reason, "error": null }),
            Err(error) => json!({ "stop_reason": null, "error": error.to_string() }),
        };
        if !cancel.is_cancelled() {
            return self.notify(HookEvent::TurnEnd, None, || fields, cancel).await;
        }
        // The answer to a cancel waits for nothing, and nothing may be shown after it.
        let agent = Arc::clone(self);
        self.services.unfinished.spawn(async move {
            if let Err(cause) = agent
                .run_hooks(HookEvent::TurnEnd, None, || fields, &CancellationToken::new())
                .await
            {
                tracing::warn!("{cause}");
            }
        });
    }

    async fn notify(
        &self,
        event: HookEvent,
        tool: Option<&str>,
        fields: impl FnOnce() -> Value,
        cancel: &CancellationToken,
    ) {
        if let Err(cause) = self.run_hooks(event, tool, fields, cancel).await
            && !cancel.is_cancelled()
        {
            self.tell_once(Event::warning(cause)).await;
        }
    }

    /// Runs each hook for the event, in order. An `Err` tells of the first that failed.
    async fn run_hooks(
        &self,
        event: HookEvent,
        tool: Option<&str>,
        fields: impl FnOnce() -> Value,
        cancel: &CancellationToken,
    ) -> Result<(), String> {
        let config = self.config();
        let hooks: Vec<_> = config.file.hooks_for(event, tool).collect();
        if hooks.is_empty() {
            return Ok(());
        }
        let (cx, mut input) = (self.context(cancel), fields());
        input["event"] = json!(event);
        input["session_id"] =
            json!(self.parent.as_ref().map_or(&self.id, |parent| &parent.agent.id));
        input["subagent"] = json!(self.parent.is_some());
        input["cwd"] = json!(cx.cwd.to_string_lossy());
        input["mode"] = json!(cx.mode);
        let input = format!("{}\n", config.secrets.scrub(&input.to_string()));
        let mut outcome = Ok(());
        for hook in hooks {
            let ran = cancel.run_until_cancelled(run(hook, &input, &cx)).await;
            outcome = outcome.and(ran.unwrap_or(Err("was cancelled".into())).map_err(|cause| {
                let name = text::one_line(&hook.command, 60);
                config.secrets.scrub(&format!("The hook `{name}` {cause}")).into_owned()
            }));
        }
        outcome
    }
}

async fn run(hook: &HookTable, input: &str, cx: &Context) -> Result<(), String> {
    let command = cx.bench.shell.command(&hook.command, &cx.cwd, &cx.config.child_env);
    let mut running = Running::start(command, true, None, &cx.bench.processes)
        .map_err(|error| format!("did not start: {error}"))?;
    let (stdin, mut output) = (running.take_stdin(), String::new());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A hook need not read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        std::future::pending().await
    };
    let follow = async {
        loop {
            match running.next().await {
                Progress::Output(text) if output.len() < MAX_OUTPUT_BYTES => output.push_str(&text),
                Progress::Output(_) => {}
                Progress::Exited(exit) => break exit,
            }
        }
    };
    let limit = hook.timeout.map_or(TIMEOUT, |seconds| seconds.0);
    let exit = tokio::select! {
        exit = follow => exit,
        exit = feed => exit,
        () = tokio::time::sleep(limit) => return Err(format!("timed out after {} s", limit.as_secs_f64())),
    };
    running.release(cx.bench.session_end.clone());
    match (exit.code, text::head(cx.config.secrets.scrub(output.trim()).as_ref(), MAX_OUTPUT_BYTES))
    {
        (Some(0), _) => Ok(()),
        (_, "") => Err(format!("failed ({})", exit.describe())),
        (_, said) => Err(format!("failed ({}): {said}", exit.describe())),
    }
}
