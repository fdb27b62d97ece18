//! Signing in to ChatGPT, and out.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::plan::Plan;
use crate::support::chatgpt::visit;
use crate::support::pty::Pty;
use crate::support::*;

#[track_caller]
fn assert_refused(plan: &Plan, words: &str) {
    let output = plan.set_up("chatgpt\n1\n");
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_has(utf8(&output.stderr), &[words]);
    assert_eq!(plan.stored()["tokens"], Value::Null);
}

#[test]
fn setup_signs_in_and_the_next_session_uses_the_plan() {
    let plan = Plan::signed_out();
    let output = plan.set_up("chatgpt\n2\n");
    assert!(output.status.success(), "{output:?}");
    assert_has(utf8(&output.stdout), &["user-1@example.invalid", "settings/usage", "2. second"]);
    assert_lacks(utf8(&output.stdout), &["internal", "token-001"]);

    assert_eq!(plan.world.session().prompt("Hi").text(), "Hello");
    assert_eq!(plan.world.model.last().body["model"], "second");
}

#[test]
fn only_their_owner_can_read_the_tokens() {
    let plan = Plan::signed_out();
    plan.set_up("chatgpt\n1\n");
    assert_eq!(plan.stored()["tokens"]["refresh"], "refresh-token-001");
    assert_eq!(plan.file().metadata().unwrap().mode() & 0o077, 0);
}

#[test]
fn on_a_terminal_the_question_after_the_sign_in_gets_its_answer() {
    let plan = Plan::signed_out().with_browser();
    let mut terminal = Pty::start(&plan.world, &["setup"]);
    terminal.wait_for("Provider (number or name)");
    terminal.press("chatgpt\r");
    let page = plan.page_in_browser();
    terminal.press("\r");
    terminal.wait_for("Paste the whole address");
    visit(&visit(&page).unwrap());
    terminal.wait_for("Model (number");
    terminal.press("2\r");
    assert!(terminal.finish().success());
    assert_has(&plan.world.read("../home/config.toml"), &["model = \"second\""]);
}

#[test]
fn the_address_can_be_pasted_from_a_browser_on_another_machine() {
    let plan = Plan::signed_out();
    let output =
        plan.set_up_by("chatgpt\n", |page| format!("{page}\n {}\r\n1\n", visit(page).unwrap()));
    assert!(output.status.success(), "{output:?}");
    assert_eq!(utf8(&output.stdout).matches("Paste the whole address").count(), 1);
}

#[test]
fn a_redirect_from_another_sign_in_is_turned_away() {
    let plan = Plan::signed_out();
    let output = plan.set_up_by("chatgpt\n1\n", |page| {
        let answer = visit(page).unwrap();
        visit(&answer.replace("state=", "error=access_denied&state=other"));
        visit(&answer);
        String::new()
    });
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn an_id_token_with_a_wrong_claim_is_refused() {
    for (claims, words) in [
        (json!({ "iss": "https://other.test" }), "comes from another server"),
        (json!({ "aud": "oaiapp_other" }), "meant for another program"),
        (json!({ "aud": 7 }), "malformed"),
        (json!({ "exp": 1000 }), "has expired"),
        (json!({ "exp": null }), "malformed"),
        (json!({ "nonce": "other" }), "answers another sign-in"),
        (json!({ "nonce": null }), "answers another sign-in"),
    ] {
        let plan = Plan::signed_out();
        plan.openai.state().claims_with = claims;
        assert_refused(&plan, words);
    }
}

#[test]
fn an_id_token_with_a_wrong_signature_is_refused() {
    let plan = Plan::signed_out();
    plan.openai.state().spoils_signature = true;
    assert_refused(&plan, "wrong signature");
}

#[test]
fn a_redirect_without_a_grant_says_why() {
    for (redirect, words) in [
        (json!({ "error": "access_denied", "code": null }), "declined"),
        (json!({ "error": "server_error", "error_description": "Out of order" }), "Out of order"),
        (json!({ "client_id": null }), "did not register"),
    ] {
        let plan = Plan::signed_out();
        plan.openai.state().redirect_with = redirect;
        assert_refused(&plan, words);
    }
}

#[test]
fn a_free_account_is_told_what_it_needs_and_is_not_registered_twice() {
    let plan = Plan::signed_out();
    plan.openai.state().failure = Some((400, "invalid_grant"));
    assert_refused(&plan, "Plus or Pro");

    plan.openai.state().failure = None;
    assert!(plan.set_up("chatgpt\nyes\n1\n").status.success());
    assert_eq!(plan.openai.state().visits[1]["client_id"], "oaiapp_1");
}

#[test]
fn consent_that_was_withheld_is_asked_for_again() {
    let plan = Plan::signed_out();
    plan.openai.state().answer_with = json!({ "scope": "openid email offline_access" });
    assert_refused(&plan, "not allowed to use your ChatGPT plan");

    plan.openai.state().answer_with = Value::Null;
    assert!(plan.set_up("chatgpt\n\n1\n").status.success());
    let visits = plan.openai.state().visits.clone();
    assert_eq!((visits[0].get("prompt"), &*visits[1]["prompt"]), (None, "consent"));
}

#[test]
fn setup_keeps_a_sign_in_that_works() {
    let plan = Plan::signed_in();
    let output = plan.world.run(&["setup"], "chatgpt\n\n2\n");
    assert!(output.status.success(), "{output:?}");
    assert!(plan.openai.state().visits.is_empty());
}

#[test]
fn another_account_gets_its_own_registration_and_ends_the_old_sign_in() {
    let plan = Plan::signed_out();
    plan.set_up("chatgpt\n1\n");
    assert!(plan.set_up("chatgpt\nno\n1\n").status.success());
    assert_eq!(plan.stored()["registration"]["client_id"], "oaiapp_2");
    assert_eq!(plan.openai.state().revoked, ["refresh-token-001"]);
}

#[test]
fn a_failed_sign_in_to_another_account_leaves_the_first_in_use() {
    let plan = Plan::signed_out();
    plan.set_up("chatgpt\n1\n");
    let before = plan.stored();
    plan.openai.state().failure = Some((400, "invalid_grant"));
    assert!(!plan.set_up("chatgpt\nno\n1\n").status.success());
    assert_eq!(plan.stored(), before);
}

#[test]
fn a_sign_in_after_a_logout_is_the_same_client_on_the_same_host() {
    let plan = Plan::signed_out();
    plan.set_up("chatgpt\n1\n");
    assert!(plan.world.run(&["setup", "--logout"], "").status.success());
    assert!(plan.set_up("chatgpt\n\n1\n").status.success());
    let visits = plan.openai.state().visits.clone();
    assert_eq!(visits[1]["client_id"], "oaiapp_1");
    assert_eq!(visits[1]["login_hint"], "user-1@example.invalid");
    assert_eq!(visits[1]["ext_agent_host_id"], visits[0]["ext_agent_host_id"]);
}

#[test]
fn an_editor_signs_in_through_the_browser() {
    let plan = Plan::signed_out().with_browser();
    let mut client = Client::spawn(plan.world.command(&["acp"]), &plan.world.project);
    let methods = &client.initialize(json!({}))["authMethods"];
    assert_eq!(methods[1]["name"], "Continue with ChatGPT");
    assert_eq!(client.open("session/new", json!({})).error().0, -32000);

    let pending = client.send("authenticate", json!({ "methodId": methods[1]["id"] }));
    visit(&visit(&plan.page_in_browser()).unwrap());
    client.finish(pending).result();
    client.new_session(json!({}));
    assert_eq!(client.prompt("Hi").text(), "Hello");
    assert_eq!(plan.world.model.last().body["model"], "gpt-6.2-sol");
}

#[test]
fn an_editor_that_signs_in_at_every_start_opens_no_browser() {
    let plan = Plan::signed_in();
    let mut client = plan.world.connect(json!({}));
    client.request("authenticate", json!({ "methodId": "chatgpt" })).result();
}

#[test]
fn an_editor_can_give_up_on_a_sign_in() {
    let plan = Plan::signed_out().with_browser();
    let mut client = plan.world.connect(json!({}));
    let pending = client.send("authenticate", json!({ "methodId": "chatgpt" }));
    plan.page_in_browser();
    client.notify("$/cancel_request", json!({ "requestId": pending.id }));
    assert_eq!(client.finish(pending).error().0, -32800);
}

#[test]
fn logout_revokes_the_tokens_and_signs_every_process_out() {
    let plan = Plan::signed_in();
    let mut other = plan.world.session();
    plan.world.connect(json!({})).request("logout", json!({})).result();
    assert_eq!(plan.openai.state().revoked, ["refresh-token-001"]);
    assert_lacks(&plan.world.stored_text(), &["token-001"]);
    assert_eq!(other.prompt("Hi").error().0, -32000);
}

#[test]
fn a_logout_that_is_not_confirmed_deletes_the_tokens_and_says_so() {
    let plan = Plan::signed_in();
    plan.openai.state().failure = Some((503, "unavailable"));
    let output = plan.world.run(&["setup", "--logout"], "");
    assert_has(utf8(&output.stderr), &["did not confirm", "ChatGPT's settings"]);
    assert_lacks(&plan.world.stored_text(), &["token-001"]);
}

#[test]
fn a_damaged_file_is_named_and_a_new_sign_in_replaces_it() {
    let plan = Plan::signed_in();
    plan.world.write(plan.file(), "{ \"version\": 1");
    let output = plan.world.run(&["run", "Hi"], "");
    assert_has(utf8(&output.stderr), &["chatgpt.json is damaged", "talaria setup"]);
    assert!(plan.set_up("chatgpt\n1\n").status.success());
}

#[test]
fn the_file_of_a_newer_release_is_left_alone() {
    let plan = Plan::signed_out();
    plan.world.write(plan.file(), "{ \"version\": 2 }");
    let output = plan.world.run(&["setup"], "chatgpt\n");
    assert_has(utf8(&output.stderr), &["update Talaria"]);
    assert_eq!(plan.stored(), json!({ "version": 2 }));
}
