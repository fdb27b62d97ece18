//! Keys that arrive while Talaria runs, such as a token that was just renewed.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};

use super::Secrets;

/// Older keys have expired, and every text is searched for each one that is kept.
const MAX_KEPT: usize = 64;

/// Clones share one list, so a turn that is under way masks a key from the moment it arrives.
#[derive(Clone, Default)]
pub struct IssuedKeys(Arc<RwLock<VecDeque<String>>>);

impl IssuedKeys {
    pub fn add(&self, key: &str) {
        let mut spellings = Secrets::default();
        spellings.add(key);
        let mut kept = self.0.write();
        kept.retain(|known| !spellings.values.contains(known));
        for spelling in spellings.values {
            kept.push_front(spelling);
        }
        kept.truncate(MAX_KEPT);
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.read().iter().any(|key| text.contains(key))
    }

    pub(super) fn read(&self) -> RwLockReadGuard<'_, VecDeque<String>> {
        self.0.read()
    }
}
