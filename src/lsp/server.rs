//! One server's life: it is shown each file as it was and then as it is, and the errors are compared.
//! Some servers answer when asked, some announce errors unasked, and some do both.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout_at};
use url::Url;

use super::connection::Connection;
use super::document::Document;
use super::{Change, Check, ServerId};
use crate::base::blocking;
use crate::workspace::shell::Running;

/// A server may read the whole project before its first answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(45);
/// Some servers announce nothing if a change leaves the errors as they were.
const ANNOUNCEMENT_TIMEOUT: Duration = Duration::from_secs(3);
/// An announcement that names no version may be the first of several.
const QUIET: Duration = Duration::from_millis(250);
const MAX_OPEN_DOCUMENTS: usize = 50;
const PULL: &str = "textDocument/diagnostic";
const PULL_ATTEMPTS: u32 = 3;

struct Server {
    connection: Connection,
    /// The oldest is first.
    documents: Vec<Document>,
    answers_pulls: bool,
    /// Requests and versions are numbered from this, so that neither repeats.
    counter: i64,
}

/// Returns once the server has been idle for long enough. An `Err` leaves the check that it failed
/// on in `current`, and completes "The language server …".
pub async fn serve(
    process: Running,
    id: &ServerId,
    waiting: &mut UnboundedReceiver<Check>,
    current: &mut Option<Check>,
) -> Result<(), String> {
    let connection = Connection::new(process)?;
    let mut server = Server { connection, documents: Vec::new(), answers_pulls: false, counter: 0 };
    server.initialize(&id.root).await?;
    let mut idle_at = Instant::now() + id.idle_timeout;
    loop {
        tokio::select! {
            biased;
            Some(check) = waiting.recv() => {
                server.check(current.insert(check)).await?;
                *current = None;
                idle_at = Instant::now() + id.idle_timeout;
            }
            () = sleep_until(idle_at) => return Ok(()),
            message = server.connection.receive() => server.handle(&message?).await?,
        }
    }
}

impl Server {
    async fn initialize(&mut self, root: &Path) -> Result<(), String> {
        let params = json!({
            "processId": null,
            "clientInfo": { "name": "talaria" },
            "rootUri": uri(root),
            "workspaceFolders": [{ "uri": uri(root), "name": "project" }],
            "capabilities": {
                "workspace": { "configuration": true },
                "textDocument": {
                    "synchronization": { "didSave": true },
                    "publishDiagnostics": { "versionSupport": true },
                    "diagnostic": { "dynamicRegistration": true },
                },
            },
        });
        let answer = self.request("initialize", params).await?.ok_or("refused to start")?;
        self.answers_pulls |= answer["capabilities"]["diagnosticProvider"].is_object();
        self.notify("initialized", json!({})).await
    }

    async fn check(&mut self, check: &Check) -> Result<(), String> {
        self.close_outdated(&check.changes).await?;
        for Change { path, before, .. } in &check.changes {
            if let Some(before) = before {
                self.show(path, before).await?;
            }
        }
        for Change { path, .. } in &check.changes {
            self.diagnose(path).await?;
            if let Some(document) = self.document(path) {
                document.take_as_known();
            }
        }
        for change in &check.changes {
            self.apply(change).await?;
        }
        for Change { path, name, .. } in &check.changes {
            self.diagnose(path).await?;
            match self.document(path) {
                Some(document) => document.report_to(check.mailbox().clone(), name.clone()),
                None => check.mailbox().post(name, &[], &[]),
            }
        }
        Ok(())
    }

    /// An open document hides the file from the server, so one that a command has changed must go.
    async fn close_outdated(&mut self, changes: &[Change]) -> Result<(), String> {
        let paths = Vec::from_iter(self.documents.iter().map(|document| document.path.clone()));
        let read = |path: PathBuf| (text_on_disk(&path), path);
        let on_disk = blocking(move || Vec::from_iter(paths.into_iter().map(read))).await;
        for (text, path) in on_disk {
            let is_crowded = self.documents.len() + changes.len() > MAX_OPEN_DOCUMENTS;
            let is_current = self.document(&path).map(|it| &it.text) == text.as_ref();
            let is_wanted = changes.iter().any(|it| it.path == path && it.before.is_some());
            if !is_wanted && (is_crowded || !is_current) {
                self.close(&path).await?;
            }
        }
        Ok(())
    }

    async fn apply(&mut self, change: &Change) -> Result<(), String> {
        // The protocol's numbers for created, changed and deleted.
        let kind = match (&change.before, &change.after) {
            (_, None) => 3,
            (None, _) => 1,
            _ => 2,
        };
        let changes = json!({ "changes": [{ "uri": uri(&change.path), "type": kind }] });
        self.notify("workspace/didChangeWatchedFiles", changes).await?;
        let Some(after) = &change.after else {
            return self.close(&change.path).await;
        };
        self.show(&change.path, after).await?;
        self.notify("textDocument/didSave", identify(&change.path)).await
    }

    async fn show(&mut self, path: &Path, text: &str) -> Result<(), String> {
        self.counter += 1;
        let version = self.counter;
        let mut params = identify(path);
        params["textDocument"]["version"] = json!(version);
        let Some(document) = self.document(path) else {
            let document = Document::new(path, text, version);
            params["textDocument"]["languageId"] = json!(document.language());
            params["textDocument"]["text"] = json!(text);
            self.documents.push(document);
            return self.notify("textDocument/didOpen", params).await;
        };
        if document.text == text {
            return Ok(());
        }
        document.change(text, version);
        params["contentChanges"] = json!([{ "text": text }]);
        self.notify("textDocument/didChange", params).await
    }

    async fn close(&mut self, path: &Path) -> Result<(), String> {
        let Some(index) = self.documents.iter().position(|document| document.path == path) else {
            return Ok(());
        };
        self.documents.remove(index);
        self.notify("textDocument/didClose", identify(path)).await
    }

    /// Waits until the document has the server's word on its present text, or none is likely to come.
    async fn diagnose(&mut self, path: &Path) -> Result<(), String> {
        let started = Instant::now();
        while !self.answers_pulls {
            let Some(document) = self.document(path) else {
                return Ok(());
            };
            let deadline = match document.announced {
                Some(announcement) if announcement.is_versioned => return Ok(()),
                Some(announcement) => announcement.at + QUIET,
                None if document.has_changed => started + ANNOUNCEMENT_TIMEOUT,
                None => started + ANSWER_TIMEOUT,
            };
            let deadline = deadline.min(started + ANSWER_TIMEOUT);
            match timeout_at(deadline, self.connection.receive()).await {
                Ok(message) => self.handle(&message?).await?,
                Err(_) => return Ok(()),
            }
        }
        self.pull(path).await
    }

    /// Asks for the errors. A server that is still loading cancels the request, and expects it again.
    async fn pull(&mut self, path: &Path) -> Result<(), String> {
        for attempt in 1..=PULL_ATTEMPTS {
            if self.document(path).is_none() {
                break;
            }
            if let Some(answer) = self.request(PULL, identify(path)).await? {
                if let Some(document) = self.document(path) {
                    document.set_pulled(&answer["items"]);
                }
                break;
            }
            tokio::time::sleep(QUIET * attempt).await;
        }
        Ok(())
    }

    /// `None` if the server answers with an error.
    async fn request(&mut self, method: &str, params: Value) -> Result<Option<Value>, String> {
        self.counter += 1;
        let id = self.counter;
        self.connection.send(json!({ "id": id, "method": method, "params": params })).await?;
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        loop {
            let received = timeout_at(deadline, self.connection.receive()).await;
            let mut message = received.map_err(|_| "did not answer")??;
            if message["id"] == id && message["method"].is_null() {
                return Ok(message.get_mut("result").map(Value::take));
            }
            self.handle(&message).await?;
        }
    }

    async fn notify(&mut self, method: &str, params: Value) -> Result<(), String> {
        self.connection.send(json!({ "method": method, "params": params })).await
    }

    /// Takes in what the server sends of its own accord.
    async fn handle(&mut self, message: &Value) -> Result<(), String> {
        let params = &message["params"];
        let list = |name: &str| params[name].as_array().into_iter().flatten();
        let mut answer = json!({ "id": message["id"], "result": null });
        match message["method"].as_str() {
            None => return Ok(()),
            Some("textDocument/publishDiagnostics") => {
                let url = params["uri"].as_str().and_then(|uri| Url::parse(uri).ok());
                let path = url.and_then(|url| url.to_file_path().ok()).unwrap_or_default();
                if let Some(document) = self.document(&path) {
                    document.set_pushed(&params["diagnostics"], params["version"].as_i64());
                }
            }
            Some("client/registerCapability") => {
                self.answers_pulls |= list("registrations").any(|it| it["method"] == PULL);
            }
            Some("workspace/configuration") => {
                answer["result"] = list("items").map(|_| Value::Null).collect();
            }
            Some("workspace/applyEdit") => answer["result"] = json!({ "applied": false }),
            Some(_) => {}
        }
        if message["id"].is_null() { Ok(()) } else { self.connection.send(answer).await }
    }

    fn document(&mut self, path: &Path) -> Option<&mut Document> {
        self.documents.iter_mut().find(|document| document.path == path)
    }
}

/// Only a plain file is read, since opening a pipe would wait for ever.
fn text_on_disk(path: &Path) -> Option<String> {
    if path.is_file() { std::fs::read_to_string(path).ok() } else { None }
}

fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

fn identify(path: &Path) -> Value {
    json!({ "textDocument": { "uri": uri(path) } })
}
