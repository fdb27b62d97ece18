//! One request to the model: made to fit, sent, and its reply stored.

use super::Error;
use super::compact::Trigger;
use super::setup::{SMALL_WINDOW, Setup};
use super::turn_state::Turn;
use crate::base::text::{self, estimate_tokens};
use crate::config::ModelId;
use crate::host::Event;
use crate::message::{Assistant, ToolCall, Usage};
use crate::provider::wire::{self, BadArguments};
use crate::provider::{ErrorKind, Fallbacks, Finish, ModelRequest, PartialReply, Reply};
use crate::store::Record;

/// Compactions that one step may try when the provider says that the request is too long.
const OVERFLOW_ATTEMPTS: u32 = 3;
const MAX_ID_BYTES: usize = 128;

pub struct Outcome {
    pub calls: Vec<Requested>,
    pub finish: Finish,
    pub is_empty: bool,
    /// What the reply was made with.
    pub setup: Setup,
}

pub struct Requested {
    pub call: ToolCall,
    /// Why its arguments cannot be used. They are stored as `{}`, so they poison no later request.
    pub fault: Option<BadArguments>,
}

impl Turn<'_> {
    pub async fn step(&mut self, number: u32, allow_tools: bool) -> Result<Outcome, Error> {
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.emit(Event::Step(number)).await;
        self.agent.before_step(number, self.cancel).await;
        let mut setup = self.ready().await?;
        self.agent.check_hook_names(&setup.registry).await;
        self.catch_up(&setup).await?;
        if self.tokens_used(&setup) >= setup.compact_at.max(self.log.compaction_paused_below) {
            self.compact(&setup, Trigger::Threshold).await?;
        }
        let (mut overflows, mut has_rebased) = (0, false);
        let reply = loop {
            let result = self.ask(&setup, allow_tools).await;
            // The answer may have come from a fallback, or taught us the window.
            setup = self.setup()?;
            match result {
                Err(Error::Model(mut error))
                    if matches!(error.kind, ErrorKind::Overflow { .. }) =>
                {
                    overflows += 1;
                    if overflows > OVERFLOW_ATTEMPTS
                        || !self.compact(&setup, Trigger::Overflow(overflows)).await?
                    {
                        error.message.push_str("; it could not be made to fit, so shorten the prompt or use a larger window");
                        return Err(error.into());
                    }
                }
                Err(Error::Model(error))
                    if error.kind == ErrorKind::StaleReasoning && !has_rebased =>
                {
                    has_rebased = true;
                    self.log.append(vec![Record::Rebased]).await?;
                }
                result => break result?,
            }
        };
        self.store_reply(reply, setup, allow_tools).await
    }

    /// The setup for the model in use, from what is known now.
    pub fn setup(&mut self) -> Result<Setup, Error> {
        let (config, id) = (self.agent.config(), self.model_in_use()?);
        Ok(Setup::resolve(&config, self.agent.client.describe(&config, &id)?, &self.agent.offer()))
    }

    /// The setup, once the model's server and the MCP servers have had their time to start.
    pub async fn ready(&mut self) -> Result<Setup, Error> {
        let agent = self.agent;
        let (config, id, mcp) = (agent.config(), self.chain()?.current.clone(), agent.mcp());
        if let Some(note) = agent.model_note() {
            agent.tell_once(Event::info(note)).await;
        }
        let both = async {
            tokio::join!(agent.client.prepare(&config, &id, &*agent.bench.host), mcp.settle())
        };
        let (prepared, ()) = self.cancel.run_until_cancelled(both).await.ok_or(Error::Cancelled)?;
        if self.chain.as_ref().is_none_or(Fallbacks::is_at_end) {
            // With a fallback left, the request meets this failure again and moves on.
            prepared?;
        }
        for problem in mcp.take_problems() {
            self.emit(Event::warning(config.secrets.scrub(&problem))).await;
        }
        let setup = self.setup()?;
        if setup.model.window < SMALL_WINDOW
            && config.file.toolsets.mcp.is_none()
            && !mcp.tools().is_empty()
        {
            let text = "MCP tools are left out because the model's window is small; `mcp = true` under [toolsets] keeps them.";
            agent.tell_once(Event::warning(text)).await;
        }
        Ok(setup)
    }

    /// The size of the next request: the provider's last count, and an estimate of what came since.
    pub fn tokens_used(&self, setup: &Setup) -> u64 {
        let history = &self.log.history;
        let (counted, estimated) = match history.counted {
            Some((tokens, messages)) => (tokens, history.tokens_from(messages)),
            None => (0, self.fixed_tokens(setup) + history.tokens_from(0)),
        };
        counted.saturating_add((estimated as f64 * self.log.scale) as u64)
    }

    /// The estimate for what no compaction can shrink.
    pub fn fixed_tokens(&self, setup: &Setup) -> u64 {
        estimate_tokens(&self.log.history.system) + setup.tool_tokens
    }

    pub async fn report_usage(&self, used: u64, setup: &Setup) {
        self.emit(Event::Usage {
            used,
            window: setup.model.window,
            cost: self.log.history.totals.cost,
        })
        .await;
    }

    /// The chain of fallbacks for the model that the user has chosen by now.
    pub fn chain(&mut self) -> Result<&mut Fallbacks, Error> {
        let chosen = self.agent.model()?;
        self.chain.take_if(|chain| chain.first != chosen);
        Ok(self.chain.get_or_insert_with(|| Fallbacks::new(&self.agent.config(), chosen)))
    }

    fn model_in_use(&mut self) -> Result<ModelId, Error> {
        match &self.chain {
            Some(chain) => Ok(chain.current.clone()),
            None => Ok(self.chain()?.current.clone()),
        }
    }

    async fn ask(&mut self, setup: &Setup, allow_tools: bool) -> Result<Reply, Error> {
        let (agent, config, history) = (self.agent, self.agent.config(), &self.log.history);
        let chain = self.chain.get_or_insert_with(|| Fallbacks::only(setup.model.id.clone()));
        let ask = ModelRequest {
            system: &history.system,
            messages: &history.messages,
            tools: setup.registry.specs(),
            allow_tools,
            effort: agent.effort(),
            shown: true,
        };
        let mut draft = PartialReply::default();
        let request = agent.client.complete(&config, chain, ask, &*agent.bench.host, &mut draft);
        if let Some(result) = self.cancel.run_until_cancelled(request).await {
            return Ok(result?);
        }
        if !draft.is_empty() {
            let message =
                Assistant { content: draft.text, reasoning: draft.thought, ..Assistant::default() };
            self.log
                .append(vec![Record::Assistant { message, usage: None, interrupted: true }])
                .await?;
        }
        Err(Error::Cancelled)
    }

    async fn store_reply(
        &mut self,
        reply: Reply,
        setup: Setup,
        allow_tools: bool,
    ) -> Result<Outcome, Error> {
        let Reply { mut message, finish, usage } = reply;
        if (!allow_tools || finish == Finish::Refusal) && !message.tool_calls.is_empty() {
            (message.tool_calls, message.opaque) = (Vec::new(), None);
        }
        let calls = self.admit_calls(&mut message.tool_calls, finish);
        let is_empty = message.content.trim().is_empty() && finish == Finish::Stop;
        if let Some(usage) = usage.filter(|_| allow_tools) {
            self.calibrate(usage, &setup);
        }
        let mut records = self.agent.take_unbilled();
        records.push(Record::Assistant { message, usage, interrupted: false });
        self.log.append(records).await?;
        let used = usage.map_or_else(
            || self.tokens_used(&setup),
            |usage| usage.input.saturating_add(usage.output),
        );
        self.report_usage(used, &setup).await;
        Ok(Outcome { calls, finish, is_empty, setup })
    }

    /// Gives each call an id of its own and arguments that any provider will take back.
    fn admit_calls(&mut self, calls: &mut [ToolCall], finish: Finish) -> Vec<Requested> {
        let count = calls.len();
        let admit = |(number, call): (usize, &mut ToolCall)| {
            let ids = &mut self.log.history.call_ids;
            if !(1..=MAX_ID_BYTES).contains(&call.id.len()) || !ids.insert(call.id.clone()) {
                call.id =
                    format!("call_{}", text::head(&uuid::Uuid::new_v4().simple().to_string(), 24));
            }
            let was_cut_before_arguments =
                finish == Finish::Length && number == count && call.arguments.trim().is_empty();
            let parsed = if was_cut_before_arguments {
                Err(BadArguments::CutOff)
            } else {
                wire::parse_arguments(&call.arguments)
            };
            let (arguments, fault) =
                parsed.map_or_else(|fault| ("{}".to_owned(), Some(fault)), |valid| (valid, None));
            call.arguments = arguments;
            Requested { call: call.clone(), fault }
        };
        (1..).zip(calls).map(admit).collect()
    }

    /// Corrects our estimates by the provider's count.
    fn calibrate(&mut self, usage: Usage, setup: &Setup) {
        let history = &self.log.history;
        let estimate = self.fixed_tokens(setup) + history.tokens_from(0);
        let ratio = usage.input as f64 / estimate as f64;
        if ratio >= 0.25 {
            self.log.scale = ratio.clamp(0.6, 3.0);
        }
    }
}
