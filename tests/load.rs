//! Under load, memory keeps to its budgets, and a cancel stops the work. Both are read from `/proc`.
#![cfg(target_os = "linux")]

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{Client, Reply, World, assert_has, call, pixel_png, say, wait_until};

const AT_ONCE: usize = 16;

/// One reply that makes the same call many times.
fn many(tool: &str, arguments: serde_json::Value) -> Reply {
    (0..AT_ONCE).fold(say(""), |reply, _| reply.and(tool, arguments.clone()))
}

/// The mebibytes that `reply` adds to the peak, once each of its results is seen to hold `expected`.
fn growth(world: &World, reply: Reply, expected: &str) -> u64 {
    let mut client = world.session();
    let before = client.peak_mebibytes();
    world.exchange(&mut client, reply);
    let results = world.model.last().results();
    assert_eq!(results.iter().filter(|result| result.contains(expected)).count(), AT_ONCE);
    client.peak_mebibytes() - before
}

fn megabytes_of_text(count: usize) -> String {
    format!("{}\n", "x".repeat(999)).repeat(count * 1_000) + "needle\n"
}

#[test]
fn reads_of_a_large_file_share_a_budget() {
    let world = World::new();
    world.write("large.txt", megabytes_of_text(20));
    let grown = growth(&world, many("read_file", json!({ "path": "large.txt" })), "Continue with");
    assert!(grown < 120, "{grown} MiB");
}

#[test]
fn searches_of_a_large_file_share_a_budget() {
    let world = World::new();
    world.write("large.txt", megabytes_of_text(20));
    let grown = growth(&world, many("search_files", json!({ "pattern": "needle" })), "20001");
    assert!(grown < 120, "{grown} MiB");
}

#[test]
fn images_are_unpacked_within_a_budget() {
    let world = World::new();
    // It is cut short near its end, so that the test pays for unpacking it and not for scaling it.
    let mut picture = BASE64_STANDARD.decode(pixel_png(5_000, 5_000)).unwrap();
    picture.truncate(picture.len() - 100);
    world.write("large.png", picture);
    let grown = growth(&world, many("read_file", json!({ "path": "large.png" })), "be decoded");
    assert!(grown < 150, "{grown} MiB");
}

fn has_open(client: &Client, name: &str) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", client.child.id())).unwrap().flatten();
    descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()).any(|to| to.ends_with(name))
}

#[test]
fn a_cancel_stops_a_search_in_the_middle_of_a_file() {
    let world = World::new();
    let mut noise = vec![0; 1 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    let letter = |(at, byte): (usize, &u8)| if at % 4096 == 0 { b'\n' } else { b'a' + byte % 2 };
    world.write("slow.txt", Vec::from_iter(noise.iter().enumerate().map(letter)).repeat(40));
    // No automaton can hold this pattern, so the whole search would outlast the test's patience.
    let search = json!({ "pattern": r"[ab]*a[ab]{1000}\p{Greek}", "path": "slow.txt" });
    world.model.script([call("search_files", search)]);
    let mut client = world.session();
    let pending = client.start("Go");
    wait_until("the search to begin", || has_open(&client, "slow.txt"));
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    wait_until("the search to stop", || !has_open(&client, "slow.txt"));
}

#[test]
fn a_long_here_document_is_judged_by_deny_rules_and_runs() {
    let world = World::new().mode("full_access").config("permissions.deny = ['write(locked/**)']");
    let body: String = (0..30_000).map(|line| format!("row {line}\n")).collect();
    let command = |file| crate::support::sh(&format!("cat > {file} <<'EOF'\n{body}EOF"));
    assert_has(&world.result_of(command("locked/rows")), &["forbid"]);
    world.result_of(command("rows"));
    assert_eq!(world.read("rows"), body);
}

#[test]
fn a_large_prompt_is_not_overtaken_while_it_is_parsed() {
    let world = World::new();
    world.model.respond(|_| say("OK"));
    let mut client = world.session();
    let log = json!({ "uri": "untitled:log", "text": "A line of the log.\n".repeat(200_000) });
    let prompt =
        json!([{ "type": "text", "text": "First" }, { "type": "resource", "resource": log }]);
    client.send("session/prompt", json!({ "sessionId": client.session, "prompt": prompt }));
    client.prompt("Second").result();
    let said = world.model.last().user_messages();
    assert!(said[0].starts_with("First") && said[1] == "Second");
}
