//! The turns that the benchmarks are made of. Each checks that the agent really did the work.

use std::time::Instant;

use serde_json::{Value, json};

use super::agent::Tool;
use super::client::{Client, Pending, Response};
use super::figures::{median, milliseconds};
use super::model::{Exchange, Model};
use super::rig::Rig;
use super::wire::Reply;
use super::{Result, ensure};

/// How many steps of a kind one turn takes. A run's figure is their median.
pub const STEPS: usize = 10;
const WORD_BYTES: usize = 7;
const FILLER_BYTES: usize = 20_000;

pub struct Session<'a> {
    pub rig: &'a Rig,
    pub id: String,
    /// The model's texts so far, which the history must hold.
    pub said: Vec<String>,
    words_used: usize,
}

/// A tool's input, and the pieces of text that its result must hold.
pub struct Call {
    pub input: String,
    pub expected: Vec<String>,
}

/// A prompt whose replies are ready.
pub struct Turn {
    number: usize,
    calls: Vec<Call>,
}

/// A turn that ended well.
pub struct Finished {
    pub exchanges: Vec<Exchange>,
    pub ended: Instant,
}

pub struct Start {
    pub milliseconds: f64,
    pub request_bytes: usize,
}

impl<'a> Session<'a> {
    pub fn open(rig: &'a Rig, client: &mut Client) -> Result<Self> {
        let opened = client.call("session/new", json!({ "cwd": rig.project, "mcpServers": [] }))?;
        let id = opened.result["sessionId"].as_str().ok_or("session/new gave no id")?;
        for (option, value) in &rig.agent.session_options {
            let params = json!({ "sessionId": id, "configId": option, "value": value });
            client.call("session/set_config_option", params)?;
        }
        Ok(Self { rig, id: id.to_owned(), said: Vec::new(), words_used: 0 })
    }

    /// Starts the agent, opens a session and takes its first turn.
    pub fn start(rig: &'a Rig) -> Result<(Client, Self, Start)> {
        let turn = Turn::of_text(rig, &["Ready."]);
        let (mut client, _) = rig.start()?;
        let session = Self::open(rig, &mut client)?;
        let finished = session.take(&mut client, turn)?;
        let first = finished.first()?;
        let start = Start {
            milliseconds: milliseconds(client.started, first.received),
            request_bytes: first.request.len(),
        };
        Ok((client, session, start))
    }

    pub fn prompt(&self, client: &mut Client, text: &str) -> Result<Pending> {
        let prompt = json!([{ "type": "text", "text": text }]);
        client.send("session/prompt", json!({ "sessionId": self.id, "prompt": prompt }))
    }

    pub fn take(&self, client: &mut Client, turn: Turn) -> Result<Finished> {
        let pending = self.prompt(client, &turn.prompt())?;
        turn.check(self.rig, &client.wait(pending)?)
    }

    /// The median `echo` step. Every request must carry all that the model has said.
    pub fn echo(&mut self, client: &mut Client) -> Result<f64> {
        let turn = self.echoes("")?;
        let finished = self.take(client, turn)?;
        for Exchange { request, .. } in &finished.exchanges {
            let mut rest = request.as_str();
            for text in &self.said {
                let lost = || format!("a request of {} bytes lacks some history", request.len());
                rest = rest.split_once(text.as_str()).ok_or_else(lost)?.1;
            }
        }
        Ok(median(&finished.steps()))
    }

    /// A turn of `echo` commands, each followed by `tail`.
    pub fn echoes(&mut self, tail: &str) -> Result<Turn> {
        // The shell drops the second space, so a result that only quotes the command will not do.
        let call = |word: String| Call {
            input: format!("echo printed  {}{tail}", word.trim()),
            expected: vec![format!("printed {}", word.trim())],
        };
        let calls = self.words(STEPS).into_iter().map(call).collect();
        Ok(Turn::of_calls(self.rig, self.rig.agent.tool("shell")?, calls))
    }

    /// Has the model say `count` words, `per_delta` at a time. Returns the time from the start of
    /// the reply until the client has both the prompt's result and all the text.
    pub fn stream(&mut self, client: &mut Client, count: usize, per_delta: usize) -> Result<f64> {
        let deltas: Vec<_> = self.words(count).chunks(per_delta).map(<[_]>::concat).collect();
        let turn = Turn::of_text(self.rig, &Vec::from_iter(deltas.iter().map(String::as_str)));
        let finished = self.take(client, turn)?;
        let text = deltas.concat().trim().to_owned();
        let heard = client.hear(&[&text])?;
        self.said.push(text);
        Ok(milliseconds(finished.first()?.answered, finished.ended.max(heard)))
    }

    /// Takes turns until the model's texts alone come to `bytes`.
    pub fn grow_to(&mut self, client: &mut Client, bytes: usize) -> Result<()> {
        loop {
            let lacking = bytes.saturating_sub(self.said.iter().map(String::len).sum());
            if lacking == 0 {
                return Ok(());
            }
            self.stream(client, lacking.min(FILLER_BYTES) / WORD_BYTES + 1, 100)?;
        }
    }

    /// No word comes twice in a session, since agents stop a model that repeats itself.
    fn words(&mut self, count: usize) -> Vec<String> {
        let first = self.words_used;
        self.words_used += count;
        (first..self.words_used).map(|word| format!(" w{word:05x}")).collect()
    }
}

impl Turn {
    pub fn of_text(rig: &Rig, deltas: &[&str]) -> Self {
        let prepare = |turn| vec![Reply::text(rig.agent.wire, &reply_id(turn, 0), deltas)];
        Self { number: rig.model.script(prepare), calls: Vec::new() }
    }

    /// One step for each call, and a last word.
    pub fn of_calls(rig: &Rig, tool: &Tool, calls: Vec<Call>) -> Self {
        let wire = rig.agent.wire;
        let number = rig.model.script(|turn| {
            let steps = calls.iter().enumerate().map(|(step, call)| {
                Reply::call(wire, &reply_id(turn, step), &tool.name, &tool.arguments(&call.input))
            });
            let last = Reply::text(wire, &reply_id(turn, calls.len()), &["Done."]);
            steps.chain([last]).collect()
        });
        Self { number, calls }
    }

    pub fn prompt(&self) -> String {
        Model::prompt(self.number)
    }

    pub fn check(self, rig: &Rig, response: &Response) -> Result<Finished> {
        let reason = &response.result["stopReason"];
        ensure(reason == "end_turn", || format!("a turn ended with {reason}"))?;
        let exchanges = rig.model.exchanges(self.number)?;
        for (step, (call, next)) in self.calls.iter().zip(exchanges.iter().skip(1)).enumerate() {
            let request: Value = serde_json::from_str(&next.request)?;
            let result = rig.agent.wire.tool_result(&request, &reply_id(self.number, step));
            let result = result.ok_or_else(|| format!("`{}` got no result", call.input))?;
            for piece in &call.expected {
                ensure(result.contains(piece), || {
                    format!("the result of `{}` lacks `{piece}`: {result:.500}", call.input)
                })?;
            }
        }
        Ok(Finished { exchanges, ended: response.received })
    }
}

impl Finished {
    pub fn first(&self) -> Result<&Exchange> {
        Ok(self.exchanges.first().ok_or("a turn made no request")?)
    }

    pub fn steps(&self) -> Vec<f64> {
        steps_of(&self.exchanges)
    }
}

/// The milliseconds from each reply to the next request.
pub fn steps_of(exchanges: &[Exchange]) -> Vec<f64> {
    let pairs = exchanges.iter().zip(exchanges.iter().skip(1));
    pairs.map(|(one, next)| milliseconds(one.answered, next.received)).collect()
}

fn reply_id(turn: usize, step: usize) -> String {
    format!("{turn}_{step}")
}
