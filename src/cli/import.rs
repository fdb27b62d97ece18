//! `talaria import`.

use std::path::PathBuf;
use std::sync::Arc;

use super::console::{Palette, Tone, harmless, say};
use super::{Failure, Status};
use crate::agent::Services;
use crate::import::{Import, Section, Source};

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

pub async fn run(args: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let env = &services.env;
    let source = Source::open(args.from.as_deref(), env)?;
    let palette = Palette::for_stream(&std::io::stdout(), env);
    say(&harmless(&format!("From {}", source.folder.display())));
    let mut status = Status::Done;
    for (name, section) in Import::new(&source, env, args.dry_run).sections() {
        if !section.failed.is_empty() {
            status = Status::Failed;
        }
        let lines = report(&section, &args, palette);
        if !lines.is_empty() {
            say(&format!("\n{}", palette.paint(Tone::Strong, name)));
        }
        for (label, line) in lines {
            let line = source.secrets.scrub(&line).replace('\n', " ");
            say(&format!("  {label}  {}", harmless(&line)));
        }
    }
    if args.dry_run {
        say("\nThis was a dry run: nothing was written.");
    }
    Ok(status)
}

/// Each line about a section, after its painted label.
fn report(section: &Section, args: &Args, palette: Palette) -> Vec<(String, String)> {
    let present = if section.present > 0 { vec![section.present.to_string()] } else { Vec::new() };
    let groups = [
        (if args.dry_run { "would add" } else { "added" }, Tone::Good, &section.added),
        ("already here", Tone::Faint, &present),
        ("skipped", Tone::Warning, &section.skipped),
        ("failed", Tone::Bad, &section.failed),
    ];
    let mut report = Vec::new();
    for (label, tone, lines) in groups {
        let label = palette.paint(tone, &format!("{label:12}"));
        report.extend(lines.iter().map(|line| (label.clone(), line.clone())));
    }
    report
}
