//! Gathers what the model is told besides the user's words. The system prompt is written once;
//! whatever changes afterwards is appended as a reminder, so that the provider's cache holds.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::changed_files::{self, Sighted};
use super::history::History;
use super::system_prompt;
use crate::agent::session::{Session, Surroundings};
use crate::agent::step::{BYTES_PER_TOKEN, StepConfig};
use crate::base::{blocking, text};
use crate::config::Mode;
use crate::knowledge::instructions::{self, Instructions};
use crate::knowledge::memory::{Notes, Target};
use crate::policy;
use crate::store::{Briefing, Record};
use crate::tools::Toolset;

/// The name of the instructions that an entry point gives.
const ENTRY_POINT: &str = "the client";
const MAX_INSTRUCTION_BYTES: usize = 100_000;
const MIN_SKILL_INDEX_BYTES: usize = 1_500;
const MAX_SKILL_INDEX_BYTES: usize = 8_000;

pub struct Briefed {
    /// The system prompt, if the session had none.
    pub system: Option<Record>,
    /// What has changed since the model last heard, in words.
    pub changes: Option<String>,
    /// What the model knows once it has read `changes`.
    pub briefing: Option<Briefing>,
    /// The files that `changes` names.
    pub changed: Vec<PathBuf>,
}

/// Reads files on a pool thread, and notes what the user should hear about them.
struct Gatherer {
    surroundings: Arc<Surroundings>,
    window_bytes: usize,
    warnings: Vec<String>,
}

pub async fn brief(
    session: &Session,
    history: &History,
    config: &StepConfig,
    sighted: Sighted,
) -> Briefed {
    let changed = session.file_watch.changed(&history.watched, sighted).await;
    let window_bytes = (config.model.window * BYTES_PER_TOKEN) as usize;
    let mut gatherer =
        Gatherer { surroundings: session.surroundings(), window_bytes, warnings: Vec::new() };
    let told = history.briefing().cloned();
    let visited = history.visited.clone();
    let mode = session.mode();
    let tools = Arc::clone(&config.tools);
    let (briefed, warnings) = blocking(move || {
        let (now, instructions) = gatherer.instructions(mode, &visited);
        let mut system = None;
        let told = told.unwrap_or_else(|| {
            let mut knowledge = Vec::new();
            if tools.offers(Toolset::Memory) {
                knowledge
                    .extend(Target::ALL.into_iter().filter_map(|target| gatherer.memory(target)));
            }
            if tools.offers(Toolset::Skills) {
                knowledge.extend(gatherer.skills());
            }
            let shell = gatherer.surroundings.shell.name();
            let content = system_prompt::write(&now, &instructions, &shell, knowledge);
            system = Some(Record::System { content, briefing: system_prompt::assumed(&now) });
            system_prompt::assumed(&now)
        });
        let sandbox = || gatherer.surroundings.policy.describe_sandbox();
        let mut notes = system_prompt::changes(&told, &now, &instructions, sandbox);
        let briefing = (!notes.is_empty()).then_some(now);
        if !changed.is_empty() {
            let cwd = policy::resolve(&gatherer.surroundings.cwd());
            notes.push(changed_files::reminder(&changed, &cwd));
        }
        let changes = (!notes.is_empty()).then(|| notes.join("\n\n"));
        (Briefed { system, changes, briefing, changed }, gatherer.warnings)
    })
    .await;
    for warning in warnings {
        session.notices.warn_once(warning).await;
    }
    briefed
}

pub fn skill_warning(fault: &str) -> String {
    format!("A skill was skipped: {fault}")
}

impl Gatherer {
    /// The instructions that apply now, cut to fit, and the briefing that stands for them.
    fn instructions(
        &mut self,
        mode: Mode,
        visited: &BTreeSet<PathBuf>,
    ) -> (Briefing, Vec<Instructions>) {
        let surroundings = Arc::clone(&self.surroundings);
        let Surroundings { config, policy, options, .. } = &*surroundings;
        let mut standing =
            self.usable(instructions::gather(&config.env.home, &surroundings.cwd(), policy));
        if let Some(text) = options.instructions.clone() {
            standing.push(Instructions { source: ENTRY_POINT.into(), text });
        }
        let mut local = self.usable(instructions::gather_below(visited, &options.folders, policy));
        let digests = standing
            .iter()
            .chain(&local)
            .map(|file| (file.source.clone(), text::digest(&file.text)));
        let briefing =
            Briefing { mode, folders: options.folders.clone(), instructions: digests.collect() };

        // Together they may take a fifth of the window, and those of subfolders a tenth more.
        let room = (self.window_bytes / 5).min(MAX_INSTRUCTION_BYTES);
        self.fit(&mut standing, room);
        self.fit(&mut local, room / 2);
        standing.append(&mut local);
        (briefing, standing)
    }

    fn usable(&mut self, found: Vec<Result<Instructions, String>>) -> Vec<Instructions> {
        let mut usable = Vec::new();
        for file in found {
            match file {
                Ok(file) => usable.push(file),
                Err(cause) => self.warnings.push(format!("Instructions were skipped: {cause}")),
            }
        }
        usable
    }

    fn fit(&mut self, files: &mut [Instructions], room: usize) {
        let cap = text::fair_share(files.iter().map(|file| file.text.len()), room);
        for Instructions { source, text } in files {
            if text.len() > cap {
                *text = self.surroundings.config.secrets.clip(text, cap);
                self.warnings.push(format!("The instructions from {source} are too long for this model, and were shortened."));
            }
        }
    }

    fn memory(&mut self, target: Target) -> Option<String> {
        let config = &self.surroundings.config;
        let notes = match Notes::read(&config.env.home, target) {
            Ok(notes) if notes.entries.is_empty() => return None,
            Ok(notes) => notes,
            Err(cause) => {
                self.warnings.push(format!("Memory was skipped: {cause}"));
                return None;
            }
        };
        if notes.is_overfull() {
            let usage = notes.usage();
            self.warnings.push(format!(
                "{usage}. Shorten it: the model can add nothing, and may not see all of it."
            ));
        }
        let heading = match target {
            Target::Memory => "Your memory",
            Target::User => "Your memory of the user",
        };
        // A file within its limit always fits.
        let room = target.limit() * char::MAX.len_utf8();
        Some(format!("# {heading}\n{}", config.secrets.clip(&notes.text(), room)))
    }

    fn skills(&mut self) -> Option<String> {
        let skills = self.surroundings.knowledge().skills();
        self.warnings.extend(skills.faults.iter().map(|fault| skill_warning(fault)));
        let room = (self.window_bytes / 50).clamp(MIN_SKILL_INDEX_BYTES, MAX_SKILL_INDEX_BYTES);
        let index = skills.index(room)?;
        Some(format!("# Skills\nIf one fits the task, load it with skill_view first.\n{index}"))
    }
}
