//! The protocol's own server SDK and conformance suite.

use std::io::{BufRead, BufReader};

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const EXTERNAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/external");
const SUITE: &str = "node_modules/@modelcontextprotocol/conformance";
const NO_USER: &str = "An optional extension, for programs that sign in without a user.";
const NO_DPOP: &str = "An optional extension: tokens that are bound to a key.";

/// The scenarios that do not pass, and why.
const EXCEPTIONS: &[(&str, &str)] = &[
    ("auth/client-credentials-basic", NO_USER),
    ("auth/client-credentials-jwt", NO_USER),
    ("auth/wif-jwt-bearer", NO_USER),
    ("auth/dpop", NO_DPOP),
    ("auth/dpop-nonce", NO_DPOP),
    ("auth/enterprise-managed-authorization", "An optional extension, for a company's own login."),
    (
        "json-schema-2020-12-preservation",
        "Schemas are simplified on purpose, since providers refuse those keywords.",
    ),
];

/// Uses everything that `sdk_server.mjs` has.
fn use_sdk_server(server: Value) {
    let world = World::new();
    let mut client = world.connect(json!({ "elicitation": { "form": {} } }));
    client.new_session(json!({ "mcpServers": [server] }));
    wait_until("the server", || !client.prompt("/mcp").text().contains("connecting"));

    let (turn, result) = world.exchange(&mut client, call("mcp__sdk__count", json!({ "to": 2 })));
    assert_eq!(result, "Counted to 2");
    assert_has(&json!(turn.frames).to_string(), &["[1 of 2] Counting"]);
    assert_has(&world.model.last().system(), &["Count before you greet."]);

    world.model.script([call("mcp__sdk__greet", json!({})), say("Done")]);
    let pending = client.start("Go");
    let form = client.wait_for_request("elicitation/create");
    client.answer(&form, json!({ "action": "accept", "content": { "name": "wörld" } }));
    client.finish(pending);
    assert_eq!(world.model.last().last_result(), "Hello, wörld");

    world.exchange(&mut client, call("mcp__sdk__grow", json!({})));
    wait_until("the new tool", || client.prompt("/mcp").text().contains("4 tools"));
}

#[test]
#[ignore = "needs the npm packages in tests/external"]
fn external_the_server_sdk_works_on_stdio_with_and_without_the_older_revisions() {
    for older in ["serve", "reject"] {
        let args = json!([format!("{EXTERNAL}/sdk_server.mjs"), "stdio", older]);
        use_sdk_server(json!({ "name": "sdk", "command": "node", "args": args, "env": [] }));
    }
}

#[test]
#[ignore = "needs the npm packages in tests/external"]
fn external_the_server_sdk_works_on_http_with_and_without_the_older_revisions() {
    for older in ["stateless", "reject"] {
        let mut node = Command::new("node");
        node.args(["sdk_server.mjs", "http", older]).current_dir(EXTERNAL);
        let mut server = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        use_sdk_server(json!({ "type": "http", "name": "sdk", "url": url, "headers": [] }));
        // It ends when its stdin closes, which waiting does.
        server.wait().unwrap();
    }
}

/// The client scenarios of a revision: those that it requires, and those that it only reports.
fn scenarios_of(revision: &str) -> Vec<String> {
    let file = format!("{EXTERNAL}/{SUITE}/requirements/{revision}.yaml");
    let lists: Value = serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    let others = lists["not_scored"].as_array().unwrap().iter();
    let others = others.filter(|entry| entry["leg"] == "client").map(|entry| &entry["scenario"]);
    let all = lists["client"].as_array().unwrap().iter().chain(others);
    all.map(|name| name.as_str().unwrap().to_owned()).collect()
}

/// The scenario's checks that failed or warned.
fn faults_in(scenario: &str, revision: &str) -> Vec<Value> {
    let results = tempfile::tempdir().unwrap();
    let node = std::env::var("NODE_22").unwrap_or_else(|_| "node".into());
    let output = Command::new(node)
        .args([&format!("{SUITE}/dist/index.js"), "client"])
        .args(["--command", "node conformance_client.mjs"])
        .args(["--scenario", scenario, "--spec-version", revision, "--force"])
        .arg("--output-dir")
        .arg(results.path())
        .env("TALARIA", env!("CARGO_BIN_EXE_talaria"))
        .current_dir(EXTERNAL)
        .output()
        .unwrap();
    let mut files =
        ignore::WalkBuilder::new(results.path()).standard_filters(false).build().flatten();
    let report = files.find(|file| file.file_name() == "checks.json");
    let report =
        report.unwrap_or_else(|| panic!("it did not run; NODE_22 can name Node.js 22: {output:?}"));
    let mut checks: Vec<Value> =
        serde_json::from_slice(&std::fs::read(report.path()).unwrap()).unwrap();
    assert!(!checks.is_empty(), "{scenario} checked nothing: {output:?}");
    checks.retain(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
    checks
}

/// The suite would start all at once, which on a small machine makes connections time out.
fn check_one_by_one(scenarios: &[impl AsRef<str>], revision: &str) {
    let mut surprises = Vec::new();
    for name in scenarios.iter().map(AsRef::as_ref) {
        let exception = EXCEPTIONS.iter().find(|(excepted, _)| *excepted == name);
        match (exception, &faults_in(name, revision)[..]) {
            (Some((_, why)), []) => surprises.push(format!("{name} passes, despite: {why}")),
            (None, faults @ [_, ..]) => surprises.push(format!("{name}: {}", json!(faults))),
            _ => {}
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n\n"));
}

#[test]
#[ignore = "needs Node.js 22 and the npm packages in tests/external"]
fn external_the_conformance_suite_passes_for_2026_07_28() {
    let scenarios = scenarios_of("2026-07-28");
    assert_eq!(scenarios.len(), 39);
    check_one_by_one(&scenarios, "2026-07-28");
}

#[test]
#[ignore = "needs Node.js 22 and the npm packages in tests/external"]
fn external_the_conformance_suite_passes_for_the_older_revisions() {
    let scenarios = scenarios_of("2025-11-25");
    assert_eq!(scenarios.len(), 25);
    check_one_by_one(&scenarios, "2025-11-25");
    let oldest =
        ["auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"];
    check_one_by_one(&oldest, "2025-03-26");
}
