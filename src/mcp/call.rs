//! One call of a tool, from its first request to its result. On the way the server may report
//! progress, ask the user something, or want another sign-in.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::elicitation::UserQuestions;
use super::link::{Failure, silent_for};
use super::oauth::{self, Challenge};
use super::open_calls::ServerQuestion;
use super::server::Server;
use super::{client, secrets};
use crate::host::{Answer, Caller, Event};

const DEFAULT_LIMIT: Duration = Duration::from_secs(300);
/// Progress renews the time limit, but a call may take only this many limits in all.
const MAX_RENEWALS: u32 = 12;
/// The least time between two lines of progress, and between two rounds that ask for nothing.
const PAUSE: Duration = Duration::from_millis(200);
const MAX_INPUTS: usize = 30;

pub struct ToolCall<'a> {
    server: &'a Arc<Server>,
    caller: Caller<'a>,
    questions: UserQuestions<'a>,
    deadline: Deadline,
    inputs_supplied: usize,
    has_offered_sign_in: bool,
}

struct Deadline {
    limit: Duration,
    due: Instant,
    /// No progress moves `due` beyond this.
    latest: Instant,
}

impl<'a> ToolCall<'a> {
    pub fn new(server: &'a Arc<Server>, caller: Caller<'a>) -> Self {
        Self {
            server,
            caller,
            questions: UserQuestions::new(&server.spec.name, caller),
            deadline: Deadline::new(server.spec.call_timeout.unwrap_or(DEFAULT_LIMIT)),
            inputs_supplied: 0,
            has_offered_sign_in: false,
        }
    }

    /// Makes the call. It is sent again only when the server asks for that, or refuses it for want
    /// of a sign-in. After any other failure it may have had its effect.
    pub async fn run(&mut self, params: Value) -> Result<Value, Failure> {
        let mut round = params.clone();
        loop {
            match self.send(round.clone()).await {
                Ok(result) if result["resultType"] == "input_required" => {
                    round = self.next_round(params.clone(), &result).await?;
                }
                Err(Failure::NeedsSignIn(challenge)) => self.sign_in(challenge).await?,
                outcome => return outcome,
            }
        }
    }

    /// What the model should know of the questions that the server asked.
    pub fn into_notes(self) -> Vec<String> {
        self.questions.into_notes()
    }

    async fn send(&mut self, params: Value) -> Result<Value, Failure> {
        let link = timeout_at(self.deadline.due, self.server.link()).await;
        let link = link.map_err(|_| self.deadline.missed())??;
        let sent = match link.send("tools/call", params).await {
            Ok(sent) => sent,
            Err(error) => return link.outcome(Err(error)).await,
        };
        let mut open = link.calls.open(sent.progress_token());
        let mut answer = pin!(sent.answer());
        let mut quiet_until = Instant::now();
        loop {
            let progress = async {
                sleep_until(quiet_until).await;
                open.progress.changed().await
            };
            tokio::select! {
                biased;
                answer = &mut answer => return link.outcome(answer).await,
                Some(question) = open.questions.recv() => self.answer(question).await,
                Ok(()) = progress => {
                    let line = self.server.secrets.one_line(&open.progress.borrow(), secrets::MAX_LINE);
                    self.caller.show_progress(&line).await;
                    self.deadline.renew();
                    quiet_until = Instant::now() + PAUSE;
                }
                () = sleep_until(self.deadline.due) => {
                    // Another call may be putting this one's question to the user.
                    let waited = link.calls.last_waited_for_user();
                    if waited.is_none_or(|at| at.elapsed() >= self.deadline.limit) {
                        return Err(self.deadline.missed());
                    }
                    self.deadline.restart();
                }
            }
        }
    }

    /// Answers a question of the older revisions, which comes while the call is open.
    async fn answer(&mut self, mut question: ServerQuestion) {
        let asking = async {
            tokio::select! {
                answer = self.questions.answer(&question.params) => Some(answer),
                () = question.reply.closed() => None,
            }
        };
        if let Some(answer) = self.caller.waiting_for_user(asking).await {
            // The server may have stopped waiting just now.
            let _ = question.reply.send(answer);
        }
        self.deadline.restart();
    }

    /// Adds to `params` what an `input_required` result asks for.
    async fn next_round(&mut self, mut params: Value, result: &Value) -> Result<Value, Failure> {
        let mut responses = Map::new();
        for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
            responses.insert(key.clone(), self.supply(request).await?);
        }
        if responses.is_empty() {
            sleep(PAUSE).await;
        } else {
            params["inputResponses"] = responses.into();
        }
        if let Some(state) = result.get("requestState").filter(|state| !state.is_null()) {
            params["requestState"] = state.clone();
        }
        if Instant::now() >= self.deadline.due {
            return Err(self.deadline.missed());
        }
        Ok(params)
    }

    /// Answers one of the requests in an `input_required` result.
    async fn supply(&mut self, request: &Value) -> Result<Value, Failure> {
        self.inputs_supplied += 1;
        if self.inputs_supplied > MAX_INPUTS {
            return Err(Failure::Request(format!(
                "asked for over {MAX_INPUTS} inputs in one call"
            )));
        }
        let params = &request["params"];
        match request["method"].as_str().unwrap_or_default() {
            "roots/list" => Ok(client::roots(&self.server.context)),
            "elicitation/create" if self.questions.has_gone_unanswered(params) => {
                Err(Failure::Request("does not go on without an answer to its question".into()))
            }
            "elicitation/create" => {
                let answer = self.caller.waiting_for_user(self.questions.answer(params)).await;
                self.deadline.restart();
                Ok(answer)
            }
            method => Err(Failure::Request(format!("needs `{method}`, which is not supported"))),
        }
    }

    /// Offers one sign-in for each call, since another would get no more than the first.
    async fn sign_in(&mut self, challenge: Challenge) -> Result<(), Failure> {
        let Self { server, caller, .. } = *self;
        oauth::remember(&server.spec, &server.context, &challenge).await;
        let question =
            format!("MCP server {} {}. Sign in now?", server.spec.name, challenge.need());
        let refusal = Failure::NeedsSignIn(challenge);
        if self.has_offered_sign_in {
            return Err(refusal);
        }
        self.has_offered_sign_in = true;
        let signing_in = async {
            let choices = ["Sign in".to_owned()];
            if caller.ask(&question, &choices).await != Answer::Text(choices[0].clone()) {
                return Err(refusal);
            }
            let show = |url| caller.host.emit(Event::sign_in_link(url));
            oauth::sign_in(&server.spec, &server.context, show).await.map_err(Failure::Request)
        };
        caller.waiting_for_user(signing_in).await?;
        server.reconnect().await;
        self.deadline.restart();
        Ok(())
    }
}

impl Deadline {
    fn new(limit: Duration) -> Self {
        let now = Instant::now();
        Self { limit, due: now + limit, latest: now + limit * MAX_RENEWALS }
    }

    fn renew(&mut self) {
        self.due = self.latest.min(Instant::now() + self.limit);
    }

    /// Starts the whole allowance afresh, since time that the user took is not the server's.
    fn restart(&mut self) {
        *self = Self::new(self.limit);
    }

    fn missed(&self) -> Failure {
        let reason = if self.due == self.latest {
            let total = self.limit * MAX_RENEWALS;
            format!("reported progress but did not finish within {total:?}")
        } else {
            format!("{}; its `timeout` setting can allow more", silent_for(self.limit))
        };
        Failure::Request(reason)
    }
}
