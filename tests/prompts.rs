//! What a prompt may hold, and the questions that come back.

use serde_json::{Value, json};

use crate::support::*;

fn send(client: &mut Client, blocks: Value) -> Turn {
    client.ask("session/prompt", json!({ "prompt": blocks }))
}

#[test]
fn links_and_resources_are_inlined_up_to_a_cap() {
    let world = World::new();
    world.model.respond(|_| say("Seen"));
    world.write("a b#.rs", "one\ntwo\nthree\nfour\n");
    world.write("big.txt", "line\n".repeat(100_000));
    world.write("../secret.txt", "outside text");
    let link = |path: &str| json!({ "type": "resource_link", "name": "n", "uri": format!("file://{}/{path}", world.project.display()) });
    let mut client = world.session();
    let mut seen = |block: Value| {
        send(&mut client, json!([block])).result();
        world.model.last().last_user()
    };
    let range = seen(link("a%20b%23.rs#L2:3"));
    assert_has(&range, &["a b#.rs (lines 2-3)", "```\ntwo\nthree\n```"]);
    assert!(seen(link("big.txt")).len() < 51_000);
    assert_has(&seen(link("../secret.txt")), &["needs approval"]);
    assert_has(&seen(link("gone")), &["does not exist"]);
    assert_has(
        &seen(json!({ "type": "resource_link", "name": "n", "uri": world.model.url() })),
        &["not a local file"],
    );
    assert_has(
        &seen(
            json!({ "type": "resource", "resource": { "uri": "zed:///selection", "text": "selected" } }),
        ),
        &["selected"],
    );
}

fn image(data: String) -> Value {
    json!([{ "type": "image", "mimeType": "image/png", "data": data }])
}

#[test]
fn a_bad_prompt_is_refused_with_its_cause() {
    let world = World::new();
    let mut client = world.session();
    for (blocks, cause) in [
        (json!([]), "empty"),
        (image("bm90IGFuIGltYWdl".into()), "image"),
        (image("A".repeat(30_000_000)), "MB"),
        (json!([{ "type": "audio", "mimeType": "audio/wav", "data": "" }]), "audio"),
    ] {
        let turn = send(&mut client, blocks);
        assert_eq!(turn.error().0, -32602);
        assert_has(turn.error().1, &[cause]);
    }
    world.model.script([say("Still here")]);
    assert_eq!(client.prompt("Hi").text(), "Still here");
}

#[test]
fn an_image_is_passed_on() {
    let world = World::new();
    world.model.script([say("A square")]);
    send(&mut world.session(), image(pixel_png(4, 4))).result();
    assert_has(&world.model.last().raw, &["data:image/png;base64,"]);
}

#[test]
fn a_question_uses_a_form_else_buttons_else_plain_text() {
    let world = World::new();
    let question = call("clarify", json!({ "question": "Which?", "choices": ["red", "blue"] }));
    for (offered, method, answer) in [
        (
            json!({ "elicitation": { "form": {} } }),
            "elicitation/create",
            json!({ "action": "accept", "content": { "answer": "blue" } }),
        ),
        (
            json!({}),
            "session/request_permission",
            json!({ "outcome": { "outcome": "selected", "optionId": "choice_1" } }),
        ),
    ] {
        world.model.script([question.clone(), say("Done")]);
        let mut client = world.session_with(offered);
        client.editor.approve = Approve::Later;
        let pending = client.start("Go");
        let request = client.wait_for_request(method);
        client.answer(&request, answer);
        client.finish(pending).result();
        assert_eq!(world.model.last().last_result(), "The user answered: blue");
    }
    assert_has(
        &world.result_of(call("clarify", json!({ "question": "Why?" }))),
        &["Ask in plain text"],
    );
}
