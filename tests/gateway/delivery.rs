//! The results of scheduled jobs, on their way to Telegram.

use std::process::Output;

use serde_json::json;

use super::{Gateway, with_telegram};
use crate::support::telegram::ANN;
use crate::support::{World, assert_has, assert_lacks, say, wait_until};

fn cron(world: &World, args: &[&str]) -> String {
    let Output { stdout, stderr, .. } = world.run(&[&["cron"], args].concat(), "");
    String::from_utf8([stdout, stderr].concat()).unwrap()
}

fn add_job(world: &World, schedule: &str) {
    let to = format!("telegram:{ANN}");
    cron(world, &["add", schedule, "report", "--name", "news", "--deliver", &to]);
    world.model.respond(|_| say("All **well** <here>."));
}

#[cfg(unix)]
#[test]
fn a_running_gateway_runs_a_due_job_and_delivers_its_result() {
    let (world, telegram) = with_telegram();
    let gateway = Gateway::start(&world);
    add_job(&world, "1s");
    telegram.wait_for(ANN, "All well <here>.");
    assert!(gateway.stop().success());
}

#[test]
fn a_tick_delivers_with_no_gateway_running() {
    let (world, telegram) = with_telegram();
    let flood = json!({ "error_code": 429, "parameters": { "retry_after": 1 } });
    telegram.fail_once("sendMessage", flood);
    add_job(&world, "1s");
    wait_until("the job to fall due", || {
        cron(&world, &["tick"]);
        !world.model.requests().is_empty()
    });
    assert_has(&telegram.texts(ANN).concat(), &["All well <here>."]);
    assert!(telegram.calls("getUpdates").is_empty());
}

#[test]
fn a_failed_delivery_names_its_cause_and_not_the_token() {
    let (world, _telegram) = with_telegram();
    let refused = world.with("TELEGRAM_BOT_TOKEN", "1:a-wrong-secret");
    for (world, cause) in [(refused, "Unauthorized"), (World::new(), "[gateway.telegram]")] {
        add_job(&world, "1h");
        let said = cron(&world, &["run", "news"]) + &cron(&world, &["log", "--json"]);
        assert_has(&said, &[cause]);
        assert_lacks(&(said + &world.stored_text()), &["a-wrong-secret"]);
    }
}
