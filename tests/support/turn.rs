//! A request's response, and the frames that came before it.

use serde_json::Value;

pub struct Turn {
    pub response: Value,
    pub frames: Vec<Value>,
}

impl Turn {
    #[track_caller]
    pub fn result(&self) -> &Value {
        self.response.get("result").unwrap_or_else(|| panic!("{}", self.response))
    }

    #[track_caller]
    pub fn stop_reason(&self) -> &str {
        self.result()["stopReason"].as_str().unwrap()
    }

    /// The error's code and message.
    #[track_caller]
    pub fn error(&self) -> (i64, &str) {
        let error = self
            .response
            .get("error")
            .unwrap_or_else(|| panic!("expected an error: {}", self.response));
        (error["code"].as_i64().unwrap(), error["message"].as_str().unwrap())
    }

    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        self.frames
            .iter()
            .map(|frame| &frame["params"]["update"])
            .filter(|update| update["sessionUpdate"] == kind)
            .collect()
    }

    /// The params of the agent's requests.
    pub fn requests(&self, method: &str) -> Vec<&Value> {
        self.frames
            .iter()
            .filter(|frame| frame["method"] == method)
            .map(|frame| &frame["params"])
            .collect()
    }

    /// The same turn with only the frames of one session.
    pub fn of_session(&self, id: &Value) -> Self {
        let frames = self.frames.iter().filter(|frame| frame["params"]["sessionId"] == *id);
        Self { response: self.response.clone(), frames: frames.cloned().collect() }
    }

    pub fn approvals(&self) -> Vec<&Value> {
        self.requests("session/request_permission")
    }

    pub fn chunks(&self, kind: &str) -> String {
        self.updates(kind).iter().filter_map(|update| update["content"]["text"].as_str()).collect()
    }

    pub fn text(&self) -> String {
        self.chunks("agent_message_chunk")
    }

    /// Each tool call as its card ends up, with all its updates applied.
    pub fn cards(&self) -> Vec<Value> {
        let updates = self.updates("tool_call_update");
        let finish = |call: &Value| {
            let mut card = call.clone();
            for update in updates.iter().filter(|update| update["toolCallId"] == call["toolCallId"])
            {
                card.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
            }
            card
        };
        self.updates("tool_call").into_iter().map(finish).collect()
    }

    pub fn statuses(&self) -> Vec<String> {
        self.cards()
            .iter()
            .map(|card| card["status"].as_str().unwrap_or("pending").to_owned())
            .collect()
    }
}
