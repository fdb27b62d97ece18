//! Getting a model: auth-required, `setup`, logout and `doctor`.

#[cfg(unix)]
mod chatgpt;
mod doctor;
#[cfg(unix)]
mod key_command;
#[cfg(unix)]
mod plan;
#[cfg(unix)]
mod subscription;

#[cfg(unix)]
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::support::*;

const KEY: &str = "sk-typed-key-123456";

fn models_page(world: &World) {
    world.model.page(
        "/v1/models",
        Reply::error(200, json!({ "data": [{ "id": "first" }, { "id": "second" }] })),
    );
    world.model.respond(answer_or_call_the_only_tool);
}

/// Plays a sound model for `setup` and `doctor`, which offer one tool.
fn answer_or_call_the_only_tool(request: &Request) -> Reply {
    match (request.tools().as_slice(), request.results().pop()) {
        ([tool], None) => call(tool, json!({ "path": "notes.txt" })),
        ([_], Some(result)) => say(&result),
        _ => say("Hello"),
    }
}

#[cfg(unix)]
#[test]
fn setup_signs_a_waiting_editor_in_and_logout_signs_it_out() {
    let world = World::new().unconfigured().without(&["HOME"]).config("# My comment");
    models_page(&world);
    let mut client = Client::spawn(world.command(&["acp"]), &world.project);
    let methods = &client.initialize(json!({ "auth": { "terminal": true } }))["authMethods"];
    assert_eq!((&methods[1]["type"], &methods[1]["args"]), (&json!("terminal"), &json!(["setup"])));
    assert_eq!(client.open("session/new", json!({})).error().0, -32000);
    assert_eq!(client.request("authenticate", json!({ "methodId": "existing" })).error().0, -32000);

    let output = world.run(&["acp", "setup"], format!("custom\n{}\n{KEY}\n2\n", world.model.url()));
    assert!(output.status.success(), "{output:?}");
    assert_eq!(world.home.join(".env").metadata().unwrap().mode() & 0o077, 0);
    assert_has(&world.read("../home/config.toml"), &["# My comment"]);
    assert_lacks(&(world.read("../home/config.toml") + utf8(&output.stdout)), &[KEY]);
    client.new_session(json!({}));
    assert_eq!(client.prompt("Hi").text(), "Hello");
    let request = world.model.last();
    assert_eq!(
        (&request.body["model"], &request.headers["authorization"]),
        (&json!("second"), &format!("Bearer {KEY}"))
    );

    client.request("logout", json!({})).result();
    assert_lacks(&world.read("../home/.env"), &[KEY]);
    assert_eq!(client.open("session/new", json!({})).error().0, -32000);
}

#[test]
fn setup_saves_nothing_when_the_key_is_refused() {
    let world = World::new().unconfigured();
    world.model.page("/v1/models", Reply::error(401, json!({ "error": { "message": "Bad key" } })));
    let output = world.run(&["setup"], format!("custom\n{}\n{KEY}\n", world.model.url()));
    assert_has(utf8(&output.stderr), &["Bad key", "Nothing was saved"]);
    assert!(!output.status.success() && !world.home.join(".env").exists());
}

#[test]
fn settings_mean_the_same_however_they_were_saved() {
    let world = World::new().without(&["TALARIA_MODEL"]);
    world.model.respond(|_| say("Hello"));
    world.write("../home/config.toml", "\u{feff}  model = \"from-file\"  \r\n\r\n");
    for line in [
        "TALARIA_API_KEY=KEY",
        "\u{feff}export TALARIA_API_KEY = \"KEY\" \r\n",
        "# note\n TALARIA_API_KEY='KEY' # mine",
    ] {
        world.write(
            "../home/.env",
            line.replace("=KEY", &format!("={KEY}"))
                .replace("\"KEY", &format!("\"{KEY}"))
                .replace("'KEY", &format!("'{KEY}")),
        );
        world.session().prompt("Hi").result();
        let request = world.model.last();
        assert_eq!(
            (&request.body["model"], &request.headers["authorization"]),
            (&json!("from-file"), &format!("Bearer {KEY}"))
        );
    }
    let world = world.with("TALARIA_MODEL", "from-variable");
    world.session().prompt("Hi").result();
    assert_eq!(world.model.last().body["model"], "from-variable");
}

#[test]
fn a_mistake_in_the_settings_names_its_file_line_and_cure() {
    let world = World::new();
    let mut client = world.connect(json!({}));
    for (toml, expected) in [
        (
            "\nmax_iteratons = 3",
            "config.toml:2: unknown key `max_iteratons`; did you mean `max_iterations`?",
        ),
        ("[retry]\nmax_retries = 'four'", "config.toml:2: this value should be a whole number"),
        ("mode = 'yolo'", "use one of plan"),
        (
            "[terminal]\nmode = 'auto'",
            "config.toml:2: unknown key `mode` in this table; it belongs at the top",
        ),
        ("api_key = 'sk-typed-key-123456'", "put yours in .env"),
    ] {
        world.write("../home/config.toml", toml);
        let refused = client.open("session/new", json!({}));
        assert_has(refused.error().1, &[expected]);
        assert_lacks(refused.error().1, &[KEY]);
    }
}
