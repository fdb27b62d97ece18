//! Where there is no sandbox, none can be made, so no command can be mistaken for a confined one.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::process::Command;

use super::{Loopback, Rules};

pub fn availability() -> Result<String, String> {
    Err("Talaria has a sandbox only on Linux and macOS".into())
}

#[derive(Default)]
pub struct Sandboxes {}

pub enum Sandbox {}

impl Sandboxes {
    pub fn get(&self, _: &Rules) -> io::Result<Arc<Sandbox>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn cached_copy(&self, _: &Path) -> Option<std::path::PathBuf> {
        None
    }
}

impl Sandbox {
    pub fn wrap(&self, _: Command) -> Command {
        match *self {}
    }

    pub fn loopback(&self) -> Option<&Arc<Loopback>> {
        match *self {}
    }

    pub fn has_layer_over(&self, _: &Path) -> bool {
        match *self {}
    }
}
