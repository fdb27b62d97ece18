//! Our way to the client. Every frame passes through one queue to one writer, so frames leave in
//! the order that they were sent, and a client that stops reading stops the senders.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use agent_client_protocol_schema::v1::RequestId;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::base::blocking_if_large;
use crate::workspace::os;

const QUEUE_BYTES: u32 = 4 << 20;
const WRITE_BYTES: usize = 64 << 10;

type Answer = Result<String, String>;

#[derive(Clone)]
pub struct Peer(Arc<Shared>);

struct Shared {
    queue: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    next_id: AtomicI64,
    /// `None` once stdin has ended, since no answer can come after that.
    pending: Mutex<Option<HashMap<i64, oneshot::Sender<Answer>>>>,
}

/// A frame with its line end. It is empty if its message could not be encoded.
pub struct Encoded(Vec<u8>);

enum Queued {
    Frame(Vec<u8>, Option<OwnedSemaphorePermit>),
    Flush(oneshot::Sender<()>),
}

#[derive(Serialize)]
struct Outgoing<'a, P> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<i64>,
    method: &'a str,
    params: P,
}

/// Tells the client when we stop waiting for an answer.
struct Awaited<'a> {
    peer: &'a Peer,
    id: i64,
}

impl Peer {
    /// `hangup` is cancelled as soon as nobody can read stdout any more.
    pub fn on_stdout(hangup: CancellationToken) -> io::Result<Self> {
        let (queue, frames) = mpsc::unbounded_channel();
        let stdout = os::raw_stdout()?;
        let on_write_error = hangup.clone();
        std::thread::Builder::new().name("stdout".into()).spawn(move || {
            if write_frames(frames, stdout).is_err() {
                on_write_error.cancel();
            }
        })?;
        std::thread::Builder::new().name("hangup".into()).spawn(move || {
            if os::wait_for_stdout_hangup() {
                hangup.cancel();
            }
        })?;
        let room = Arc::new(Semaphore::new(QUEUE_BYTES as usize));
        Ok(Self(Arc::new(Shared {
            queue,
            room,
            next_id: AtomicI64::new(0),
            pending: Mutex::new(Some(HashMap::new())),
        })))
    }

    /// Queues a frame, once there is room for it.
    pub async fn send(&self, Encoded(frame): Encoded) {
        let size = u32::try_from(frame.len()).unwrap_or(QUEUE_BYTES).min(QUEUE_BYTES);
        let room = Arc::clone(&self.0.room).acquire_many_owned(size).await.ok();
        let _ = self.0.queue.send(Queued::Frame(frame, room));
    }

    /// Waits for the answer with no time limit. It fails at once if stdin has ended.
    pub async fn request<R: DeserializeOwned + Send + 'static>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<R, String> {
        const GONE: &str = "the client's input has ended";
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        self.0.pending.lock().as_mut().ok_or(GONE)?.insert(id, sender);
        let _awaited = Awaited { peer: self, id };
        self.send(Encoded::of(Outgoing { jsonrpc: "2.0", id: Some(id), method, params })).await;
        let result = answer.await.map_err(|_| GONE)??;
        let parsed = blocking_if_large(result.len(), move || serde_json::from_str(&result)).await;
        parsed.map_err(|_| format!("the client's answer to {method} is malformed"))
    }

    pub(super) fn awaits(&self, id: &RequestId) -> bool {
        let pending = self.0.pending.lock();
        number(id)
            .is_some_and(|id| pending.as_ref().is_some_and(|pending| pending.contains_key(&id)))
    }

    pub(super) fn resolve(&self, id: &RequestId, answer: Answer) {
        match number(id).and_then(|id| self.forget(id)) {
            Some(sender) => drop(sender.send(answer)),
            None => tracing::debug!("ignored a response that nothing waits for"),
        }
    }

    pub(super) async fn wait_for_room(&self) {
        drop(self.0.room.acquire().await);
    }

    pub fn can_be_answered(&self) -> bool {
        self.0.pending.lock().is_some()
    }

    pub fn end_input(&self) {
        self.0.pending.lock().take();
    }

    /// Lets cancelled turns finish although the client reads nothing.
    pub fn stop_waiting_for_room(&self) {
        self.0.room.close();
    }

    pub async fn flush(&self) {
        let (sender, flushed) = oneshot::channel();
        let _ = self.0.queue.send(Queued::Flush(sender));
        let _ = flushed.await;
    }

    fn forget(&self, id: i64) -> Option<oneshot::Sender<Answer>> {
        self.0.pending.lock().as_mut()?.remove(&id)
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if self.peer.forget(self.id).is_some() {
            let Encoded(frame) =
                Encoded::notification("$/cancel_request", json!({ "requestId": self.id }));
            let _ = self.peer.0.queue.send(Queued::Frame(frame, None));
        }
    }
}

/// Our ids are numbers, which a careless client gives back as strings.
fn number(id: &RequestId) -> Option<i64> {
    match id {
        RequestId::Number(id) => Some(*id),
        RequestId::Str(id) => id.parse().ok(),
        RequestId::Null => None,
    }
}

impl Encoded {
    pub fn notification(method: &str, params: impl Serialize) -> Self {
        Self::of(Outgoing { jsonrpc: "2.0", id: None, method, params })
    }

    pub(super) fn of(message: impl Serialize) -> Self {
        match serde_json::to_vec(&message) {
            Ok(mut frame) => {
                frame.push(b'\n');
                Self(frame)
            }
            Err(error) => {
                tracing::error!("a frame cannot be encoded: {error}");
                Self(Vec::new())
            }
        }
    }
}

/// Frames that are already waiting share a write. None waits for a timer.
fn write_frames(mut frames: mpsc::UnboundedReceiver<Queued>, mut stdout: File) -> io::Result<()> {
    while let Some(first) = frames.blocking_recv() {
        let mut bytes = Vec::new();
        let mut permits = Vec::new();
        let mut flushed = None;
        let mut next = Some(first);
        while let Some(queued) = next.take() {
            match queued {
                Queued::Frame(mut frame, permit) => {
                    bytes.append(&mut frame);
                    permits.push(permit);
                    if bytes.len() < WRITE_BYTES {
                        next = frames.try_recv().ok();
                    }
                }
                Queued::Flush(sender) => flushed = Some(sender),
            }
        }
        write_all(&mut stdout, &bytes)?;
        if let Some(sender) = flushed {
            let _ = sender.send(());
        }
    }
    Ok(())
}

fn write_all(stdout: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match stdout.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock
                ) =>
            {
                os::wait_for_stdout()
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
