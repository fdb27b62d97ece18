//! MCP servers.

use serde_json::Value;
use toml_edit::{Array, value};

use super::draft::ConfigDraft;
use super::source::{entries, field, positive, scalar};
use super::{Import, Section};

const MAX_TIMEOUT: u32 = 1_000_000;

pub fn import(import: &Import, section: &mut Section) -> Result<(), String> {
    // The settings' section reports a file that cannot be read.
    let servers =
        import.source.config.as_ref().map_or(&Value::Null, |config| &config["mcp_servers"]);
    if entries(servers).next().is_none() {
        return Ok(());
    }
    let mut draft = ConfigDraft::open(import)?;
    for (name, server) in entries(servers) {
        if let Some(cause) = obstacle(server) {
            section.skip(name, cause);
            continue;
        }
        let owner = format!("MCP_{name}");
        let args: Array =
            server["args"].as_array().into_iter().flatten().filter_map(scalar).collect();
        let mut fields = match field(server, &["url"]) {
            Some(url) => vec![
                ("url", Some(value(url))),
                ("headers", draft.without_secrets(&owner, &server["headers"])),
            ],
            None => vec![
                ("command", field(server, &["command"]).map(value)),
                ("args", (!args.is_empty()).then(|| value(args))),
                ("env", draft.without_secrets(&owner, &server["env"])),
            ],
        };
        let timeout =
            positive(server, "timeout").map(|seconds| i64::from(seconds.min(MAX_TIMEOUT)));
        fields.push(("timeout", timeout.map(value)));
        let is_filtered = ["include", "exclude"].iter().any(|key| !server["tools"][key].is_null());
        if draft.add_table(["mcp_servers", name], fields, section) && is_filtered {
            section.skip(
                &format!("the tool filter of {name}"),
                "Talaria offers all of a server's tools",
            );
        }
    }
    draft.save(section)
}

/// Why a server cannot be imported, if it cannot.
fn obstacle(server: &Value) -> Option<&'static str> {
    let enabled = field(server, &["enabled"]).unwrap_or_default().to_lowercase();
    if ["false", "no", "off", "0"].contains(&enabled.as_str()) {
        Some("it is turned off in Hermes")
    } else if server["transport"] == "sse" {
        Some("Talaria speaks stdio and streamable HTTP, not SSE")
    } else if field(server, &["url", "command"]).is_none() {
        Some("it has neither a command nor a url")
    } else {
        None
    }
}
