//! The protocol's own server SDK and conformance suite.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const EXTERNAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/external");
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
    (
        "auth/2025-03-26-oauth-metadata-backcompat",
        "Its metadata names another issuer than the one asked, which RFC 8414 says to refuse.",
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

/// Runs part of the suite, and returns each scenario's checks that failed or warned.
fn run_scenarios(selection: [&str; 2]) -> BTreeMap<String, Vec<Value>> {
    let results = tempfile::tempdir().unwrap();
    let node = std::env::var("NODE_22").unwrap_or_else(|_| "node".into());
    let output = Command::new(node)
        .args(["node_modules/@modelcontextprotocol/conformance/dist/index.js", "client"])
        .args(["--command", "node conformance_client.mjs", "--timeout", "120000"])
        .args(selection)
        .arg("--output-dir")
        .arg(results.path())
        .env("TALARIA", env!("CARGO_BIN_EXE_talaria"))
        .current_dir(EXTERNAL)
        .output()
        .unwrap();
    let files = ignore::WalkBuilder::new(results.path()).standard_filters(false).build().flatten();
    let reports = files.filter(|file| file.file_name() == "checks.json");
    let scenarios =
        BTreeMap::from_iter(reports.map(|file| read_report(file.path(), results.path())));
    assert!(!scenarios.is_empty(), "no scenario ran; NODE_22 can name Node.js 22: {output:?}");
    scenarios
}

fn read_report(file: &Path, results: &Path) -> (String, Vec<Value>) {
    let folder = file.parent().unwrap().strip_prefix(results).unwrap().to_str().unwrap();
    let name = &folder[..folder.len() - "-2026-07-28T00-00-00-000Z".len()];
    let mut checks: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    checks.retain(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
    (name.to_owned(), checks)
}

#[test]
#[ignore = "needs Node.js 22 and the npm packages in tests/external"]
fn external_the_conformance_suite_passes_but_for_the_listed_scenarios() {
    let mut surprises = Vec::new();
    for (selection, count) in [
        (["--requirements", "2025-11-25"], 25),
        (["--requirements", "2026-07-28"], 39),
        (["--suite", "backcompat"], 2),
    ] {
        let scenarios = run_scenarios(selection);
        assert_eq!(scenarios.len(), count, "{selection:?}: {:?}", scenarios.keys());
        for (name, faults) in scenarios {
            match (EXCEPTIONS.iter().find(|(excepted, _)| *excepted == name), &faults[..]) {
                (Some((_, why)), []) => surprises.push(format!("{name} passes, despite: {why}")),
                (None, [_, ..]) => surprises.push(format!("{name} {selection:?}: {faults:?}")),
                _ => {}
            }
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n\n"));
}
