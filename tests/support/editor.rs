//! How the test client answers the agent. Its buffers behave as Zed's do, unless it plays a plug-in.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::neovim::Plugin;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Approve {
    #[default]
    Once,
    Always,
    Never,
    /// The test answers.
    Later,
}

#[derive(Default)]
pub struct Editor {
    pub approve: Approve,
    pub plugin: Option<Plugin>,
    /// Open files whose text may differ from the disk's.
    pub buffers: HashMap<PathBuf, String>,
    pub format_on_save: Option<fn(&str) -> String>,
    pub refuses_writes: bool,
    /// The test answers each write.
    pub holds_writes: bool,
}

impl Editor {
    /// The `result` or `error` for a request, unless the test is to answer it.
    pub fn answer(&mut self, method: &str, params: &Value) -> Option<(&'static str, Value)> {
        if let Some(plugin) = &self.plugin
            && let Some(result) = plugin.answer(method, params, &mut self.buffers)
        {
            return Some(("result", result));
        }
        let path = PathBuf::from(params["path"].as_str().unwrap_or_default());
        let result = match method {
            "session/request_permission" => {
                let kind = match self.approve {
                    Approve::Once => "allow_once",
                    Approve::Always => "allow_always",
                    Approve::Never => "reject_once",
                    Approve::Later => return None,
                };
                let options = params["options"].as_array().unwrap();
                let option = options.iter().find(|option| option["kind"] == kind);
                let option = option.unwrap_or_else(|| panic!("no {kind} in {params}"));
                json!({ "outcome": { "outcome": "selected", "optionId": option["optionId"] } })
            }
            "fs/read_text_file" => {
                let on_disk = String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default())
                    .replace("\r\n", "\n");
                let on_disk = on_disk.trim_start_matches('\u{feff}');
                json!({ "content": self.buffers.get(&path).map_or(on_disk, String::as_str) })
            }
            "fs/write_text_file" if self.holds_writes => return None,
            "fs/write_text_file" if self.refuses_writes => {
                return Some(("error", json!({ "code": -32603, "message": "invalid path" })));
            }
            "fs/write_text_file" => {
                let text = params["content"].as_str().unwrap().replace("\r\n", "\n");
                let text = self.format_on_save.map_or(text.clone(), |format| format(&text));
                std::fs::write(&path, text).unwrap();
                self.buffers.remove(&path);
                Value::Null
            }
            _ => return None,
        };
        Some(("result", result))
    }
}
