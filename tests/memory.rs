//! Memory: its format, its bounds, and what a session sees of it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

const MEMORY: &str = include_str!("fixtures/formats/memory/MEMORY.md");
const USER: &str = include_str!("fixtures/formats/memory/USER.md");

fn file(world: &World, name: &str) -> PathBuf {
    world.home.join("memories").join(name)
}

fn add(content: &str) -> Value {
    json!({ "action": "add", "target": "memory", "content": content })
}

fn replace(old_text: &str, content: &str) -> Value {
    json!({ "action": "replace", "target": "memory", "old_text": old_text, "content": content })
}

fn remove(old_text: &str) -> Value {
    json!({ "action": "remove", "target": "memory", "old_text": old_text })
}

#[test]
fn a_write_is_shown_and_reaches_only_later_sessions() {
    let world = World::new();
    world.write(file(&world, "MEMORY.md"), MEMORY);
    world.write(file(&world, "USER.md"), USER);
    let change = json!({ "action": "replace", "target": "user", "old_text": "fish", "content": "Uses zsh." });
    world.model.script([
        call("memory", change).and("memory", add("Deploys are on Mondays.")),
        say("Noted"),
        say("Same session"),
        say("New session"),
    ]);
    let mut client = world.session();
    let turn = client.prompt("I changed shells");

    assert!(turn.approvals().is_empty());
    let cards = turn.cards();
    assert_eq!(cards[1]["title"], "Remember: Deploys are on Mondays.");
    assert_has(
        &cards[0]["content"].to_string(),
        &["Old: `Uses fish as a shell.`", "New: `Uses zsh.`", "34 of 1375"],
    );
    assert_eq!(world.read(file(&world, "USER.md")), "Prefers short answers.\n§\nUses zsh.");
    assert_has(&client.prompt("/memory").text(), &["Uses zsh.", "Mondays", "port 5433"]);

    let session = client.quit();
    let mut client = world.connect(json!({}));
    client.load(&session);
    client.prompt("Again");
    assert_has(&world.model.last().system(), &[MEMORY, USER]);
    assert_eq!(world.model.last().last_user(), "Again");

    world.session().prompt("Hello");
    assert_has(&world.model.last().system(), &["Uses zsh.", "Mondays"]);
}

#[test]
fn changes_keep_the_format_and_the_bound() {
    let world = World::new().with("TALARIA_API_KEY", "sk-0123456789abcdef");
    let (path, mut client) = (file(&world, "MEMORY.md"), world.session());
    let mut check = |before: &str, arguments: Value, result: &str, after: &str| {
        world.write(&path, before);
        world.model.script([call("memory", arguments), say("Done")]);
        let turn = client.prompt("Go");
        assert_has(&world.model.last().last_result(), &[result]);
        assert_eq!(world.read(&path), after);
        assert_lacks(&turn.cards()[0]["title"].to_string(), &["sk-0123"]);
    };
    let two = "tabs\n§\ntabs in Go";
    check("", add(" a\r\nb "), "Saved", "a\nb");
    check(two, add("tabs"), "Already saved", two);
    check(two, add("a\n§\nb"), "one at a time", two);
    check(two, add(" "), "content is needed", two);
    check(two, add("The key is sk-0123456789abcdef"), "holds a secret", two);
    check(two, add("a\u{e0041}"), "U+E0041", two);
    check(two, add("a\u{1b}[8m"), "U+001B", two);
    check("", add("می\u{200c}رود"), "Saved", "می\u{200c}رود");
    check(two, remove("tab"), "2 entries contain", two);
    check(two, remove("spaces"), two, two);
    check(two, remove(""), "old_text is needed", two);
    check(two, remove("tabs"), "Removed", "tabs in Go");
    check(two, replace("Go", "tabs"), "Replaced", "tabs");
    check("\u{feff}a\r\n § \r\n\r\nb\r\n§\r\n", add("c"), "Saved", "a\n§\nb\n§\nc");

    let nearly_full = "é".repeat(2_196);
    check(&nearly_full, add("x"), "2200 of 2200", &format!("{nearly_full}\n§\nx"));
    check(&nearly_full, add("xy"), "would hold 2201", &nearly_full);
    let long = "x".repeat(3_000);
    let overfull = format!("{long}\n§\nshort");
    check(&overfull, add("more"), "make room", &overfull);
    check(&overfull, remove("short"), "Removed", &long);
}

#[test]
fn a_file_that_was_overfilled_by_hand_is_reported_and_bounded_in_the_prompt() {
    let world = World::new();
    world.write(file(&world, "USER.md"), format!("First{}Last", " word".repeat(20_000)));
    world.model.script([say("Hi")]);
    assert_has(&world.session().prompt("Hi").text(), &["100009 of 1375"]);
    let system = world.model.last().system();
    assert_has(&system, &["First", "Last"]);
    assert!(system.len() < 8_000);
}

#[test]
fn plan_mode_changes_nothing() {
    let world = World::new().mode("plan");
    world.model.script([call("memory", add("A fact")), say("Done")]);
    assert_eq!(world.session().prompt("Go").statuses(), ["failed"]);
    assert_has(&world.model.last().last_result(), &["plan mode"]);
    assert!(!world.home.join("memories").exists());
}

#[test]
fn the_prompt_has_no_memory_when_it_is_empty_or_switched_off() {
    let check = |world: World, memory: &str| {
        world.write(file(&world, "MEMORY.md"), memory);
        world.model.script([say("Hi")]);
        world.session().prompt("Hi");
        assert_lacks(&world.model.last().system(), &["memory", "5433", "Skills"]);
    };
    check(World::new(), "\n§\n");
    check(World::new().config("toolsets.memory = false"), MEMORY);
}

#[test]
fn processes_that_write_at_once_lose_nothing() {
    let world = World::new();
    let fact = |writer: &str, number| format!("{writer} {number}");
    world.model.respond(move |request| match request.results_this_turn() {
        0 => (0..15).fold(say(""), |reply, number| {
            reply.and("memory", add(&fact(&request.last_user(), number)))
        }),
        _ => say("Done"),
    });
    let writers = ["a", "b", "c", "d"];
    let clients = writers.map(|writer| (writer, world.session()));
    std::thread::scope(|scope| {
        for (writer, mut client) in clients {
            scope.spawn(move || assert_eq!(client.prompt(writer).statuses(), ["completed"; 15]));
        }
    });
    let stored = world.read(file(&world, "MEMORY.md"));
    let mut entries: Vec<_> = stored.split("\n§\n").collect();
    let mut expected =
        writers.map(|writer| Vec::from_iter((0..15).map(|n| fact(writer, n)))).concat();
    entries.sort();
    expected.sort();
    assert_eq!(entries, expected);
}
