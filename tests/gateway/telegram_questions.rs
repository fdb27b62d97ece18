//! Approvals and questions, as Telegram's buttons.

use serde_json::{Value, json};

use super::{Gateway, with_telegram};
use crate::support::telegram::{ANN, BEN, Telegram};
use crate::support::{Reply, assert_has, call, say, wait_until};

const GROUP: i64 = -100;

fn write(path: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": "new line\n" }))
}

fn wait_for_receipt(telegram: &Telegram, words: &str) {
    let has = |receipt: &Value| receipt.to_string().contains(words);
    wait_until(words, || telegram.calls("answerCallbackQuery").iter().any(has));
}

#[test]
fn only_the_user_who_was_asked_can_approve_and_only_once() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    world.model.script([write("a.txt"), write("b.txt"), say("Over.")]);
    telegram.post(ANN, GROUP, json!({ "text": "write" }));
    let first = telegram.wait_for(GROUP, "+new line");
    telegram.press(BEN, &first, "Allow");
    wait_for_receipt(&telegram, "Only the person");
    assert!(!world.exists("a.txt"));
    telegram.press(ANN, &first, "Allow");
    let settled = telegram.wait_for(GROUP, "→ Allow");
    assert_eq!(settled["reply_markup"]["inline_keyboard"], json!([]));

    let second = telegram.wait_for(GROUP, "b.txt\n\n@@");
    telegram.press(ANN, &first, "Allow");
    wait_for_receipt(&telegram, "no longer open");
    telegram.press(ANN, &second, "Reject");
    telegram.wait_for(GROUP, "Over.");
    assert!(world.exists("a.txt") && !world.exists("b.txt"));
}

#[test]
fn a_long_command_is_shown_whole_and_stop_withdraws_its_buttons() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    let command = format!("touch {}last", "a ".repeat(3000));
    world.model.script([call("terminal", json!({ "command": command }))]);
    telegram.say(ANN, "run");
    let question = telegram.wait_for(ANN, "a a last");
    assert!(question["reply_markup"].is_object());
    telegram.say(ANN, "yes");
    telegram.wait_for(ANN, "First answer the question");
    telegram.say(ANN, "/stop");
    telegram.wait_for(ANN, "→ No answer");
    telegram.wait_for(ANN, "Stopped.");
    assert!(!world.exists("last"));
}

#[test]
fn a_question_takes_a_button_or_words() {
    let (world, telegram) = with_telegram();
    let _gateway = Gateway::start(&world);
    let ask =
        |question| call("clarify", json!({ "question": question, "choices": ["red", "blue"] }));
    world.model.script([ask("First?"), ask("Second?"), ask("Third?"), say("Over.")]);
    telegram.say(ANN, "ask");
    telegram.press(ANN, &telegram.wait_for(ANN, "First?\n\nPress"), "blue");
    telegram.wait_for(ANN, "Second?\n\nPress");
    telegram.say(ANN, "green");
    telegram.press(ANN, &telegram.wait_for(ANN, "Third?\n\nPress"), "Skip");
    telegram.wait_for(ANN, "Over.");
    let results = world.model.last().results().join("|");
    assert_has(&results, &["answered: blue|", "answered: green|", "chose not to answer"]);
}

#[test]
fn an_approval_that_cannot_be_sent_is_a_refusal() {
    let (world, telegram) = with_telegram();
    let gateway = Gateway::start(&world);
    for _ in 0..20 {
        let blocked = json!({ "error_code": 403, "description": "bot was blocked by the user" });
        telegram.fail_once("sendMessage", blocked);
    }
    world.model.script([write("a.txt"), say("Over.")]);
    telegram.say(ANN, "write");
    assert_has(&gateway.wait_for("was not sent"), &["blocked"]);
    assert_has(&world.model.last().last_result(), &["nobody gave it"]);
    assert!(!world.exists("a.txt"));
}
