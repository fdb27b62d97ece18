//! The opt-in log of what went to a model and what came back: a JSON object a line, without
//! headers, and with known secrets masked.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use super::{Model, ModelError, Reply};
use crate::base::{blocking, logfile};
use crate::config::Config;

const MAX_BYTES: u64 = 50 << 20;

pub async fn request(config: &Config, model: &Model, body: &Bytes) {
    if config.file.log.requests {
        write(config, model, "request", body.clone()).await;
    }
}

pub async fn outcome(config: &Config, model: &Model, outcome: &Result<Reply, ModelError>) {
    if !config.file.log.requests {
        return;
    }
    let (key, value) = match outcome {
        Ok(reply) => ("reply", json!({ "message": reply.message, "usage": reply.usage })),
        Err(error) => ("error", json!(error.message)),
    };
    write(config, model, key, value.to_string().into()).await;
}

async fn write(config: &Config, model: &Model, key: &'static str, json: Bytes) {
    let time = jiff::Timestamp::now();
    let model = json!(model.id.to_string());
    let path = config.env.home.logs().join("requests.jsonl");
    let secrets = Arc::clone(&config.secrets);
    blocking(move || {
        let json = String::from_utf8_lossy(&json).replace('\n', " ");
        let line = format!("{{\"time\":\"{time}\",\"model\":{model},\"{key}\":{json}}}\n");
        if let Err(error) = logfile::append(&path, secrets.scrub(&line).as_bytes(), MAX_BYTES) {
            tracing::warn!("{} cannot be written: {error}", path.display());
        }
    })
    .await;
}
