//! Any model, any length of task: wire formats, finding a model, recovery and compaction.

mod caching;
mod compaction;
mod detection;
mod efforts;
mod fallback;
mod formats;
mod guided;
mod keys;
#[cfg(unix)]
mod litellm;
mod long_tasks;
#[cfg(unix)]
mod managed;
mod network;
mod ollama;
mod output_caps;
mod presets;
mod real;
mod recovery;
mod rejections;
mod sdk_types;
mod streams;
mod text_calls;
mod usage;
mod warm_up;
mod windows;

use serde_json::{Value, json};

use crate::support::*;

const FORMATS: [&str; 3] = ["chat_completions", "responses", "anthropic_messages"];
const QUICK_RETRIES: &str = "[retry]\ninitial_delay = 0";
/// A name that resolves nowhere, and is reached only through a test's own proxy.
const HOSTED_URL: &str = "http://model.test/v1";

fn each_format() -> impl Iterator<Item = World> {
    FORMATS.into_iter().map(|format| World::new().with("TALARIA_API_MODE", format))
}

/// A world whose model is not taken for a local one.
fn hosted() -> World {
    let world = World::new().with("TALARIA_BASE_URL", HOSTED_URL);
    let proxy = world.model.origin();
    world.with("HTTP_PROXY", &proxy)
}

/// The table of a provider that `server` plays.
fn provider(name: &str, server: &Model, rest: &str) -> String {
    format!("[providers.{name}]\nbase_url = '{}'\n{rest}", server.url())
}

/// A world in which the stand-in plays `preset`'s vendor, with all limits left to Talaria.
fn vendor(preset: &str, model: &str) -> World {
    let world = World::new().unconfigured();
    let table =
        provider("vendor", &world.model, &format!("preset = '{preset}'\nmodels = ['{model}']"));
    world.config(&table)
}

/// Has the model reject each request for which `objects` holds, in `words`.
fn rejecting(world: &World, words: &str, objects: impl Fn(&Request) -> bool + Send + 'static) {
    let rejection = failure(400, words);
    world
        .model
        .respond(move |request| if objects(request) { rejection.clone() } else { say("OK") });
}

/// How many requests the model gets for one prompt.
fn requests_for(world: &World, client: &mut Client, prompt: &str) -> usize {
    let before = world.model.requests().len();
    client.prompt(prompt).result();
    world.model.requests().len() - before
}

fn failure(status: u16, message: &str) -> Reply {
    Reply::error(status, json!({ "error": { "message": message } }))
}

fn page(body: Value) -> Reply {
    Reply::error(200, body)
}

fn events(events: &[Value]) -> String {
    let lines = events.iter().map(|event| format!("data: {event}\n\n"));
    lines.collect()
}

/// A chat completions stream of these deltas.
fn chat_stream(deltas: &[Value], finish: &str) -> Reply {
    let chunk = |delta| json!({ "choices": [{ "delta": delta }] });
    let mut chunks: Vec<_> = deltas.iter().map(chunk).collect();
    chunks.push(json!({ "choices": [{ "delta": {}, "finish_reason": finish }] }));
    Reply::raw(&(events(&chunks) + "data: [DONE]\n\n"))
}

fn read(path: &str) -> Reply {
    call("read_file", json!({ "path": path }))
}

/// About `bytes` bytes of text, in short lines.
fn filler(word: &str, bytes: usize) -> String {
    let line = format!("{word} and so on, and so forth, and further still\n");
    line.repeat(bytes / line.len())
}

fn is_summary(request: &Request) -> bool {
    request.system().starts_with("Summarise")
}

fn is_title(request: &Request) -> bool {
    request.system().starts_with("Write a title")
}

fn with_image(client: &mut Client, text: &str) -> Turn {
    let image = json!({ "type": "image", "mimeType": "image/png", "data": pixel_png(2, 2) });
    let prompt = json!([{ "type": "text", "text": text }, image]);
    client.ask("session/prompt", json!({ "prompt": prompt }))
}

/// The same session, in a new process.
fn restart(world: &World, client: Client) -> Client {
    let (session, mut client) = (client.quit(), world.connect(json!({})));
    client.load(&session).result();
    client
}

fn last_usage(turn: &Turn) -> &Value {
    turn.updates("usage_update").pop().expect("no usage came")
}

/// A slow server is not waited for, so on a loaded machine its answer may come after a prompt.
fn wait_for_context(client: &mut Client, words: &str) -> String {
    let mut text = String::new();
    wait_until(words, || {
        text = client.prompt("/context").text();
        text.contains(words)
    });
    text
}
