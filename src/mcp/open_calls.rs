//! Carries a server's progress and questions to the calls that are waiting for it.

use parking_lot::Mutex;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

#[derive(Default)]
pub struct OpenCalls {
    calls: Mutex<Vec<CallSenders>>,
    /// When the last question was answered. It is locked while one is open.
    answered_at: tokio::sync::Mutex<Option<Instant>>,
}

/// The server's end of an [`OpenCall`].
struct CallSenders {
    token: ProgressToken,
    progress: watch::Sender<String>,
    questions: mpsc::Sender<ServerQuestion>,
}

/// What one call hears from the server while it waits. Dropping it closes the call.
pub struct OpenCall {
    /// Only the latest line is kept, however fast the server reports.
    pub progress: watch::Receiver<String>,
    pub questions: mpsc::Receiver<ServerQuestion>,
}

pub struct ServerQuestion {
    /// The parameters of `elicitation/create`.
    pub params: Value,
    /// It closes if the server withdraws the question.
    pub reply: oneshot::Sender<Value>,
}

impl OpenCalls {
    pub fn open(&self, token: ProgressToken) -> OpenCall {
        let (send_progress, progress) = watch::channel(String::new());
        let (send_question, questions) = mpsc::channel(1);
        let mut calls = self.calls.lock();
        calls.retain(|call| !call.questions.is_closed());
        calls.push(CallSenders { token, progress: send_progress, questions: send_question });
        OpenCall { progress, questions }
    }

    pub fn report(&self, progress: ProgressNotificationParam) {
        let calls = self.calls.lock();
        if let Some(call) = calls.iter().find(|call| call.token == progress.progress_token) {
            call.progress.send_replace(describe(&progress));
        }
    }

    /// Has an open call put a question to the user. A question does not say which call it is for,
    /// so the newest takes it. Returns `None` if no call is open, since nobody is listening then.
    pub async fn ask(&self, params: Value) -> Option<Value> {
        let mut answered_at = self.answered_at.lock().await;
        let answer = loop {
            let (reply, answer) = oneshot::channel();
            let question = ServerQuestion { params: params.clone(), reply };
            // A call may end before it gets to the question, which then goes to the next.
            let _ = self.newest()?.send(question).await;
            if let Ok(answer) = answer.await {
                break answer;
            }
        };
        *answered_at = Some(Instant::now());
        Some(answer)
    }

    /// The latest moment at which the server was waiting for the user.
    pub fn last_waited_for_user(&self) -> Option<Instant> {
        match self.answered_at.try_lock() {
            Ok(answered_at) => *answered_at,
            Err(_) => Some(Instant::now()),
        }
    }

    fn newest(&self) -> Option<mpsc::Sender<ServerQuestion>> {
        let calls = self.calls.lock();
        let newest = calls.iter().rfind(|call| !call.questions.is_closed())?;
        Some(newest.questions.clone())
    }
}

fn describe(progress: &ProgressNotificationParam) -> String {
    let rounded = |number: f64| (number * 100.0).round() / 100.0;
    let count = match progress.total {
        Some(total) => format!("{} of {}", rounded(progress.progress), rounded(total)),
        None => rounded(progress.progress).to_string(),
    };
    match &progress.message {
        Some(message) => format!("[{count}] {message}"),
        None => format!("[{count}]"),
    }
}
