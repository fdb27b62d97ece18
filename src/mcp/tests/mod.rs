mod content;
mod everything;
mod http;
mod line;
mod names;
mod oauth;
mod stand_in;
mod stdio;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::*;
use crate::message::{Part, text_of};

const SECRET: &str = "s3cret-value";

fn context(folder: &TempDir) -> Context {
    // Another test may have been first.
    #[allow(deprecated, reason = "ring is the provider that the binary ships")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let path = std::env::var_os("PATH").map(|path| ("PATH".into(), path));
    let client = || {
        let client = reqwest::Client::builder().no_proxy().user_agent("ours").tls_certs_only([]);
        Ok(client.redirect(reqwest::redirect::Policy::none()).build().unwrap())
    };
    Context {
        processes: Processes::default(),
        cwd: folder.path().canonicalize().unwrap(),
        roots: Vec::new(),
        env: Arc::new(path.into_iter().collect()),
        http: Arc::new(client),
        credentials: folder.path().join("tokens"),
    }
}

fn spec(name: &str, transport: Transport) -> ServerSpec {
    let call_timeout = Some(Duration::from_secs(30));
    ServerSpec { call_timeout, ..ServerSpec::new(name.into(), transport) }
}

fn remote(url: &str, headers: &[(&str, &str)]) -> ServerSpec {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    spec("web", Transport::Http { url: url.into(), headers })
}

async fn start(specs: Vec<ServerSpec>, folder: &TempDir) -> Servers {
    let servers = Servers::start(specs, context(folder));
    servers.settle().await;
    servers
}

fn states(servers: &Servers) -> Vec<State> {
    servers.status().into_iter().map(|status| status.state).collect()
}

fn names(servers: &Servers) -> Vec<String> {
    servers.tools().iter().map(|tool| tool.spec().name.clone()).collect()
}

fn tool(servers: &Servers, name: &str) -> Arc<dyn host::Tool> {
    let found = servers.tools().into_iter().find(|tool| tool.spec().name.ends_with(name));
    found.unwrap_or_else(|| panic!("no {name}: {:?}", servers.status()))
}

async fn call(servers: &Servers, name: &str, arguments: Value) -> Result<String, String> {
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    Ok(text_of(&run(&*tool(servers, name), arguments).await?))
}

/// Calls `tool` for a host that cannot be asked anything.
async fn run(tool: &dyn host::Tool, arguments: Map<String, Value>) -> Result<Vec<Part>, String> {
    struct Nobody;
    #[async_trait]
    impl host::EventSink for Nobody {
        async fn emit(&self, _: host::Event) {}
    }
    #[async_trait]
    impl host::Host for Nobody {
        async fn approve(&self, _: &host::Approval<'_>) -> host::Decision {
            host::Decision::Unanswered
        }
    }
    let undo_pause = &host::UndoPause::default();
    tool.call(arguments, host::Caller { call_id: "call", host: &Nobody, undo_pause }).await
}

async fn until(condition: impl Fn() -> bool) {
    let met = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), met).await.unwrap();
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
    assert!(!text.contains(SECRET), "the secret is in {text:?}");
}
