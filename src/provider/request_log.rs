//! The opt-in log of what went to a model and what came back: a JSON object a line, without
//! headers, and with known secrets masked.

use serde_json::json;

use super::{Model, ModelError, Reply};
use crate::base::logfile;
use crate::config::Config;

const MAX_BYTES: u64 = 50 << 20;

pub fn request(config: &Config, model: &Model, body: &[u8]) {
    write(config, model, "request", || String::from_utf8_lossy(body).replace('\n', " "));
}

pub fn outcome(config: &Config, model: &Model, outcome: &Result<Reply, ModelError>) {
    match outcome {
        Ok(reply) => write(config, model, "reply", || {
            json!({ "message": reply.message, "usage": reply.usage }).to_string()
        }),
        Err(error) => write(config, model, "error", || json!(error.message).to_string()),
    }
}

fn write(config: &Config, model: &Model, key: &str, json: impl FnOnce() -> String) {
    if !config.file.log.requests {
        return;
    }

    let (time, model) = (jiff::Timestamp::now(), json!(model.id.to_string()));
    let line = format!("{{\"time\":\"{time}\",\"model\":{model},\"{key}\":{}}}\n", json());
    let path = config.env.home.logs().join("requests.jsonl");
    if let Err(error) = logfile::append(&path, config.secrets.scrub(&line).as_bytes(), MAX_BYTES) {
        tracing::warn!("{} cannot be written: {error}", path.display());
    }
}
