//! The habits of the two Neovim plug-ins, as CodeCompanion 19.22 and avante 0.2 have them.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Client, World, capabilities};

pub enum Plugin {
    CodeCompanion,
    Avante(Avante),
}

#[derive(Default)]
pub struct Avante {
    /// avante's own default is `true`.
    pub approves_by_itself: bool,
    /// What the user has sent, oldest first.
    pub messages: Vec<String>,
}

impl World {
    /// A session of a plug-in that offers its buffers.
    pub fn neovim(&self, plugin: Plugin) -> Client {
        let mut client = Client::spawn(self.command(&["acp"]), &self.project);
        let mut params =
            json!({ "protocolVersion": 1, "clientCapabilities": capabilities("codecompanion") });
        if let Plugin::CodeCompanion = plugin {
            params["clientInfo"] = json!({ "name": "CodeCompanion.nvim", "version": "1.0.0" });
        }
        client.request("initialize", params).result();
        client.editor.plugin = Some(plugin);
        client.new_session(json!({}));
        client
    }
}

impl Plugin {
    /// The result for a request, where it differs from Zed's.
    pub(super) fn answer(
        &self,
        method: &str,
        params: &Value,
        buffers: &mut HashMap<PathBuf, String>,
    ) -> Option<Value> {
        let path = PathBuf::from(params["path"].as_str().unwrap_or_default());
        let update = &params["update"];
        match (self, method) {
            (Self::CodeCompanion, "fs/read_text_file") => {
                Some(json!({ "content": fs::read_to_string(path).unwrap_or_default() }))
            }
            (Self::CodeCompanion, "fs/write_text_file") if buffers.contains_key(&path) => {
                let text = format!("{}\n", params["content"].as_str().unwrap());
                fs::write(&path, &text).unwrap();
                buffers.insert(path, text);
                Some(Value::Null)
            }
            (Self::Avante(_), "fs/read_text_file") => {
                // It opens a file as soon as a call names it, and joins a buffer's lines.
                let text = buffers
                    .get(&path)
                    .cloned()
                    .or(fs::read_to_string(path).ok())
                    .unwrap_or_default();
                Some(json!({ "content": text.strip_suffix('\n').unwrap_or(&text) }))
            }
            (Self::Avante(_), "session/update") if update["sessionUpdate"] == "tool_call" => {
                assert!(update["status"].is_string(), "avante draws no buttons on {update}");
                None
            }
            (Self::Avante(avante), "session/request_permission") => {
                let options = params["options"].as_array().unwrap();
                let allow = options.iter().rfind(|option| option["kind"] == "allow_once");
                let mut outcome = json!({ "outcome": "selected" });
                match allow {
                    Some(allow) => outcome["optionId"] = allow["optionId"].clone(),
                    None if avante.approves_by_itself => {}
                    None => outcome["optionId"] = options[0]["optionId"].clone(),
                }
                Some(json!({ "outcome": outcome }))
            }
            _ => None,
        }
    }
}

impl Avante {
    /// The current file, then the last five messages with the newest first, and a note.
    pub(super) fn prompt(&mut self, text: &str) -> Value {
        self.messages.push(text.to_owned());
        let recent = self.messages.iter().rev().take(5);
        let mut texts: Vec<_> = recent
            .map(|message| format!("<previous_user_message>{message}</previous_user_message>"))
            .collect();
        texts.push(format!("<system_context>Continuing from previous session with {} recent user messages</system_context>", texts.len()));
        let file =
            json!({ "type": "resource_link", "uri": "file:///current.txt", "name": "current.txt" });
        [file]
            .into_iter()
            .chain(texts.iter().map(|text| json!({ "type": "text", "text": text })))
            .collect()
    }
}
