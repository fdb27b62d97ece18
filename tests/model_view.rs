//! Snapshots of what the model reads, so that any change to it shows in a diff.
//! `UPDATE_EXPECT=1 cargo test model_view` rewrites them.

use expect_test::expect_file;
use serde_json::{Value, json};

use crate::support::*;

/// Compares `text`, without what differs between runs and machines, with its snapshot.
fn check(world: &World, name: &str, text: &str) {
    let text = text.replace(world.root.to_str().unwrap(), "ROOT");
    let text = text.replace(&format!("Platform: {}", std::env::consts::OS), "Platform: OS");
    expect_file![format!("{}/tests/snapshots/{name}.txt", env!("CARGO_MANIFEST_DIR"))]
        .assert_eq(&(text + "\n"));
}

#[test]
fn the_system_prompt() {
    let world = World::new();
    world.write("AGENTS.md", "Use tabs.");
    world.write("../home/memories/MEMORY.md", "The build needs make.");
    world.write("../home/memories/USER.md", "Prefers short answers.");
    world.write("../home/skills/ship/SKILL.md", "---\ndescription: Release the app\n---\nTag it.");
    world.result_of(sh("true"));
    check(&world, "system_prompt", &world.model.last().system());
}

#[test]
fn the_tool_definitions() {
    let world = World::new()
        .with("TAVILY_API_KEY", "tvly-0123456789")
        .config("images = { model = 'painter', base_url = 'http://127.0.0.1:1/v1' }");
    world.result_of(sh("true"));
    let request: Value = serde_json::from_str(&world.model.last().raw).unwrap();
    let definitions = request["tools"].as_array().unwrap().iter().map(|tool| {
        let Value::Object(tool) = &tool["function"] else { panic!("{tool}") };
        format!("{}: {}\n{}", tool["name"], tool["description"], tool["parameters"])
    });
    check(&world, "tools", &Vec::from_iter(definitions).join("\n\n"));
}

#[test]
fn each_kind_of_reminder() {
    // Whether there are namespaces differs between machines.
    let world = World::new().config("max_iterations = 6\nsandbox.namespaces = false");
    let mut client = world.session();
    let greet = |client: &mut Client| {
        world.model.script([say("Hello")]);
        client.prompt("Go");
    };
    greet(&mut client);
    for (mode, instructions) in [("plan", "Use tabs."), ("auto", "Use spaces.")] {
        client.set("mode", mode);
        world.write("AGENTS.md", instructions);
        greet(&mut client);
    }
    std::fs::remove_file(world.project.join("AGENTS.md")).unwrap();
    client.set("mode", "default");
    client.open(
        "session/resume",
        json!({ "sessionId": client.session, "additionalDirectories": [world.root.join("user")] }),
    );
    let repeated = vec![read("missing"); 4];
    world.model.script(
        [vec![say("Cut").finishing("length"), say("")], repeated, vec![say("Report")]].concat(),
    );
    client.prompt("Go");
    let messages = world.model.last().user_messages().join("\n");
    let reminders =
        messages.split("<reminder>\n").filter_map(|rest| Some(rest.split_once("</reminder>")?.0));
    check(&world, "reminders", &Vec::from_iter(reminders).join("---\n"));
}

#[test]
fn each_kind_of_error() {
    let guard =
        "hooks = [{ event = 'before_tool', command = 'echo Not now; false', tools = ['todo'] }]";
    let world = World::new().config(guard).config("permissions.deny = ['command(git push *)']");
    world.write("a", "one\ntwo\none\n");
    world.write("binary", "\0\0\0");
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    let cases = [
        ("an unknown tool", call("nothing", json!({}))),
        ("a missing argument", call("read_file", json!({}))),
        ("arguments that are not JSON", Reply::default().and_raw("read_file", "path=a")),
        ("arguments that were cut off", Reply::default().and_raw("read_file", "{\"path\": \"a")),
        ("a missing file", read("missing")),
        ("a binary file", read("binary")),
        ("a patch that matches nowhere", patch("a", "three", "3")),
        ("a patch that matches twice", patch("a", "one", "1")),
        ("a failed command", sh("echo printed; false")),
        ("a deny rule", sh("git push")),
        ("a hook's refusal", call("todo", json!({ "todos": [] }))),
        ("the user's refusal", write("b", "b")),
        ("a plan outside plan mode", call("propose_plan", json!({ "plan": "Do it" }))),
    ];
    let mut errors = Vec::new();
    for (case, reply) in cases {
        errors.push(format!("# {case}\n{}", world.exchange(&mut client, reply).1));
    }
    client.set("mode", "plan");
    for (case, reply) in [("an edit", write("b", "b")), ("a command", sh("touch b"))] {
        errors.push(format!("# {case} in plan mode\n{}", world.exchange(&mut client, reply).1));
    }
    check(&world, "errors", &errors.join("\n\n"));
}
