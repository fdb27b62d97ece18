//! A `llama-server` that Talaria starts for a `.gguf` file or an `hf:` model, and stops on exit.

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::base::text;
use crate::config::{Config, MANAGED, ModelId, Provider};
use crate::host::{Event, EventSink};
use crate::workspace::os;
use crate::workspace::process::{Group, Processes};

const POLL: Duration = Duration::from_millis(100);
const FIRST_REPORT: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LOG_BYTES: usize = 4096;

pub struct LlamaServer {
    pub model: String,
    pub provider: Arc<Provider>,
    is_loaded: AtomicBool,
    /// The end of what it has printed.
    log: Arc<Mutex<String>>,
    exited: CancellationToken,
    _group: Group,
}

pub fn start(config: &Config, id: &ModelId, processes: &Processes) -> Result<LlamaServer, String> {
    let program = config.env.which("llama-server").ok_or_else(|| {
        format!("{} needs llama-server, which is not on PATH; install llama.cpp", id.name)
    })?;
    let mut command = Command::new(program);
    match id.name.strip_prefix("hf:") {
        Some(repository) => command.args(["-hf", repository]),
        None => {
            let file = config.env.cwd.join(config.env.expand(Path::new(&id.name)));
            if !file.is_file() {
                return Err(format!("the model file {} does not exist", file.display()));
            }
            command.arg("-m").arg(file)
        }
    };
    let cannot_start = |error: std::io::Error| format!("llama-server cannot start: {error}");
    let port = TcpListener::bind("127.0.0.1:0")
        .and_then(|free| free.local_addr())
        .map_err(cannot_start)?
        .port();
    command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--jinja"]);
    let table = config.model_table(id).cloned().unwrap_or_default();
    if let Some(window) = config.window_setting(id) {
        command.args(["-c", &window.to_string()]);
    }
    // Without a key, any user or web page on this machine could use the port.
    let key = uuid::Uuid::new_v4().simple().to_string();
    command
        .args(table.server_args)
        .env_clear()
        .envs(config.child_env.iter())
        .env("LLAMA_API_KEY", &key);
    let mut output = os::capture_output(command.stdin(Stdio::null())).map_err(cannot_start)?;
    let (mut child, group) = processes.spawn(command).map_err(cannot_start)?;

    let log = Arc::<Mutex<String>>::default();
    let exited = CancellationToken::new();
    let kept = Arc::clone(&log);
    let on_exit = exited.clone().drop_guard();
    tokio::spawn(async move {
        let mut buffer = [0; LOG_BYTES];
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            let mut log = kept.lock();
            log.push_str(&String::from_utf8_lossy(&buffer[..length]));
            *log = text::tail(&log, LOG_BYTES).to_owned();
        }
        let _ = child.wait().await;
        drop(on_exit);
    });
    let mut provider =
        Provider::clone(config.provider(MANAGED).ok_or("the gguf provider is missing")?);
    provider.base_url = format!("http://127.0.0.1:{port}/v1");
    provider.key = Some(key);
    Ok(LlamaServer {
        model: id.name.clone(),
        provider: Arc::new(provider),
        is_loaded: AtomicBool::new(false),
        log,
        exited,
        _group: group,
    })
}

impl LlamaServer {
    pub fn is_running(&self) -> bool {
        !self.exited.is_cancelled()
    }

    /// Waits for the model with no time limit, since it may be downloading, and reports progress.
    pub async fn loaded(
        &self,
        http: &reqwest::Client,
        events: &dyn EventSink,
    ) -> Result<(), String> {
        if self.is_loaded.load(Ordering::Relaxed) {
            return Ok(());
        }
        events.emit(Event::info(format!("Loading {} with llama-server…", self.model))).await;
        let health = format!("{}/health", self.provider.base_url.trim_end_matches("/v1"));
        let started = Instant::now();
        let mut next_report = FIRST_REPORT;
        loop {
            let answer = http.get(&health).timeout(FIRST_REPORT).send().await;
            if answer.is_ok_and(|answer| answer.status().is_success()) {
                self.is_loaded.store(true, Ordering::Relaxed);
                return Ok(());
            }
            if tokio::time::timeout(POLL, self.exited.cancelled()).await.is_ok() {
                return Err(format!(
                    "llama-server stopped while loading {}: {}",
                    self.model,
                    self.last_lines(4)
                ));
            }
            if started.elapsed() >= next_report {
                let seconds = next_report.as_secs();
                events
                    .emit(Event::info(format!(
                        "Still loading after {seconds} s: {}",
                        self.last_lines(1)
                    )))
                    .await;
                next_report += next_report.min(LONGEST_SILENCE);
            }
        }
    }

    fn last_lines(&self, count: usize) -> String {
        let log = self.log.lock();
        let lines: Vec<_> =
            log.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
        text::one_line(&lines[lines.len().saturating_sub(count)..].join(" | "), 600)
    }
}
