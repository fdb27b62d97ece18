//! Masking covers every configured secret, and nothing else.

use crate::support::*;

const TOKEN: &str = "tok-0123456789";

#[test]
fn an_ordinary_word_is_no_secret_whatever_its_name() {
    let server = "[mcp_servers.db]\ncommand = 'true'\nenv = { POSTGRES_PASSWORD = 'postgres', TOKEN_SERVER = 'https://auth.invalid/token' }";
    let world = World::new().config(server).mode("auto").with("TALARIA_API_KEY", "anything");
    world.write("a", "postgres anything https://auth.invalid/token\n");
    assert_has(&world.result_of(read("a")), &["postgres anything https://auth.invalid/token"]);
}

#[test]
fn a_servers_token_is_in_no_commands_environment() {
    let server = "[mcp_servers.x]\ncommand = 'true'\nenv = { ACCESS = 'id:${MY_TOKEN}' }";
    let world = World::new()
        .config(server)
        .mode("full_access")
        .with("MY_TOKEN", TOKEN)
        .with("COPY", "mcp-secret-value");
    let mut client = world.connect(serde_json::json!({}));
    client.new_session(serde_json::json!({ "mcpServers": [world.mcp_server("own", "plain")] }));
    world.exchange(&mut client, sh("env >seen"));
    assert_lacks(&world.read("seen"), &[TOKEN, "mcp-secret-value"]);
}

#[test]
fn a_secret_that_the_model_sends_is_neither_shown_nor_stored() {
    let world = World::new().mode("full_access").with("TALARIA_API_KEY", TOKEN);
    let mut client = world.session();
    let (turn, _) = world.exchange(&mut client, sh(&format!("echo {TOKEN}")).thinking(TOKEN));
    client.quit();
    let shown = format!("{:?}{}", turn.cards(), turn.chunks("agent_thought_chunk"));
    assert_lacks(&(shown + &world.stored_text()), &[TOKEN]);
}

#[test]
fn a_file_with_a_hidden_secret_is_not_replaced_whole() {
    let world = World::new().mode("auto").with("TALARIA_API_KEY", TOKEN);
    world.write("settings", format!("key = {TOKEN}\nport = 1\n"));
    let mut client = world.session();
    world.exchange(&mut client, read("settings"));
    assert_has(
        &world.exchange(&mut client, write("settings", "port = 2\n")).1,
        &["holds a secret"],
    );
}
