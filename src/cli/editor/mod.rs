//! `talaria editor install`: tells an editor how to start Talaria.

mod settings;
mod snippets;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::base::{atomic, private};
use crate::config::Environment;
use crate::workspace::text::TextFile;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add Talaria to Zed's or JetBrains' settings, or print a snippet for Neovim or Emacs
    Install(Install),
}

#[derive(clap::Args)]
struct Install {
    editor: Editor,
    /// Print the change as a diff and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Edit this file instead of the editor's usual one
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Editor {
    Zed,
    Jetbrains,
    Neovim,
    Emacs,
}

pub fn run(args: &Args, env: &Environment, out: &mut dyn Write) -> Result<(), String> {
    let Command::Install(install) = &args.command;
    let executable = env.lasting_executable();
    let program = executable
        .to_str()
        .ok_or("Talaria's path is not valid UTF-8, so no editor can hold it; move the binary")?;
    let report = match (install.editor, &install.settings) {
        (Editor::Neovim | Editor::Emacs, Some(_)) => {
            return Err(
                "--settings is for zed and jetbrains; leave it out to print a snippet".into()
            );
        }
        (Editor::Neovim, None) => snippets::neovim(program),
        (Editor::Emacs, None) => snippets::emacs(program),
        (editor, chosen) => {
            let path = match chosen {
                Some(path) => env.cwd.join(env.expand(path)),
                None => settings::usual_path(editor, env, std::env::consts::OS)
                    .ok_or("no home folder was found; name the file with --settings")?,
            };
            edit(&path, install, program).map_err(|cause| format!("{}: {cause}", path.display()))?
        }
    };
    out.write_all(report.as_bytes()).map_err(|error| format!("cannot print: {error}"))
}

/// Adds Talaria to the settings at `path`, and returns what to tell the user.
fn edit(path: &Path, install: &Install, program: &str) -> Result<String, String> {
    let name = path.display().to_string();
    let old = read(path)?;
    let new = old.rewrite(&settings::with_agent(old.text(), install.editor, program)?)?;
    if new == old {
        return Ok(format!("Talaria is already set up in {name}.\n"));
    }
    if install.dry_run {
        let diff = similar::TextDiff::from_lines(old.text(), new.text());
        return Ok(diff.unified_diff().header(&name, &name).to_string());
    }
    let mut report = format!("Set up Talaria in {name}.\n");
    if !old.bytes().is_empty() {
        let backup = back_up(path, old.bytes())
            .map_err(|error| format!("cannot save a backup beside it: {error}"))?;
        report += &format!("The old settings are in {}.\n", backup.display());
    }
    atomic::write(path, new.bytes()).map_err(|error| {
        format!("cannot write it: {error}. --dry-run shows the change to make by hand")
    })?;
    Ok(report + "Pick Talaria in the editor's list of agents.\n")
}

/// A missing file reads as an empty one.
fn read(path: &Path) -> Result<TextFile, String> {
    let bytes = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Ok(metadata) if !metadata.is_file() => {
            return Err("it is not a regular file; name the settings file itself".into());
        }
        _ => fs::read(path).map_err(|error| format!("cannot read it: {error}"))?,
    };
    TextFile::decode(bytes).map_err(|binary| binary.to_string())
}

/// Saves under the first free name, privately because settings may hold keys.
fn back_up(path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    for number in 1..u32::MAX {
        let backup = path.with_added_extension(format!("backup-{number}"));
        match private::file().write(true).create_new(true).open(&backup) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => {
                let mut file = file?;
                file.write_all(bytes)?;
                return file.sync_all().map(|()| backup);
            }
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}
