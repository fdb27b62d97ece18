//! Logs, to stderr and to a small file. A thread writes them, so a client that never reads our
//! stderr cannot stall a turn.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::base::logfile;
use crate::config::Environment;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_WAITING_LINES: usize = 256;
const FLUSH_WAIT: Duration = Duration::from_millis(200);

/// The running log. Dropping it writes the lines that are still waiting.
pub struct Log {
    lines: Lines,
    finished: Receiver<()>,
}

/// The channel to the thread that writes. Sending `None` ends that thread.
#[derive(Clone)]
struct Lines(SyncSender<Option<Vec<u8>>>);

/// Starts the log. The ACP server also logs to stderr. Other commands use stderr for people, and
/// log there only if `TALARIA_LOG` is set.
pub fn start(env: &Environment, is_server: bool) -> io::Result<Log> {
    let setting = env.var("TALARIA_LOG");
    let level = setting
        .map(|setting| setting.rsplit('=').next().unwrap_or_default().parse::<LevelFilter>());
    let to_stderr = is_server || setting.is_some();
    let path = env.home.logs().join("talaria.log");
    let (lines, waiting) = mpsc::sync_channel::<Option<Vec<u8>>>(MAX_WAITING_LINES);
    let (running, finished) = mpsc::channel();
    std::thread::Builder::new().name("log".into()).spawn(move || {
        let _running = running;
        while let Ok(Some(line)) = waiting.recv() {
            // There is nowhere left to report a log that cannot be written.
            let _ = logfile::append(&path, &line, MAX_FILE_BYTES);
            if to_stderr {
                let _ = io::stderr().write_all(&line);
            }
        }
    })?;
    let lines = Lines(lines);
    let writer = lines.clone();
    // Only Talaria's own records are kept, because libraries log URLs, headers and payloads.
    let filter = Targets::new()
        .with_target("talaria", level.clone().and_then(Result::ok).unwrap_or(LevelFilter::INFO));
    let format =
        tracing_subscriber::fmt::layer().with_target(false).with_writer(move || writer.clone());
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(filter).with(format),
    );
    if matches!(level, Some(Err(_))) {
        tracing::warn!("TALARIA_LOG should be off, error, warn, info, debug or trace; using info");
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(Log { lines, finished })
}

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.try_send(Some(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.lines.0.try_send(None);
        let _ = self.finished.recv_timeout(FLUSH_WAIT);
    }
}
