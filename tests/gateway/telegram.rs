//! Messages to and from Telegram, against the strict stand-in.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Gateway, with_telegram};
use crate::support::telegram::{ANN, BEN, BOT_TOKEN};
use crate::support::{Gate, Reply, assert_has, assert_lacks, call, pixel_png, say, wait_until};

/// Each entity's type, and the words that it covers.
fn styled(message: &Value) -> Vec<String> {
    let units: Vec<_> = message["text"].as_str().unwrap().encode_utf16().collect();
    let entities = message["entities"].as_array().unwrap().iter();
    let describe = |entity: &Value| {
        let [start, length] =
            ["offset", "length"].map(|name| entity[name].as_u64().unwrap() as usize);
        let words = String::from_utf16(&units[start..start + length]).unwrap();
        format!("{} {words}", entity["type"].as_str().unwrap())
    };
    entities.map(describe).collect()
}

#[test]
fn each_chat_has_its_own_session() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    world.model.respond(|request| say(&format!("<{}>", request.user_messages().join("+"))));

    for (user, text) in [(ANN, "a1"), (BEN, "b1"), (ANN, "a2"), (ANN, "/new"), (ANN, "a3")] {
        telegram.say(user, text);
        let reply = format!("{text}>").replace("/new>", "new session");
        telegram.wait_for(user, &reply);
    }

    let mut replies = telegram.texts(ANN);
    replies.retain(|text| text.starts_with('<'));
    assert_eq!(replies, ["<a1>", "<a1+a2>", "<a3>"]);
    assert_eq!(telegram.texts(BEN), ["<b1>"]);
}

#[test]
fn a_stranger_gets_nothing() {
    let (world, telegram) = with_telegram();
    let gateway = Gateway::start(&world);
    world.model.script([say("Hello.")]);
    telegram.say(666, "let me in");
    telegram.say(ANN, "hi");
    telegram.wait_for(ANN, "Hello.");
    gateway.wait_for("Ignoring Telegram user 666");
    assert!(telegram.texts(666).is_empty());
    assert_lacks(&world.stored_text(), &["let me in"]);
}

#[test]
fn a_reply_grows_by_edits_and_a_void_one_is_removed() {
    let (world, telegram) = with_telegram();
    let (_gateway, first, second) = (Gateway::start(&world), Gate::default(), Gate::default());
    world.model.script([
        say("void").breaking_with("").waiting_at(&first),
        say("One, ").finishing("length").waiting_at(&second),
        say("two."),
    ]);
    telegram.say(ANN, "count");
    telegram.wait_for(ANN, "void");
    first.open();
    telegram.wait_for(ANN, "One,");
    second.open();
    telegram.wait_for(ANN, "One, two.");
    let texts = telegram.texts(ANN);
    assert_eq!(texts.len(), 2, "{texts:?}");
    assert_has(&texts[0], &["Retrying"]);
}

#[test]
fn markdown_becomes_entities_and_everything_else_stays_text() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    let markdown = "# 😀 Title\n**bold `a<b` more** <i>x</i> & 1_2*3 \u{1b}\n\n\
        - [site](https://example.com)\n- [file](src/a.rs)\n  1. inner\n\n\
        ```rust\nlet a = &b;\n```\n|a|b|\n|-|-|\n|1|2|\n\nEnd";
    world.model.script([say(markdown)]);
    telegram.say(ANN, "show");
    let message = telegram.wait_for(ANN, "End");
    let text = "😀 Title\n\nbold a<b more <i>x</i> & 1_2*3 \u{fffd}\n\n\
        • site\n• file (src/a.rs)\n    1. inner\n\nlet a = &b;\n\n|a|b|\n|-|-|\n|1|2|\n\nEnd";
    assert_eq!(message["text"], text);
    let styles = [
        "bold 😀 Title",
        "bold bold ",
        "code a<b",
        "bold  more",
        "text_link site",
        "pre let a = &b;\n",
        "pre |a|b|\n|-|-|\n|1|2|\n",
    ];
    assert_eq!(styled(&message), styles);
}

#[test]
fn a_long_reply_is_split_with_its_styles_and_nothing_lost() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    let (code, faces) = ("x<y&&z;\n".repeat(700), "😀".repeat(5000));
    world.model.script([say(&format!("```\n{code}```\n{faces}\n\nEnd"))]);
    telegram.say(ANN, "much");
    telegram.wait_for(ANN, "End");
    let whole = telegram.texts(ANN).concat().replace('\n', "");
    assert_eq!(whole, format!("{}{faces}End", code.replace('\n', "")));
    assert!(styled(&telegram.wait_for(ANN, "x<y"))[0].starts_with("pre x<y&&z;\n"));
}

#[test]
fn a_reply_gets_through_flood_control_outages_and_refused_links() {
    let (world, telegram) = with_telegram();
    let conflict =
        json!({ "error_code": 409, "description": format!("Conflict at /bot{BOT_TOKEN}/") });
    telegram.fail_once("getUpdates", conflict);
    telegram
        .fail_once("sendMessage", json!({ "error_code": 429, "parameters": { "retry_after": 1 } }));
    telegram.fail_once("sendMessage", json!({ "error_code": 502 }));
    telegram
        .fail_once("sendMessage", json!({ "error_code": 400, "description": "Wrong HTTP URL" }));
    let gateway = Gateway::start(&world);
    world.model.script([say("[Arrived](http://a).")]);
    telegram.say(ANN, "go");
    telegram.wait_for(ANN, "Arrived.");
    assert_eq!(telegram.texts(ANN), ["Arrived."]);
    gateway.wait_for("Stop the other program");
    assert_lacks(&(gateway.stderr() + &world.stored_text()), &["test_secret"]);
}

#[test]
fn a_command_for_this_bot_is_answered_in_its_topic() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    for text in ["/mode@other_bot full_access", "/mode@Test_Bot plan"] {
        let message = json!({ "text": text, "message_thread_id": 7, "is_topic_message": true });
        telegram.post(ANN, -5, message);
    }
    assert_eq!(telegram.wait_for(-5, "plan")["message_thread_id"], 7);
    assert_eq!(telegram.texts(-5).len(), 1);
    assert!(world.model.requests().is_empty());
}

#[test]
fn start_is_answered_without_the_model() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    telegram.say(ANN, "/start");
    telegram.wait_for(ANN, "/help");
    assert!(world.model.requests().is_empty());
}

#[test]
fn the_menu_has_the_commands_of_both_the_bot_and_the_core() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    telegram.say(ANN, "/mode plan");
    wait_until("the menu", || !telegram.calls("setMyCommands").is_empty());
    assert_has(&telegram.calls("setMyCommands")[0].to_string(), &["\"stop\"", "\"undo\""]);
}

#[test]
fn stop_cancels_the_turn_and_what_waits_and_a_failure_is_told() {
    let (world, telegram) = with_telegram();
    let (_gateway, gate) = (Gateway::start(&world), Gate::default());
    let failure = Reply::error(404, json!({ "error": { "message": "no such luck" } }));
    world.model.script([say("slow").waiting_at(&gate), failure]);
    telegram.say(ANN, "one");
    gate.wait_until_reached();
    telegram.say(ANN, "two");
    telegram.say(ANN, "/stop");
    gate.wait_for_hangup();
    telegram.wait_for(ANN, "Stopped.");
    telegram.wait_for(ANN, "will not be run: 1");
    telegram.say(ANN, "three");
    telegram.wait_for(ANN, "no such luck");
    assert_eq!(world.model.last().user_messages(), ["one", "three"]);
}

#[test]
fn photos_files_and_forwarded_words_reach_the_model_and_the_rest_is_declined() {
    let (world, telegram) = with_telegram();
    let png = pixel_png(4, 4);
    let files = [
        ("big", BASE64_STANDARD.decode(&png).unwrap()),
        ("log", b"line one".into()),
        ("zip", b"PK\0\0".into()),
    ];
    telegram.state().files.extend(files.map(|(id, bytes)| (id.into(), bytes)));
    let sizes = json!([{ "file_id": "big", "width": 800 }, { "file_id": "small", "width": 90 }]);
    let document = |id| json!({ "file_id": id, "file_name": format!("a.{id}") });
    for message in [
        json!({ "photo": sizes, "caption": "see", "media_group_id": "1" }),
        json!({ "document": document("log"), "media_group_id": "1" }),
        json!({ "document": document("zip") }),
        json!({ "voice": { "file_id": "v" } }),
        json!({ "pinned_message": {} }),
        json!({ "text": "/mode full_access", "forward_origin": { "type": "hidden_user" } }),
    ] {
        telegram.post(ANN, ANN, message);
    }
    world.model.script([say("Seen."), say("Quoted.")]);
    let _gateway = Gateway::start(&world);
    telegram.wait_for(ANN, "Quoted.");
    assert_has(&world.model.requests()[0].raw, &["see", &png, "line one"]);
    assert_has(&world.model.last().last_user(), &["Quoted message", "/mode full_access"]);
    let texts = telegram.texts(ANN);
    assert_eq!(texts.len(), 4, "{texts:?}");
    assert_has(&texts[1], &["a.zip is not text"]);
    assert_has(&texts[2], &["Only text"]);
}

#[test]
fn a_crash_neither_drops_nor_repeats_a_message() {
    for lost_offset in [None, Some(3)] {
        let (world, telegram) = with_telegram();
        let (gateway, gate) = (Gateway::start(&world), Gate::default());
        telegram.state().lost_offset = lost_offset;
        world.model.script([say("").waiting_at(&gate), say("Second."), say("Third.")]);
        telegram.say(ANN, "one");
        gate.wait_until_reached();
        telegram.say(ANN, "two");
        let confirms_both = |poll: &Value| poll["offset"] == 3;
        wait_until("the second message", || telegram.calls("getUpdates").iter().any(confirms_both));
        drop(gateway);
        telegram.say(ANN, "three");

        let _gateway = Gateway::start(&world);
        telegram.wait_for(ANN, "Third.");
        let texts = telegram.texts(ANN);
        assert_has(&texts[0], &["has not run it again", "one"]);
        assert_eq!(texts[1..], ["Second.", "Third."]);
        assert_eq!(world.model.requests().len(), 3);
        assert_has(&world.model.last().raw, &["\\none", "two", "three"]);
    }
}

#[test]
fn update_ids_may_start_again_lower_after_a_quiet_week() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    world.model.script([say("High."), say("Low.")]);
    telegram.state().last_update = 5000;
    telegram.say(ANN, "one");
    telegram.wait_for(ANN, "High.");
    telegram.wait_until_confirmed();
    telegram.state().ends_polls = true;
    let has_no_offset = || telegram.calls("getUpdates").pop().unwrap()["offset"].is_null();
    wait_until("an empty poll to end", has_no_offset);
    telegram.state().last_update = 10;
    telegram.say(ANN, "two");
    telegram.wait_for(ANN, "Low.");
}

#[test]
fn the_token_is_hidden_from_commands_and_the_model() {
    let (world, telegram) = with_telegram();
    let world = world.mode("full_access");
    world.write("note", BOT_TOKEN);
    let _gateway = Gateway::start(&world);
    let command = json!({ "command": "env > seen; cat note" });
    world.model.script([call("terminal", command), say("Ran.")]);
    telegram.say(ANN, "run");
    telegram.wait_for(ANN, "Ran.");
    assert_eq!(telegram.texts(ANN), ["$ env > seen; cat note", "Ran."]);
    assert_lacks(&(world.read("seen") + &world.model.last().raw), &[BOT_TOKEN]);
}

#[test]
fn a_rich_message_reaches_the_model_as_markdown() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    world.model.script([say("Read")]);
    let paragraph = |text: Value| json!({ "type": "paragraph", "text": text });
    let link = json!({ "type": "url", "text": { "type": "bold", "text": "docs" }, "url": "https://example.com" });
    let inner = json!({ "type": "list", "items": [{ "label": "1.", "blocks": [paragraph(json!("inner"))] }] });
    let blocks = json!([
        { "type": "heading", "size": 2, "text": "Plan" },
        paragraph(json!(["See ", link, " and ", { "type": "code", "text": "a.rs" }])),
        { "type": "list", "items": [
            { "label": "•", "has_checkbox": true, "blocks": [paragraph(json!("outer")), inner] },
        ] },
        { "type": "table", "cells": [[{ "text": "a" }, { "text": "b" }], [{ "text": "1|2" }, {}]] },
        { "type": "pre", "language": "sh", "text": "ls" },
        { "type": "video", "video": {}, "caption": { "text": "Demo" } },
        { "type": "not_invented_yet", "text": "Still read" },
    ]);
    telegram.post(ANN, ANN, json!({ "rich_message": { "blocks": blocks } }));
    telegram.wait_for(ANN, "Read");
    let markdown = "## Plan\n\nSee [docs](https://example.com) and `a.rs`\n\n- [ ] outer\n   1. inner\n\n\
        | a | b |\n|---|---|\n| 1\\|2 |  |\n\n```sh\nls\n```\n\n[video, which cannot be read]\nDemo\n\nStill read";
    assert_eq!(world.model.last().user_messages(), [markdown]);
}

#[test]
fn a_rich_message_with_nothing_to_read_is_declined_aloud() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    telegram.post(
        ANN,
        ANN,
        json!({ "rich_message": { "blocks": [{ "type": "anchor", "name": "a" }] } }),
    );
    telegram.wait_for(ANN, "nothing was done");
}

#[test]
fn a_reply_with_more_styles_than_one_message_shows_is_split() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    let lines = String::from_iter((0..150).map(|number| format!("- `é{number}`\n")));
    world.model.script([say(&lines)]);
    telegram.say(ANN, "list");
    let (last, first) = (telegram.wait_for(ANN, "é149"), telegram.wait_for(ANN, "é0"));
    let expected = Vec::from_iter((0..150).map(|number| format!("code é{number}")));
    assert_eq!([styled(&first), styled(&last)].concat(), expected);
}
