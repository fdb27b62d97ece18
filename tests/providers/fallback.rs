//! The ordered chain of other models.

use super::*;

fn with_fallbacks(spare: &Model, rest: &str) -> World {
    let table = provider("spare", spare, "api_mode = 'anthropic_messages'\nmodels = ['a', 'b']");
    World::new().config(&format!(
        "fallback = ['spare:a', 'spare:b']\n{QUICK_RETRIES}\nmax_retries = 1\n{table}\n{rest}"
    ))
}

#[test]
fn the_chain_is_walked_in_order_and_the_next_turn_starts_over() {
    let spare = Model::start();
    let world = with_fallbacks(&spare, "");
    let broken = say("Half").breaking_with("");
    world.model.script([read("a.txt").thinking("Mine."), broken.clone(), broken, say("Back")]);
    spare.script([failure(401, "no"), read("b.txt"), say("Saved")]);
    let mut client = world.session();
    let text = client.prompt("One").text();

    assert_has(
        &text,
        &["discarded. Falling back to spare:a", "to spare:b after a failure of spare:a: HTTP 401"],
    );
    assert!(text.ends_with("Saved"));
    let asked: Vec<_> =
        spare.requests().iter().map(|request| request.body["model"].clone()).collect();
    assert_eq!(asked, ["a", "b", "b"]);
    assert_lacks(&spare.last().raw, &["Mine.", "Half"]);
    assert_eq!(client.prompt("Two").text(), "Back");
}

#[test]
fn when_every_model_fails_the_last_cause_is_the_error() {
    let spare = Model::start();
    let world = with_fallbacks(&spare, "");
    world.model.script([failure(402, "pay")]);
    spare.script([failure(404, "first"), failure(404, "second")]);
    assert_has(world.session().prompt("Go").error().1, &["spare:b", "second"]);
}

#[test]
fn a_smaller_fallback_gets_a_history_that_fits() {
    let spare = Model::start();
    let world = with_fallbacks(&spare, "[models.a]\ncontext_window = 8192");
    world.write("a.txt", filler("long", 45_000));
    world.model.script([read("a.txt"), failure(402, "pay")]);
    spare.respond(|request| match request.tokens() {
        8193.. => failure(400, "prompt is too long"),
        _ => say("Fits"),
    });
    let turn = world.session().prompt("Go");
    assert!(turn.text().ends_with("Fits"));
    assert_eq!(last_usage(&turn)["size"], 8192);
    assert_eq!(spare.last().tools().len(), 5);
}

#[test]
fn a_model_that_cannot_even_start_falls_back() {
    let world = World::new().unconfigured().with("TALARIA_MODEL", "missing.gguf");
    let table = provider("spare", &world.model, "models = ['a']");
    let world = world.config(&format!("fallback = ['spare:a']\n{table}"));
    world.model.script([say("Saved")]);
    assert_has(&world.session().prompt("Go").text(), &["Falling back to spare:a", "Saved"]);
}

fn with_one_fallback(spare: &Model) -> World {
    World::new().config(&format!(
        "fallback = ['spare:a']\n{QUICK_RETRIES}\n{}",
        provider("spare", spare, "")
    ))
}

#[test]
fn a_long_wait_is_skipped_when_a_fallback_is_ready() {
    let spare = Model::start();
    let world = with_one_fallback(&spare);
    world.model.script([failure(429, "later").header("retry-after", "100")]);
    spare.script([say("Saved")]);
    assert_has(&world.session().prompt("Go").text(), &["Falling back", "Saved"]);
}

#[test]
fn a_busy_model_is_waited_for_after_all_if_its_fallback_fails() {
    let spare = Model::start();
    let world = with_one_fallback(&spare);
    world.model.script(vec![failure(529, "Overloaded"); 12].into_iter().chain([say("Back")]));
    spare.script([failure(401, "no")]);
    assert!(world.session().prompt("Go").text().ends_with("Back"));
}

#[test]
fn a_refusal_is_passed_to_the_fallback_with_its_reason() {
    let spare = Model::start();
    let world = with_one_fallback(&spare);
    world.model.script([say("").finishing("content_filter")]);
    spare.script([say("Saved")]);
    assert_has(&world.session().prompt("Go").text(), &["it refused", "content_filter", "Saved"]);
}
