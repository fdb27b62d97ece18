//! The manual's sample `config.toml`.

use crate::support::*;

const SAMPLE: &str = include_str!("../docs/config.toml");

/// A setting has no space after its `#`, and prose has one.
fn with_every_setting_on() -> String {
    let is_setting = |rest: &&str| !rest.is_empty() && !rest.starts_with(' ');
    let lines =
        SAMPLE.lines().map(|line| line.strip_prefix('#').filter(is_setting).unwrap_or(line));
    Vec::from_iter(lines).join("\n")
}

#[test]
fn the_sample_sets_nothing_as_it_is() {
    assert!(SAMPLE.parse::<toml_edit::DocumentMut>().unwrap().is_empty());
}

#[test]
fn a_turn_runs_with_every_setting_of_the_sample_on() {
    let world = World::new()
        .without(&["TALARIA_BASE_URL", "TALARIA_MODEL", "TALARIA_CONTEXT_WINDOW"])
        .with("WORK_KEY", "work-key-12345");
    let mut settings = with_every_setting_on().replace("notify-send", "echo");
    for address in ["https://llm.example.com", "http://proxy.example.com:3128"] {
        settings = settings.replace(address, &world.model.origin());
    }
    let server = site::Site::start();
    let world = world.config(&settings.replace("https://mcp.example.com/mcp", &server.url("/mcp")));
    world.write("../home/company.pem", include_str!("fixtures/tls/ca.pem"));

    assert_has(&world.result_of(sh("git push origin")), &["git push *"]);
    let request = world.model.last();
    assert_eq!(request.body["model"], "coder");
    assert_eq!(request.headers["authorization"], "Bearer work-key-12345");
}
