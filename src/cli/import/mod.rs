//! `talaria import`. It only reads the source, and never replaces what Talaria already has.

mod conversation;
mod draft;
mod messages;
mod providers;
mod servers;
mod sessions;
mod settings;
mod skills;
mod source;

use std::path::PathBuf;
use std::sync::Arc;

use super::console::{Palette, Tone, harmless, say};
use super::{Failure, Status};
use crate::agent::Services;
use crate::config::{Environment, source::read};
use crate::knowledge::memory::{self, Target};
use source::Source;

/// What has no counterpart here, and what to do about it.
const LEFT_BEHIND: [(&str, &str); 6] = [
    ("SOUL.md", "put what you want of it in AGENTS.md beside config.toml"),
    ("auth.json", "sign-ins and key pools stay with Hermes"),
    ("mcp-tokens", "sign in to these servers again"),
    ("hooks", "they are written for Hermes"),
    ("plugins", "they are written for Hermes"),
    ("profiles", "import each with --from"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The agent to import from
    #[arg(value_parser = ["hermes"])]
    agent: String,
    /// Its home [default: $HERMES_HOME, or ~/.hermes]
    #[arg(long, value_name = "FOLDER")]
    from: Option<PathBuf>,
    /// Report what would be imported, and write nothing
    #[arg(long)]
    dry_run: bool,
}

/// One kind of thing to import.
struct Job<'a> {
    source: &'a Source,
    env: &'a Arc<Environment>,
    dry_run: bool,
}

/// What became of one kind of thing.
#[derive(Default)]
struct Section {
    added: Vec<String>,
    /// How many were here already.
    present: usize,
    /// Each with its reason.
    skipped: Vec<String>,
    failed: Vec<String>,
}

type Importer = fn(&Job, &mut Section) -> Result<(), String>;

const SECTIONS: &[(&str, Importer)] = &[
    ("Settings", settings::import),
    ("MCP servers", servers::import),
    ("Memories", memories),
    ("Skills", skills::import),
    ("Sessions", sessions::import),
    ("Scheduled jobs", jobs),
    ("Other files", others),
];

pub async fn run(args: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let env = &services.env;
    let source = Source::open(args.from.as_deref(), env).map_err(|cause| harmless(&cause))?;
    let job = Job { source: &source, env, dry_run: args.dry_run };
    say(&harmless(&format!("From {}", source.folder.display())));
    let mut status = Status::Done;
    // One broken part does not hold up the others.
    for (name, import) in SECTIONS {
        let mut section = Section::default();
        let failure = import(&job, &mut section).err();
        section.failed.extend(failure);
        if !section.failed.is_empty() {
            status = Status::Failed;
        }
        section.print(name, &job);
    }
    if args.dry_run {
        say("\nThis was a dry run: nothing was written.");
    }
    Ok(status)
}

impl Section {
    fn skip(&mut self, what: &str, why: &str) {
        self.skipped.push(format!("{what}: {why}"));
    }

    fn print(&self, name: &str, job: &Job) {
        let palette = Palette::for_stream(&std::io::stdout(), job.env);
        let present = Vec::from_iter((self.present > 0).then(|| self.present.to_string()));
        let groups = [
            (if job.dry_run { "would add" } else { "added" }, Tone::Good, &self.added),
            ("already here", Tone::Faint, &present),
            ("skipped", Tone::Warning, &self.skipped),
            ("failed", Tone::Bad, &self.failed),
        ];
        if groups.iter().any(|(.., lines)| !lines.is_empty()) {
            say(&format!("\n{}", palette.paint(Tone::Strong, name)));
        }
        for (label, tone, lines) in groups {
            let label = palette.paint(tone, &format!("{label:12}"));
            for line in lines {
                let line = job.source.secrets.scrub(line).replace('\n', " ");
                say(&format!("  {label}  {}", harmless(&line)));
            }
        }
    }
}

fn jobs(job: &Job, section: &mut Section) -> Result<(), String> {
    (section.added, section.skipped) =
        crate::cron::import_hermes(&job.source.folder, job.env, job.dry_run)?;
    Ok(())
}

fn memories(job: &Job, section: &mut Section) -> Result<(), String> {
    for (target, name) in [(Target::Memory, "MEMORY.md"), (Target::User, "USER.md")] {
        let Some(text) = read(&job.source.folder.join("memories").join(name))? else {
            continue;
        };
        let text = job.source.secrets.scrub(&text);
        let imported = memory::import(&job.env.home, target, &text, job.dry_run)?;
        match imported.added {
            0 => section.present += usize::from(imported.skipped.is_empty()),
            1 => section.added.push(format!("1 entry of {name}")),
            count => section.added.push(format!("{count} entries of {name}")),
        }
        section.skipped.extend(imported.skipped);
    }
    Ok(())
}

fn others(job: &Job, section: &mut Section) -> Result<(), String> {
    for (name, advice) in LEFT_BEHIND {
        let path = job.source.folder.join(name);
        if path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            section.skip(name, advice);
        }
    }
    Ok(())
}
