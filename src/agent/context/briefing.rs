//! Gathers what the model is told besides the user's words. The system prompt is written once;
//! whatever changes afterwards is appended as a reminder, so that the provider's cache holds.

use std::path::PathBuf;
use std::sync::Arc;

use super::changed_files::{self, Sighted};
use super::history::History;
use super::{instructions, remarks, server_instructions, system_prompt};
use crate::agent::commands::OwnCommands;
use crate::agent::session::{Session, Surroundings};
use crate::agent::step::StepConfig;
use crate::base::blocking;
use crate::knowledge::Remark;
use crate::knowledge::memory::{Notes, Target};
use crate::policy;
use crate::store::{Briefing, Record};
use crate::tools::{Registry, Toolset};

const MIN_INDEX_BYTES: usize = 1_500;
const MAX_INDEX_BYTES: usize = 8_000;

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
    remarks: Vec<Remark>,
}

/// Gathers what is new to the model, and tells the user of any of their files that has no effect.
pub async fn brief(
    session: &Session,
    history: &History,
    config: &StepConfig,
    sighted: Sighted,
) -> Briefed {
    let (briefed, remarks) = gather(session, history, config, sighted).await;
    remarks::tell(session, remarks).await;
    briefed
}

/// Like [`brief`], but returns the remarks for the user in place of telling them.
pub async fn gather(
    session: &Session,
    history: &History,
    config: &StepConfig,
    sighted: Sighted,
) -> (Briefed, Vec<Remark>) {
    let file_watch = session.file_watch.clone();
    let watched = history.watched.clone();
    let surroundings = session.surroundings();
    let window_bytes = config.window_bytes();
    let request = instructions::Request::new(&surroundings, history, window_bytes);
    let told = history.briefing().cloned();
    let mode = session.mode();
    let tools = Arc::clone(&config.tools);
    blocking(move || {
        let changed = file_watch.changed(watched, sighted);
        let mut applicable = request.gather(&surroundings);
        if tools.offers(Toolset::Mcp) {
            server_instructions::add_to(&mut applicable, &surroundings, window_bytes);
        }
        let instructions = applicable.given;
        let folders = surroundings.options.folders.clone();
        let now = Briefing { mode, folders, instructions: applicable.digests };
        let mut gatherer = Gatherer { surroundings, window_bytes, remarks: applicable.remarks };
        let mut system = None;
        let told = told.unwrap_or_else(|| {
            let knowledge = gatherer.sections(&tools);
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
        (Briefed { system, changes, briefing, changed }, gatherer.remarks)
    })
    .await
}

impl Gatherer {
    /// What a new system prompt says of memory, skills and subagents, as far as `tools` can use them.
    fn sections(&mut self, tools: &Registry) -> Vec<String> {
        let knowledge = self.surroundings.knowledge();
        let room = (self.window_bytes / 50).clamp(MIN_INDEX_BYTES, MAX_INDEX_BYTES);
        let mut sections = Vec::new();
        if tools.offers(Toolset::Memory) {
            sections.extend(Target::ALL.into_iter().filter_map(|target| self.memory(target)));
        }
        let own = OwnCommands::gather(&knowledge);
        self.remarks.extend(own.remarks());
        if tools.offers(Toolset::Skills)
            && let Some(index) = own.skills.index(room)
        {
            sections.push(format!(
                "# Skills\nIf one fits the task, load it with skill_view first.\n{index}"
            ));
        }
        if tools.offers(Toolset::Delegate) {
            let subagents = knowledge.subagents();
            if let Some(index) = subagents.index(room) {
                sections.push(format!("# Subagents\nIf one fits a task that you delegate, give its name as agent.\n{index}"));
            }
            self.remarks.extend(subagents.remarks);
        }
        self.remarks.extend(knowledge.unused_settings());
        sections
    }

    fn memory(&mut self, target: Target) -> Option<String> {
        let config = &self.surroundings.config;
        let notes = match Notes::read(&config.env.home, target) {
            Ok(notes) if notes.entries.is_empty() => return None,
            Ok(notes) => notes,
            Err(cause) => {
                self.remarks.push(Remark::Fault(format!("Memory was skipped: {cause}")));
                return None;
            }
        };
        if notes.is_overfull() {
            let usage = notes.usage();
            self.remarks.push(Remark::Fault(format!(
                "{usage}. Shorten it: the model can add nothing, and may not see all of it."
            )));
        }
        let heading = match target {
            Target::Memory => "Your memory",
            Target::User => "Your memory of the user",
        };
        // A file within its limit always fits.
        let room = target.limit() * char::MAX.len_utf8();
        Some(format!("# {heading}\n{}", config.secrets.clip(&notes.text(), room)))
    }
}
