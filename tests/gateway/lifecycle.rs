//! Starting, stopping, and the files that the gateway keeps in between.

use serde_json::json;

use super::{Gateway, Response, user, with_http, with_telegram};
#[cfg(unix)]
use crate::support::is_running;
use crate::support::telegram::{ANN, Telegram};
use crate::support::{Gate, World, assert_has, assert_lacks, call, say};

const TELEGRAM_V1: &str = include_str!("../fixtures/formats/gateway-telegram-v1.json");
const HTTP_V1: &str = include_str!("../fixtures/formats/gateway-http-v1.json");

#[track_caller]
fn refusal(world: &World) -> String {
    let output = world.run(&["gateway"], "");
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_bad_setting_stops_the_start_and_names_the_way_out() {
    let telegram = Telegram::start();
    let bot = || telegram.configure(World::new());
    let http = || with_http(World::new(), "");
    let taken = telegram.url.replace("http://", "");
    let clash = World::new().with("TALARIA_GATEWAY_TOKEN", super::HTTP_TOKEN);
    let cases = [
        (http().without(&["TALARIA_GATEWAY_TOKEN"]), "set TALARIA_GATEWAY_TOKEN"),
        (http().with("TALARIA_GATEWAY_TOKEN", "short"), "at least 16"),
        (clash.config(&format!("gateway.http.listen = '{taken}'")), "change `listen`"),
        (http().config("gateway.folder = 'nowhere'"), "set `folder`"),
        (bot().without(&["TELEGRAM_BOT_TOKEN"]), "@BotFather"),
        (
            with_http(bot(), "").with("TELEGRAM_BOT_TOKEN", "1:a-wrong-secret"),
            "check the bot token",
        ),
    ];
    for (world, advice) in cases {
        let said = refusal(&world);
        assert_has(&said, &[advice]);
        assert_lacks(&said, &["a-wrong-secret"]);
    }
}

#[cfg(unix)]
#[test]
fn one_gateway_runs_in_a_home_even_with_no_platform() {
    let world = World::new();
    let gateway = Gateway::start(&world);
    gateway.wait_for("only scheduled jobs run");
    assert_has(&refusal(&world), &["already running"]);
    assert!(gateway.stop().success());
}

#[cfg(unix)]
#[test]
fn a_signal_ends_every_turn_tells_its_user_and_keeps_what_waits() {
    let (world, telegram) = with_telegram();
    let world = with_http(world.mode("full_access"), "");
    let (gateway, gate) = (Gateway::start(&world), Gate::default());
    let sleep = call("terminal", json!({ "command": "echo $$ > pid; exec sleep 600" }));
    world.model.script([sleep, say("slow").waiting_at(&gate), say("Later.")]);
    telegram.say(ANN, "sleep");
    let pid = world.pid_in("pid");
    telegram.say(ANN, "waiting");
    telegram.wait_until_confirmed();
    let connection = gateway.begin(json!({ "messages": [user("a")] }));
    gate.wait_until_reached();

    assert!(gateway.stop().success());
    assert!(!is_running(pid));
    assert_eq!(Response::read(connection).json()["error"]["code"], "shutting_down");
    assert_has(&telegram.texts(ANN).pop().unwrap(), &["shutting down"]);

    let _gateway = Gateway::start(&world);
    telegram.wait_for(ANN, "Later.");
    assert_eq!(world.model.last().user_messages(), ["sleep", "waiting"]);
    assert_lacks(&telegram.texts(ANN).concat(), &["has not run it again"]);
}

#[test]
fn files_of_the_first_format_are_read() {
    let (world, telegram) = with_telegram();
    let world = with_http(world, "");
    world.write(world.home.join("gateway/telegram-4242.json"), TELEGRAM_V1);
    world.write(world.home.join("gateway/http.json"), HTTP_V1);
    world.model.respond(|_| say("Read."));
    let gateway = Gateway::start(&world);
    telegram.wait_for(ANN, "Read.");
    assert_eq!(world.model.last().user_messages(), ["still waiting"]);
    let messages = [user("hi"), json!({ "role": "assistant", "content": "Hello." }), user("go")];
    gateway.complete(json!({ "messages": messages }));
    assert_has(&world.model.last().last_user(), &["The mode is now plan"]);
}

#[test]
fn a_newer_or_damaged_file_is_left_untouched() {
    for name in ["telegram-4242.json", "http.json"] {
        for (content, cause) in [(r#"{"version":2}"#, "update Talaria"), ("{", "damaged")] {
            let (world, _telegram) = with_telegram();
            let world = with_http(world, "");
            let path = world.write(world.home.join("gateway").join(name), content);
            assert_has(&refusal(&world), &[name, cause]);
            assert_eq!(world.read(path), content);
        }
    }
}
