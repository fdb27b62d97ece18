//! A response body, read in batches.
//!
//! Servers send each token as an HTTP chunk of its own, and each chunk wakes whoever reads it. So a
//! small task reads them, and wakes the turn once for all that are already here.

use std::mem::take;
use std::time::Duration;

use reqwest::{Response, Result};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio_util::task::AbortOnDropHandle;

pub(super) const FULL_BATCH_BYTES: usize = 64 << 10;
const DRAIN_WAIT: Duration = Duration::from_secs(1);

/// Dropping it closes the connection.
pub(super) struct Batches {
    batches: Receiver<Result<Vec<u8>>>,
    _reader: AbortOnDropHandle<()>,
}

impl Batches {
    pub fn of(response: Response) -> Self {
        let (sender, batches) = mpsc::channel(1);
        Self { batches, _reader: AbortOnDropHandle::new(tokio::spawn(read(response, sender))) }
    }

    /// `None` at the end of the body.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.batches.recv().await.transpose()
    }

    /// Only a body that is read to its end frees the connection for the next request.
    pub fn drain_in_background(mut self) {
        let drain = async move { while let Ok(Some(_)) = self.next().await {} };
        tokio::spawn(tokio::time::timeout(DRAIN_WAIT, drain));
    }
}

/// A failed send needs no handling: the receiver's end aborts this task.
async fn read(mut response: Response, batches: Sender<Result<Vec<u8>>>) {
    let mut batch = Vec::new();
    let end = loop {
        // No byte waits for one that has not arrived.
        let arrived = tokio::select! {
            biased;
            chunk = response.chunk() => Some(chunk),
            () = tokio::task::yield_now(), if !batch.is_empty() => None,
        };
        let is_due = match arrived {
            None => true,
            Some(Ok(Some(chunk))) => {
                batch.extend_from_slice(&chunk);
                batch.len() >= FULL_BATCH_BYTES
            }
            Some(end) => break end,
        };
        if is_due {
            let _ = batches.send(Ok(take(&mut batch))).await;
        }
    };
    let _ = batches.send(Ok(batch)).await;
    if let Err(error) = end {
        let _ = batches.send(Err(error)).await;
    }
}
