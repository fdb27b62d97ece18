//! Fetches a server's list of tools, and subscribes to its changes.

use std::collections::HashSet;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::link::{Failure, Link};

const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1000;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct ToolList {
    pub definitions: Vec<Value>,
    /// The list was too long or never ended, and this is its start.
    pub is_cut: bool,
}

pub async fn fetch(link: &Link) -> Result<ToolList, Failure> {
    let mut definitions = Vec::new();
    let mut cursors = HashSet::new();
    let mut params = json!({});
    loop {
        let mut page = link.request("tools/list", params).await?;
        let Some(Value::Array(tools)) = page.get_mut("tools") else {
            return Err(Failure::Request("answered tools/list without a list".into()));
        };
        definitions.append(tools);
        let cursor = &page["nextCursor"];
        let has_more = !cursor.is_null() && cursor != "";
        let is_endless =
            has_more && (!cursors.insert(cursor.to_string()) || cursors.len() == MAX_PAGES);
        let is_cut = is_endless || definitions.len() > MAX_TOOLS;
        if is_cut || !has_more {
            definitions.truncate(MAX_TOOLS);
            return Ok(ToolList { definitions, is_cut });
        }
        params = json!({"cursor": cursor});
    }
}

/// Keeps a subscription open, since a stateless server announces changes only on one. Proxies cut
/// such long requests, so its end says nothing about the server's health. Returns if the server has
/// no subscriptions.
pub async fn subscribe(link: &Link) {
    let mut pause = FIRST_PAUSE;
    loop {
        let opened = Instant::now();
        let params = json!({"notifications": {"toolsListChanged": true}});
        let ending = async { link.send("subscriptions/listen", params).await?.answer().await };
        if let Err(ServiceError::McpError(error)) = ending.await
            && error.code == ErrorCode::METHOD_NOT_FOUND
        {
            return;
        }
        if opened.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
