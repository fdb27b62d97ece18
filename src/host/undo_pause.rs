//! The times during which a running call waits for the user.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

/// File systems stamp a change with a clock that may be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(15);

/// What changes during one of these waits may be the user's own save, so `/undo` leaves it alone.
#[derive(Clone, Default)]
pub struct UndoPause(Arc<Mutex<Vec<Wait>>>);

struct Wait {
    start: SystemTime,
    /// Absent while it lasts, and if it was dropped.
    end: Option<SystemTime>,
}

impl UndoPause {
    pub async fn during<T>(&self, wait: impl Future<Output = T>) -> T {
        let index = {
            let mut waits = self.0.lock();
            waits.push(Wait { start: SystemTime::now(), end: None });
            waits.len() - 1
        };
        tokio::time::sleep(CLOCK_TICK).await;
        let answer = wait.await;
        self.0.lock()[index].end = Some(SystemTime::now());
        tokio::time::sleep(CLOCK_TICK).await;
        answer
    }
}

impl UndoPause {
    pub fn waits(&self) -> Vec<Range<SystemTime>> {
        self.0
            .lock()
            .iter()
            .map(|wait| wait.start..wait.end.unwrap_or_else(SystemTime::now))
            .collect()
    }
}
