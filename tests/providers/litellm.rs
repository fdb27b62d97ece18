//! A real LiteLLM proxy between Talaria and the scripted model: each of our formats, to each vendor.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use super::*;

const CLAUDE: &str = "claude-sonnet-5-5";
const GPT: &str = "gpt-6.1-sol";
/// The proxy's own name for Claude, from which Talaria cannot tell what is behind it.
const RENAMED_CLAUDE: &str = "coder";
const KEY: &str = "sk-proxy-0123456789";
/// The shell ends the proxy when its input closes, which is when the tests end, however they do.
const RUN_UNTIL_INPUT_ENDS: &str = r#"cd "$HOME"; exec 3<&0
    litellm --config config.json --host 127.0.0.1 --port "$0"  & proxy=$!
    { read -r _ <&3; kill $proxy; } &
    wait $proxy; cd /; rm -r "$HOME""#;

/// It takes long to start, so all the tests share one.
static PROXY: LazyLock<Proxy> = LazyLock::new(Proxy::start);

struct Proxy {
    port: u16,
    /// The server behind each of its models, until a test takes it.
    upstreams: Mutex<HashMap<String, Model>>,
    _shell: Child,
}

impl Proxy {
    fn start() -> Self {
        let mut upstreams = HashMap::new();
        let mut models = Vec::new();
        for format in FORMATS {
            for model in [CLAUDE, GPT, RENAMED_CLAUDE] {
                let upstream = Model::start();
                let route = route(model, &upstream);
                models.push(json!({ "model_name": alias(format, model), "litellm_params": route }));
                upstreams.insert(alias(format, model), upstream);
            }
        }
        let home = tempfile::tempdir().unwrap().keep();
        let config = json!({ "model_list": models, "general_settings": { "master_key": KEY } });
        std::fs::write(home.join("config.json"), config.to_string()).unwrap();

        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut log = tempfile::tempfile().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", RUN_UNTIL_INPUT_ENDS, &port.to_string()]).env_clear();
        command.env("PATH", std::env::var("PATH").unwrap()).env("HOME", home);
        // It would otherwise fetch these from the internet.
        for table in ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS"] {
            command.env(format!("LITELLM_LOCAL_{table}"), "True");
        }
        command.stdin(Stdio::piped());
        command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
        let mut shell = command.spawn().unwrap();
        wait_until("LiteLLM to listen", || {
            assert!(shell.try_wait().unwrap().is_none(), "LiteLLM ended: {}", text_of(&mut log));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { port, upstreams: Mutex::new(upstreams), _shell: shell }
    }
}

fn text_of(log: &mut File) -> String {
    let mut text = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
    text
}

fn route(model: &str, upstream: &Model) -> Value {
    if model == GPT {
        // The scripted model takes only stateless requests, and Messages has no way to ask for one.
        return json!({ "model": format!("openai/{GPT}"), "api_base": upstream.url(), "api_key": "upstream", "store": false });
    }
    json!({ "model": format!("anthropic/{CLAUDE}"), "api_base": upstream.origin(), "api_key": "upstream" })
}

fn alias(format: &str, model: &str) -> String {
    format!("{format}/{model}")
}

/// A tool loop and then a turn with an image. Returns what reached the vendor, and the user.
fn two_turns(format: &str, model: &str) -> (Vec<Request>, String) {
    let mut world = World::new()
        .with("TALARIA_BASE_URL", &format!("http://127.0.0.1:{}", PROXY.port))
        .with("TALARIA_MODEL", &alias(format, model))
        .with("TALARIA_API_MODE", format)
        .with("TALARIA_API_KEY", KEY);
    world.model = PROXY.upstreams.lock().unwrap().remove(&alias(format, model)).unwrap();
    world.write("a.txt", "alpha\n");
    world.write("b.txt", "beta\n");
    let calls = read("a.txt").and("read_file", json!({ "path": "b.txt" }));
    world.model.script([calls.thinking("Hm."), say("Both are read"), say("It is black")]);

    let mut client = world.session();
    let first = client.prompt("Read both");
    assert!(
        first.text().ends_with("Both are read"),
        "{}\n{}",
        first.response,
        world.model.last().raw
    );
    assert_eq!(first.statuses(), ["completed", "completed"]);
    let second = with_image(&mut client, "And this?");
    assert_eq!(second.text(), "It is black", "{}", second.response);

    let last = world.model.last();
    assert_has(&last.results().concat(), &["alpha", "beta"]);
    assert_has(&last.raw, &[&pixel_png(2, 2)]);
    (world.model.requests(), first.text())
}

#[track_caller]
fn assert_cached_and_signed(requests: &[Request]) {
    assert_eq!(requests.len(), 3);
    for request in requests {
        assert_has(&request.raw, &["cache_control"]);
    }
    for request in &requests[1..] {
        let thought = &request.body["messages"][1]["content"][0];
        assert_eq!(
            (&thought["thinking"], &thought["signature"]),
            (&json!("Hm."), &json!("opaque-seal"))
        );
    }
}

#[test]
#[ignore = "needs litellm"]
fn external_claude_is_cached_and_keeps_its_thinking_behind_chat_completions() {
    assert_cached_and_signed(&two_turns("chat_completions", CLAUDE).0);
}

#[test]
#[ignore = "needs litellm"]
fn external_claude_is_cached_and_keeps_its_thinking_behind_messages() {
    assert_cached_and_signed(&two_turns("anthropic_messages", CLAUDE).0);
}

#[test]
#[ignore = "needs litellm"]
fn external_claude_is_cached_and_keeps_its_thinking_behind_responses() {
    assert_cached_and_signed(&two_turns("responses", CLAUDE).0);
}

#[test]
#[ignore = "needs litellm"]
fn external_claude_under_another_name_outlasts_the_refusal_of_the_cache_key() {
    assert_has(&two_turns("responses", RENAMED_CLAUDE).1, &["leaving out the cache key"]);
}

#[test]
#[ignore = "needs litellm"]
fn external_gpt_answers_behind_chat_completions() {
    assert_eq!(two_turns("chat_completions", GPT).1, "Both are read");
}

#[test]
#[ignore = "needs litellm"]
fn external_gpt_answers_behind_messages() {
    assert_eq!(two_turns("anthropic_messages", GPT).1, "Both are read");
}

#[test]
#[ignore = "needs litellm"]
fn external_gpt_keeps_its_reasoning_behind_responses() {
    let (requests, _) = two_turns("responses", GPT);
    assert_has(&requests[2].raw, &["opaque-seal"]);
}
