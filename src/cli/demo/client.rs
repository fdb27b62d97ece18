//! The demo's editor: a minimal ACP client that prints what a panel would show.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{CHECK_COMMAND, PROMPT};
use crate::base::text::diff;
use crate::cli::Failure;
use crate::cli::console::{self, Palette, Tone, say};

struct Client<'a> {
    input: ChildStdin,
    frames: Lines<BufReader<ChildStdout>>,
    project: &'a Path,
    palette: Palette,
    is_model_real: bool,
    is_mid_line: bool,
}

pub fn drive(
    mut agent: Command,
    project: &Path,
    palette: Palette,
    is_model_real: bool,
) -> Result<(), Failure> {
    let mut agent = agent
        .arg("acp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (Some(input), Some(output)) = (agent.stdin.take(), agent.stdout.take()) else {
        return Err("The agent has no pipes.".into());
    };
    let client = Client {
        input,
        frames: BufReader::new(output).lines(),
        project,
        palette,
        is_model_real,
        is_mid_line: false,
    };
    let result = client.converse();
    agent.wait()?;
    result
}

impl Client<'_> {
    fn converse(mut self) -> Result<(), Failure> {
        self.request("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} }))?;
        let session = self.request(
            "session/new",
            json!({ "cwd": self.project.to_string_lossy(), "mcpServers": [] }),
        )?;
        let session = &session["sessionId"];
        self.request("session/set_mode", json!({ "sessionId": session, "modeId": "default" }))?;
        self.request(
            "session/prompt",
            json!({ "sessionId": session, "prompt": [{ "type": "text", "text": PROMPT }] }),
        )?;
        self.end_line();
        Ok(())
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        self.send(json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }))?;
        while let Some(line) = self.frames.next() {
            let mut frame: Value = serde_json::from_str(&line?).map_err(std::io::Error::from)?;
            match frame["method"].as_str() {
                Some("session/update") => self.show(&frame["params"]["update"]),
                Some("session/request_permission") => {
                    let option = self.decide(&frame["params"]["toolCall"]);
                    let result =
                        json!({ "outcome": { "outcome": "selected", "optionId": option } });
                    self.send(json!({ "jsonrpc": "2.0", "id": frame["id"], "result": result }))?;
                }
                Some(_) => {}
                None if frame["error"].is_null() => return Ok(frame["result"].take()),
                None => return Err(console::harmless(text(&frame["error"]["message"])).into()),
            }
        }
        Err("The agent stopped early.".into())
    }

    fn send(&mut self, frame: Value) -> std::io::Result<()> {
        writeln!(self.input, "{frame}")
    }

    fn show(&mut self, update: &Value) {
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                console::say_part(&console::harmless(text(&update["content"]["text"])));
                self.is_mid_line = true;
            }
            "tool_call" => self.show_call(update),
            "tool_call_update" => self.show_result(update),
            _ => {}
        }
    }

    fn show_call(&mut self, call: &Value) {
        self.end_line();
        let bullet = if call["kind"] == "execute" { '$' } else { '•' };
        say(&self.palette.paint(Tone::Strong, &format!("{bullet} {}", text(&call["title"]))));
        let content = &call["content"][0];
        if content["type"] == "diff" {
            let diff = diff(text(&content["oldText"]), text(&content["newText"]));
            say(&self.palette.diff(&diff));
        }
    }

    fn show_result(&self, update: &Value) {
        let tone = match text(&update["status"]) {
            "completed" => Tone::Faint,
            "failed" => Tone::Bad,
            _ => return,
        };
        let output = text(&update["content"][0]["content"]["text"]);
        for line in output.lines().filter(|line| !line.starts_with("```")) {
            say(&self.palette.paint(tone, &format!("    {line}")));
        }
    }

    /// Allows what the task needs. Anything else that a real model wants is for the user to decide.
    fn decide(&self, call: &Value) -> &'static str {
        let is_expected = !self.is_model_real || is_part_of_task(call, self.project);
        let is_allowed = is_expected
            || console::ask("  Allow this? [y/N]")
                .is_some_and(|answer| answer.eq_ignore_ascii_case("y"));
        let verdict = if is_allowed { "allowed" } else { "rejected" };
        say(&self.palette.paint(Tone::Warning, &format!("  Talaria asks for approval: {verdict}")));
        if is_allowed { "allow_once" } else { "reject_once" }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            say("");
        }
    }
}

/// Whether `call` runs the check, or touches the file with the bug and no other.
fn is_part_of_task(call: &Value, project: &Path) -> bool {
    let places = call["locations"].as_array().map_or(&[][..], Vec::as_slice);
    let is_buggy_file = |place: &Value| Path::new(text(&place["path"])) == project.join("total.sh");
    call["title"] == CHECK_COMMAND || (!places.is_empty() && places.iter().all(is_buggy_file))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_that_also_changes_another_file_is_not_part_of_the_task() {
        let project = Path::new("project");
        let edit_of = |names: &[&str]| {
            let places = names.iter().map(|name| json!({ "path": project.join(name) }));
            json!({ "title": "Edit", "locations": Value::from_iter(places) })
        };
        assert!(is_part_of_task(&edit_of(&["total.sh"]), project));
        assert!(!is_part_of_task(&edit_of(&["total.sh", "other"]), project));
        assert!(!is_part_of_task(&edit_of(&[]), project));
    }
}
