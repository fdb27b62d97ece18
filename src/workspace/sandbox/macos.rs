//! Seatbelt, through `sandbox-exec`. It is trusted only once it has been seen to work.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tokio::process::Command;

use super::{Loopback, Rules, seatbelt};

/// Says what is enforced, or why nothing can be.
pub fn availability() -> Result<String, String> {
    // What the system enforces cannot change while we run, and the probe starts several programs.
    static PROBED: OnceLock<Result<(), String>> = OnceLock::new();
    let probe = || seatbelt::probe(|rules, command| Ok(seatbelt::wrap(rules, command)));
    PROBED.get_or_init(probe).clone()?;
    Ok("Seatbelt (untested by Talaria's authors, but it passed a probe here): files and network \
        restricted"
        .into())
}

#[derive(Default)]
pub struct Sandboxes {}

pub struct Sandbox {
    rules: Rules,
}

impl Sandboxes {
    pub fn get(&self, rules: &Rules) -> io::Result<Arc<Sandbox>> {
        Ok(Arc::new(Sandbox { rules: rules.clone() }))
    }

    pub fn cached_copy(&self, _: &Path) -> Option<PathBuf> {
        None
    }
}

impl Sandbox {
    /// The same command, confined. Its streams are yet to be set.
    pub fn wrap(&self, command: Command) -> Command {
        seatbelt::wrap(&self.rules, command.as_std()).into()
    }

    pub fn loopback(&self) -> Option<&Arc<Loopback>> {
        None
    }

    pub fn has_layer_over(&self, _: &Path) -> bool {
        false
    }
}
