//! Replies that the server holds to one call or an answer.

use super::*;

const NOTICE: &str = "its calls are guided";

fn guided() -> World {
    World::new().config("models.scripted.tool_calls = 'guided'")
}

fn in_ollama(size: &str) -> World {
    let world = World::new().with("TALARIA_PROVIDER", "ollama");
    let model = json!({ "name": "scripted:latest", "details": { "parameter_size": size } });
    world.model.page("/api/tags", page(json!({ "models": [model] })));
    world
}

fn reply(name: &str, arguments: Value) -> Value {
    json!({ "thought": "Next.", "name": name, "arguments": arguments })
}

fn calling(name: &str, arguments: Value) -> Reply {
    say(&reply(name, arguments).to_string())
}

fn answering(text: &str) -> Reply {
    calling("final_answer", json!({ "text": text }))
}

fn is_guided(request: &Request) -> bool {
    request.body["response_format"].is_object() && request.body["tools"].is_null()
}

fn admits(request: &Request, name: &str, arguments: Value) -> bool {
    let schema = &request.body["response_format"]["json_schema"]["schema"];
    jsonschema::is_valid(schema, &reply(name, arguments))
}

/// A slow server is not waited for, so on a loaded machine its answer may come after a prompt.
fn once_guided(world: &World) -> (Client, String) {
    world.model.respond(|_| answering("Hello"));
    let (mut client, mut text) = (world.session(), String::new());
    wait_until("a guided request", || {
        text += &client.prompt("Hi").text();
        is_guided(&world.model.last())
    });
    (client, text)
}

#[test]
fn a_guided_call_runs_and_its_result_goes_back_as_text() {
    let world = guided();
    world.write("a", "forty-two\n");
    world.model.script([calling("read_file", json!({ "path": "a" })), answering("It is 42.")]);
    let turn = world.session().prompt("What is in a?");
    assert_eq!((turn.text().as_str(), turn.statuses()), ("It is 42.", vec!["completed".into()]));
    assert!(world.model.requests().iter().all(is_guided));
    assert_has(&world.model.last().last_user(), &["forty-two"]);
}

#[test]
fn an_answer_shows_before_its_reply_has_ended() {
    let (world, gate) = (guided(), Gate::default());
    let start = r#"{"thought": "", "name": "final_answer", "arguments": {"text": "Hello"#;
    world.model.script([say(start).waiting_at(&gate)]);
    let mut client = world.session();
    let pending = client.start("Hi");
    client.wait_for_update("agent_message_chunk");
    gate.open();
    assert_eq!(client.finish(pending).stop_reason(), "end_turn");
}

#[test]
fn another_model_sees_guided_calls_as_ordinary_ones() {
    let world = guided();
    world.write("a", "forty-two\n");
    let script = [calling("read_file", json!({ "path": "a" })), answering("42"), say("OK")];
    world.model.script(script);
    let mut client = world.session();
    client.prompt("What is in a?");
    client.prompt("/model other");
    client.prompt("Thanks");
    assert_has(&world.model.last().last_result(), &["forty-two"]);
    assert_lacks(&world.model.last().raw, &["final_answer"]);
}

#[test]
fn each_guided_request_extends_the_last() {
    let world = guided();
    world.model.script([calling("terminal", json!({ "command": "echo hi" })), answering("Hi")]);
    world.model.respond(|_| answering("OK"));
    let mut client = world.session();
    client.prompt("One");
    client.prompt("Two");
    let requests = world.model.requests();
    let messages =
        Vec::from_iter(requests.iter().map(|it| it.body["messages"].as_array().unwrap()));
    assert!(messages.windows(2).all(|pair| pair[1].starts_with(pair[0])));
}

#[test]
fn a_small_model_is_guided_and_the_user_hears_it_once() {
    let world = in_ollama("3.1B");
    let (mut client, text) = once_guided(&world);
    assert_eq!((text + &client.prompt("Again").text()).matches(NOTICE).count(), 1);
}

#[test]
fn each_server_is_believed_about_its_model() {
    let llama = json!({ "data": [{ "id": "any.gguf", "meta": { "n_params": 1_700_000_000 } }] });
    let untrained = json!({ "key": "scripted", "capabilities": { "trained_for_tool_use": false } });
    let no_tools = json!({ "name": "scripted", "capabilities": ["completion"] });
    for (path, body, cause) in [
        ("/v1/models", llama, "is a small model"),
        ("/api/v1/models", json!({ "models": [untrained] }), "no tool support"),
        ("/api/tags", json!({ "models": [no_tools] }), "no tool support"),
    ] {
        let world = World::new();
        world.model.page(path, page(body));
        assert_has(&once_guided(&world).1, &[cause]);
    }
}

#[test]
fn a_large_model_or_the_setting_keeps_calls_native() {
    for world in
        [in_ollama("30.5B"), in_ollama("3B").config("models.scripted.tool_calls = 'native'")]
    {
        world.model.respond(|_| say("OK"));
        assert_eq!(world.session().prompt("Hi").text(), "OK");
        assert!(!world.model.last().tools().is_empty());
    }
}

#[test]
fn a_server_that_refuses_tools_is_asked_again_with_guidance() {
    let world = World::new();
    world.model.script([failure(400, "scripted does not support tools"), answering("Hello")]);
    assert_has(&world.session().prompt("Hi").text(), &["Hello"]);
    assert!(is_guided(&world.model.last()));
}

#[test]
fn a_server_that_refuses_guidance_is_asked_again_without() {
    let world = in_ollama("3B");
    let (mut client, _) = once_guided(&world);
    world.model.script([failure(400, "response_format is not supported"), say("Plain")]);
    assert_has(&client.prompt("Hi").text(), &["Plain"]);
    assert!(!is_guided(&world.model.last()));
}

#[test]
fn guidance_in_another_format_is_refused_with_the_way_out() {
    let world = guided().with("TALARIA_API_MODE", "anthropic_messages");
    assert_has(world.session().prompt("Hi").error().1, &["tool_calls", "chat_completions"]);
}

#[test]
fn the_final_report_can_only_be_an_answer() {
    let world = World::new().config("max_iterations = 1\nmodels.scripted.tool_calls = 'guided'");
    world.model.script([calling("terminal", json!({ "command": "true" })), answering("Half")]);
    assert_has(&world.session().prompt("Go").text(), &["Half"]);
    assert!(!admits(&world.model.last(), "terminal", json!({ "command": "true" })));
}

#[test]
fn a_call_that_gave_the_same_result_twice_is_not_on_offer_next() {
    let world = guided();
    let missing = json!({ "path": "missing" });
    world.model.script(vec![calling("read_file", missing.clone()); 2]);
    world.model.script([answering("Gone")]);
    world.session().prompt("Go");
    let requests = world.model.requests();
    let offered = requests.iter().map(|request| admits(request, "read_file", missing.clone()));
    assert_eq!(Vec::from_iter(offered), [true, true, false]);
}

#[test]
fn a_first_failed_edit_cannot_be_followed_by_an_answer() {
    let world = guided();
    world.write("a", "one\n");
    let edit = |old| calling("patch", json!({ "path": "a", "old_string": old, "new_string": "" }));
    world.model.script([edit("seven"), edit("eight"), answering("I cannot")]);
    world.session().prompt("Go");
    let requests = world.model.requests();
    let offered = requests.iter().map(|it| admits(it, "final_answer", json!({ "text": "" })));
    assert_eq!(Vec::from_iter(offered), [true, false, true]);
}

#[test]
fn a_small_model_reads_a_file_before_it_may_replace_it() {
    let world = in_ollama("3B");
    world.write("a", "precious\n");
    let (mut client, _) = once_guided(&world);
    world.model.script([calling("write_file", json!({ "path": "a", "content": "guess" }))]);
    client.prompt("Add a line to a");
    assert_eq!(world.read("a"), "precious\n");
    assert_has(&world.model.last().last_user(), &["precious"]);
}

#[test]
fn a_small_model_must_ask_twice_to_erase_a_file_s_text() {
    let world = in_ollama("3B");
    world.write("a", "one\ntwo\n");
    let (mut client, _) = once_guided(&world);
    let rewrite = calling("write_file", json!({ "path": "a", "content": "three\n" }));
    world.model.script([calling("read_file", json!({ "path": "a" })), rewrite.clone(), rewrite]);
    assert_eq!(client.prompt("Go").statuses(), ["completed", "failed", "completed"]);
    assert_eq!(world.read("a"), "three\n");
}

#[test]
fn a_small_model_gets_the_file_that_a_request_names_and_may_edit_it_at_once() {
    let world = in_ollama("3B").mode("accept_edits");
    world.write("src/rates.ini", "surcharge = 4\n");
    let (mut client, _) = once_guided(&world);
    let edit = json!({ "path": "src/rates.ini", "old_string": "4", "new_string": "5" });
    world.model.script([calling("patch", edit)]);
    client.prompt("Raise the number in rates.ini.");
    assert_has(&world.model.last().raw, &["surcharge = 4"]);
    assert_eq!(world.read("src/rates.ini"), "surcharge = 5\n");
}

#[test]
fn a_small_model_gets_no_file_that_it_could_not_read_unasked() {
    let world = in_ollama("3B").config("permissions.deny = ['read(private/**)']");
    world.write("private/rates.ini", "surcharge = denied\n");
    world.write("server.pem", "surcharge = secret\n");
    world.write("../outside.ini", "surcharge = linked\n");
    #[cfg(unix)]
    std::os::unix::fs::symlink("../outside.ini", world.project.join("link.ini")).unwrap();
    let (mut client, _) = once_guided(&world);
    client.prompt("What is the surcharge?");
    client.prompt("Look at private/rates.ini, server.pem and link.ini");
    assert_lacks(&world.model.last().raw, &["= denied", "= secret", "= linked"]);
}

#[test]
fn a_small_models_slip_is_held_back_with_the_call_that_it_meant() {
    let rename =
        json!({ "path": "fees.py", "old_string": "def fee():", "new_string": "def toll():" });
    for (tool, arguments, advice) in [
        ("write_file", json!({ "path": "fees.py", "content": "tolls.py" }), "mv fees.py tolls.py"),
        ("write_file", json!({ "path": "fees.py", "content": "x = 1" }), "append"),
        ("patch", rename, "s/fee/toll/g fees.py main.py"),
        (
            "patch",
            json!({ "path": "main.py", "old_string": "return 4", "new_string": "" }),
            "but in fees.py",
        ),
        ("terminal", json!({ "command": "mv fees.py lib" }), "mkdir -p lib && mv fees.py lib"),
    ] {
        let world = in_ollama("3B").mode("full_access");
        world.write("fees.py", "def fee():\n    return 4\n");
        world.write("main.py", "print(fee())\n");
        let (mut client, _) = once_guided(&world);
        world.model.script([calling(tool, arguments)]);
        client.prompt("Change fees.py and main.py");
        assert_has(&world.model.last().last_user(), &[advice]);
        assert_eq!(world.read("fees.py"), "def fee():\n    return 4\n");
    }
}
