//! The commonest turn: the model makes some calls, and then stops.

use serde_json::{Value, json};

use super::{Client, Reply, Turn, World, call, say};

pub fn sh(command: &str) -> Reply {
    call("terminal", json!({ "command": command }))
}

pub fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": content }))
}

pub fn read(path: &str) -> Reply {
    call("read_file", json!({ "path": path }))
}

pub fn patch(path: &str, old: &str, new: &str) -> Reply {
    call("patch", json!({ "path": path, "old_string": old, "new_string": new }))
}

impl World {
    /// The turn, and the last result that the model was given.
    #[track_caller]
    pub fn exchange(&self, client: &mut Client, reply: Reply) -> (Turn, String) {
        self.model.script([reply, say("Done")]);
        let turn = client.prompt("Go");
        assert_eq!(turn.stop_reason(), "end_turn");
        (turn, self.model.last().last_result())
    }

    /// The last result of `reply`'s calls, in a new session that approves them all.
    #[track_caller]
    pub fn result_of(&self, reply: Reply) -> String {
        self.exchange(&mut self.session(), reply).1
    }

    /// An editor's entry for `mcp_server.sh` in one of its modes.
    pub fn mcp_server(&self, name: &str, mode: &str) -> Value {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/mcp_server.sh");
        let env = json!([
            { "name": "MCP_LOG", "value": self.root.join("mcp.log") },
            { "name": "MCP_SECRET", "value": "mcp-secret-value" },
        ]);
        json!({ "name": name, "command": "sh", "args": [script, mode], "env": env })
    }

    /// The process id of the first such server, once it has started.
    pub fn mcp_pid(&self) -> u32 {
        let log = || std::fs::read_to_string(self.root.join("mcp.log")).unwrap_or_default();
        super::wait_until("the MCP server", || log().contains('\n'));
        log().split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    /// A new process, and its replay of a stored session.
    #[track_caller]
    pub fn reload(&self, session: &str) -> (Client, Turn) {
        let mut client = self.connect(json!({}));
        let replay = client.load(session);
        replay.result();
        (client, replay)
    }
}

/// The text on a tool call's card.
pub fn card_text(card: &Value) -> String {
    let items = card["content"].as_array().into_iter().flatten();
    items.filter_map(|item| item["content"]["text"].as_str()).collect()
}

pub fn utf8(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}
