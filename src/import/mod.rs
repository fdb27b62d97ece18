//! Everything that reads the files of Hermes Agent.
//! It only reads the source, and never replaces what Talaria already has.

mod conversation;
mod draft;
mod jobs;
mod messages;
mod providers;
mod servers;
mod sessions;
mod settings;
mod skills;
mod source;

use std::sync::Arc;

use crate::base::source::read;
use crate::config::Environment;
use crate::knowledge::memory::{self, Target};
pub use source::Source;

/// What has no counterpart here, and what to do about it.
const LEFT_BEHIND: [(&str, &str); 6] = [
    ("SOUL.md", "put what you want of it in AGENTS.md beside config.toml"),
    ("auth.json", "sign-ins and key pools stay with Hermes"),
    ("mcp-tokens", "sign in to these servers again"),
    ("hooks", "they are written for Hermes"),
    ("plugins", "they are written for Hermes"),
    ("profiles", "import each with --from"),
];

/// One run of the import.
pub struct Import<'a> {
    source: &'a Source,
    env: &'a Arc<Environment>,
    dry_run: bool,
}

/// What became of one kind of thing.
#[derive(Default)]
pub struct Section {
    pub added: Vec<String>,
    /// How many were here already.
    pub present: usize,
    /// A line for each thing that was left out, with the reason.
    pub skipped: Vec<String>,
    pub failed: Vec<String>,
}

type Importer = fn(&Import, &mut Section) -> Result<(), String>;

const SECTIONS: &[(&str, Importer)] = &[
    ("Settings", settings::import),
    ("MCP servers", servers::import),
    ("Memories", memories),
    ("Skills", skills::import),
    ("Sessions", sessions::import),
    ("Scheduled jobs", scheduled_jobs),
    ("Other files", others),
];

impl<'a> Import<'a> {
    pub fn new(source: &'a Source, env: &'a Arc<Environment>, dry_run: bool) -> Self {
        Self { source, env, dry_run }
    }

    /// Imports one kind of thing each time the iterator advances. A failure does not hold up the
    /// others.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, Section)> {
        SECTIONS.iter().map(|(name, importer)| {
            let mut section = Section::default();
            let failure = importer(self, &mut section).err();
            section.failed.extend(failure);
            (*name, section)
        })
    }
}

impl Section {
    fn skip(&mut self, what: &str, why: &str) {
        self.skipped.push(format!("{what}: {why}"));
    }
}

fn scheduled_jobs(import: &Import, section: &mut Section) -> Result<(), String> {
    let imported = jobs::import(&import.source.folder, import.env, import.dry_run)?;
    section.added = imported.added;
    section.skipped = imported.skipped;
    Ok(())
}

fn memories(import: &Import, section: &mut Section) -> Result<(), String> {
    for (target, name) in [(Target::Memory, "MEMORY.md"), (Target::User, "USER.md")] {
        let Some(text) = read(&import.source.folder.join("memories").join(name))? else {
            continue;
        };
        let text = import.source.secrets.scrub(&text);
        let imported = memory::import(&import.env.home, target, &text, import.dry_run)?;
        match imported.added {
            0 => section.present += usize::from(imported.skipped.is_empty()),
            1 => section.added.push(format!("1 entry of {name}")),
            count => section.added.push(format!("{count} entries of {name}")),
        }
        section.skipped.extend(imported.skipped);
    }
    Ok(())
}

fn others(import: &Import, section: &mut Section) -> Result<(), String> {
    for (name, advice) in LEFT_BEHIND {
        let path = import.source.folder.join(name);
        if path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            section.skip(name, advice);
        }
    }
    Ok(())
}
