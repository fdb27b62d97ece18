//! Holds every frame from the agent to the official schema, and to the rules that span frames.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::{Value, json};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let [mut schema, unstable] = [
        include_str!("../../protocol/schema.json"),
        include_str!("../../protocol/schema-unstable.json"),
    ]
    .map(|text| serde_json::from_str::<Value>(text).unwrap());
    schema["$defs"].as_object_mut().unwrap().extend(unstable["$defs"].as_object().unwrap().clone());
    schema
});
static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub struct Checker {
    /// The client's requests that have no answer yet, by id.
    asked: HashMap<String, Value>,
    capabilities: Value,
    /// The status of each session's tool calls.
    calls: HashMap<(String, String), String>,
    known_sessions: HashSet<String>,
}

impl Checker {
    pub fn sent(&mut self, frame: &Value) {
        let (Some(id), Some(method)) = (frame.get("id"), frame["method"].as_str()) else {
            return;
        };
        self.asked.insert(id.to_string(), frame.clone());
        match (method, frame["params"]["sessionId"].as_str()) {
            ("initialize", _) => self.capabilities = frame["params"]["clientCapabilities"].clone(),
            ("session/load", Some(session)) => {
                self.known_sessions.insert(session.into());
                self.calls.clear();
            }
            _ => {}
        }
    }

    pub fn received(&mut self, line: &str) -> Value {
        let frame: Value = serde_json::from_str(line)
            .unwrap_or_else(|_| panic!("stdout holds something other than JSON: {line}"));
        assert_eq!(frame["jsonrpc"], "2.0");
        match frame["method"].as_str() {
            Some(method) if frame["params"]["update"]["sessionUpdate"] == "cursor_update" => {
                validate("CursorUpdate", &frame["params"]["update"]);
                self.check_call(method, &frame["params"]);
            }
            Some(method) => {
                validate(
                    &definition(
                        method,
                        if frame.get("id").is_some() { "Request" } else { "Notification" },
                    ),
                    &frame["params"],
                );
                self.check_call(method, &frame["params"]);
            }
            None => self.check_response(&frame),
        }
        frame
    }

    fn check_response(&mut self, frame: &Value) {
        assert!(
            frame.get("id").is_some()
                && frame.get("result").is_some() != frame.get("error").is_some(),
            "{frame}"
        );
        let request = self.asked.remove(&frame["id"].to_string()).unwrap_or_default();
        let session = frame["result"]
            .get("sessionId")
            .unwrap_or(&request["params"]["sessionId"])
            .as_str()
            .unwrap_or_default();
        if let Some(error) = frame.get("error") {
            validate("Error", error);
            assert!(
                error["message"]
                    .as_str()
                    .is_some_and(|message| !message.is_empty() && !message.contains('\n')),
                "{error}"
            );
        } else {
            let method = request["method"]
                .as_str()
                .unwrap_or_else(|| panic!("a result that nothing asked for: {frame}"));
            if !method.starts_with('_') {
                validate(&definition(method, "Response"), &frame["result"]);
            }
            self.known_sessions.insert(session.into());
        }
        let is_waiting = |other: &Value| {
            other["method"] == "session/prompt" && other["params"]["sessionId"] == session
        };
        if request["method"] == "session/prompt" && !self.asked.values().any(is_waiting) {
            let open = self.calls.iter().find(|((of, _), status)| {
                of == session && !matches!(status.as_str(), "completed" | "failed")
            });
            assert_eq!(open, None, "a call was left open");
        }
    }

    fn check_call(&mut self, method: &str, params: &Value) {
        let update = &params["update"];
        let kind = update["sessionUpdate"].as_str().unwrap_or(method);
        let needs = match kind {
            "fs/read_text_file" => "/fs/readTextFile",
            "fs/write_text_file" => "/fs/writeTextFile",
            "elicitation/create" => "/elicitation/form",
            "notice" => "/session/notices",
            "compaction_update" => "/session/compaction",
            "plan_update" => "/plan",
            "cursor_update" => "/session/cursors",
            "subagent_update" | "session_message" => "/subagents",
            _ if kind.starts_with("terminal/") => "/terminal",
            _ => "",
        };
        assert!(
            needs.is_empty() || self.capabilities.pointer(needs).is_some_and(|has| has != false),
            "{kind} needs {needs}"
        );
        let Some(session) = params["sessionId"].as_str() else {
            return;
        };
        assert!(
            self.known_sessions.contains(session),
            "{kind} came before its session was answered"
        );

        if kind == "subagent_update" {
            self.known_sessions.insert(update["sessionId"].as_str().unwrap().into());
        }

        let call = if kind == "session/request_permission" { &params["toolCall"] } else { update };
        let Some(id) = call["toolCallId"].as_str() else {
            return;
        };
        let key = (session.to_owned(), id.to_owned());
        match (kind, self.calls.get(&key).map(String::as_str)) {
            ("tool_call", None) => {
                self.calls.insert(key.clone(), "pending".into());
            }
            (
                "tool_call_update" | "session/request_permission",
                Some("pending" | "in_progress"),
            ) => {}
            (_, status) => panic!("{kind} for a call that is {status:?}: {params}"),
        }
        if let Some(status) = call["status"].as_str() {
            self.calls.insert(key.clone(), status.into());
        }
        assert!(
            kind != "session/request_permission" || self.calls[&key] == "pending",
            "asked about a call that has started"
        );
    }
}

fn definition(method: &str, role: &str) -> String {
    let mut definitions = SCHEMA["$defs"].as_object().unwrap().iter();
    let found = definitions
        .find(|(name, definition)| definition["x-method"] == method && name.ends_with(role));
    found.unwrap_or_else(|| panic!("the schema has no {role} for {method}")).0.clone()
}

fn validate(name: &str, value: &Value) {
    let compile = || {
        Arc::new(
            jsonschema::validator_for(
                &json!({ "$ref": format!("#/$defs/{name}"), "$defs": SCHEMA["$defs"] }),
            )
            .unwrap(),
        )
    };
    let validator =
        Arc::clone(VALIDATORS.lock().unwrap().entry(name.into()).or_insert_with(compile));
    if !validator.is_valid(value) {
        panic!("not a valid {name}: {:?}\n{value}", validator.validate(value));
    }
}

#[test]
#[should_panic(expected = "not a valid SessionNotification")]
fn the_checker_refuses_an_invalid_frame() {
    let update = json!({ "sessionUpdate": "current_mode_update", "modeId": "plan" });
    let frame = json!({ "jsonrpc": "2.0", "method": "session/update", "params": { "sessionId": "s", "update": update } });
    Checker::default().received(&frame.to_string());
}
