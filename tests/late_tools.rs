//! Tools whose definitions are not sent with each request.

use serde_json::json;

use crate::support::*;

/// Each of the servers has ten tools.
fn with_servers(world: &World, count: usize) -> Client {
    let servers = (0..count).map(|number| world.mcp_server(&format!("s{number}"), "plain"));
    let mut client = world.connect(json!({}));
    client.new_session(json!({ "mcpServers": Vec::from_iter(servers) }));
    wait_until("every server", || {
        client.prompt("/mcp").text().matches("10 tools").count() == count
    });
    client
}

fn lists_mcp_tools(world: &World) -> bool {
    world.model.last().tools().iter().any(|name| name.starts_with("mcp__"))
}

#[test]
fn the_first_request_is_small() {
    let world = World::new();
    world.model.script([say("Hello")]);
    world.session().prompt("hi");
    let size = world.model.last().raw.len();
    assert!(size < 7_200, "{size} bytes");
}

#[test]
fn tools_that_would_crowd_the_window_are_found_and_called_with_the_list_unchanged() {
    let world = World::new().with("TALARIA_CONTEXT_WINDOW", "16000");
    let mut client = with_servers(&world, 9);
    let (_, found) =
        world.exchange(&mut client, call("tool_search", json!({ "query": "s7 echo" })));
    assert_has(&found, &["tool_call.\n\nmcp__s7__echo: Returns its request.", "\"count\""]);

    let inner = json!({ "name": "mcp__s7__echo", "arguments": { "count": "5" } });
    let (turn, received) = world.exchange(&mut client, call("tool_call", inner));
    assert_has(&received, &[r#""count":5"#]);
    assert_eq!(turn.approvals()[0]["toolCall"]["title"], "s7: echo");
    assert!(!lists_mcp_tools(&world));
    assert_eq!(world.model.requests()[0].tools(), world.model.last().tools());
}

#[test]
fn no_tool_is_lost_to_the_limit_on_their_number() {
    let world = World::new();
    let mut client = with_servers(&world, 13);
    let (_, received) =
        world.exchange(&mut client, call("mcp__s12__echo", json!({ "text": "hi" })));
    assert_has(&received, &[r#""text":"hi""#]);
    assert!(!lists_mcp_tools(&world));
}

#[test]
fn a_seldom_used_tool_is_listed_only_if_its_toolset_is_asked_for() {
    let world = World::new();
    let found = world.result_of(call("tool_search", json!({ "query": "schedule a job" })));
    assert_has(&found, &["tool_call.\n\ncronjob: "]);
    assert!(!world.model.last().tools().contains(&"cronjob".into()));
    let world = world.config("toolsets.cron = true");
    world.result_of(sh("true"));
    assert!(world.model.last().tools().contains(&"cronjob".into()));
}

#[test]
fn config_filters_a_servers_tools() {
    let world = World::new();
    let script = &world.mcp_server("", "")["args"][0];
    let world = world.config(&format!(
        "[mcp_servers.s]\ncommand = 'sh'\nargs = [{script}]\n\
         include_tools = ['e*', 'fial']\nexclude_tools = ['env']"
    ));
    let (turn, result) = world.exchange(&mut world.session(), call("mcp__s__env", json!({})));
    assert_has(&result, &["There is no tool"]);
    let listed = world.model.last().tools().into_iter().filter(|name| name.starts_with("mcp__"));
    assert_eq!(Vec::from_iter(listed), ["mcp__s__echo"]);
    assert_has(&turn.text(), &["has no tool `fial`"]);
}
