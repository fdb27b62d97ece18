//! Subagents' sessions. They are not listed, and go when their parent does.

use super::SessionFile;

impl SessionFile {
    pub fn child(&self, id: &str) -> Self {
        let path = self.outputs.join("agents").join(format!("{id}.db"));
        Self { marker: path.with_extension("lock"), path, ..self.clone() }
    }
}
