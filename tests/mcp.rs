//! MCP servers, from the editor and from the configuration.

mod official;
mod project;
mod talking;

use serde_json::{Value, json};

use crate::support::*;

fn with_servers(world: &World, servers: Value) -> Client {
    let mut client = world.connect(json!({}));
    client.new_session(json!({ "mcpServers": servers }));
    client
}

#[cfg(unix)]
#[test]
fn a_servers_tools_ask_can_be_granted_and_belong_to_their_session() {
    let world = World::new();
    let mut client = with_servers(&world, json!([world.mcp_server("my server", "noisy")]));
    client.editor.approve = Approve::Always;
    let echo = call("mcp__my_server__echo", json!({ "text": "ping" }));
    let (first, result) = world.exchange(&mut client, echo.clone());
    assert_has(&result, &["ping"]);
    assert_eq!(
        (first.approvals().len(), world.exchange(&mut client, echo.clone()).0.approvals().len()),
        (1, 0)
    );
    let (owner, server) = (client.session.clone(), world.mcp_pid());

    client.new_session(json!({}));
    assert_has(&world.exchange(&mut client, echo).1, &["There is no tool"]);
    client.request("session/close", json!({ "sessionId": owner }));
    wait_until("the server to end", || !is_running(server));
}

#[test]
fn bad_servers_are_named_and_harm_no_other() {
    let world = World::new();
    let missing = json!({ "name": "missing", "command": "/no/such/program" });
    let sse = json!({ "type": "sse", "name": "old", "url": world.model.url(), "headers": [] });
    let mut client = with_servers(
        &world,
        json!([
            missing,
            sse,
            7,
            world.mcp_server("broken", "broken"),
            world.mcp_server("good", "plain")
        ]),
    );
    let (turn, result) = world.exchange(&mut client, call("mcp__good__fail", json!({})));
    assert_has(&turn.text(), &["missing", "SSE", "broken", "no access with"]);
    assert_has(&result, &["bad key"]);
    assert_has(&client.prompt("/mcp").text(), &["`good`: 10 tools", "`broken`: failed"]);
    let frames = json!(client.frames).to_string();
    client.quit();
    assert_lacks(&[frames, result, world.stored_text()].concat(), &["mcp-secret-value"]);
}

#[test]
fn a_configured_server_is_waited_for_and_its_call_can_be_cancelled() {
    let world = World::new();
    let script = &world.mcp_server("", "")["args"][0];
    let world = world.config(&format!(
        "[mcp_servers.slow]\ncommand = 'sh'\nargs = [{script}, 'gated']\nenv.MCP_LOG = 'log'"
    ));
    world.model.script([call("mcp__slow__hang", json!({}))]);
    let mut client = world.session();
    let pending = client.start("Go");
    world.write("gate", "");
    client.wait_for(|frame| frame["params"]["update"]["status"] == "in_progress");
    wait_until("the call", || world.read("log").contains("tools/call"));
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    wait_until("the server to hear of it", || {
        world.read("log").contains("notifications/cancelled")
    });
}
