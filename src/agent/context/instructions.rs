//! The instructions that apply at one step, made to fit the model's window.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::history::History;
use crate::agent::session::Surroundings;
use crate::base::text;
use crate::knowledge::instructions::{Instructions, WaitingRule, When, Work};
use crate::knowledge::{Remark, index};

/// The name of the instructions that an entry point gives.
const ENTRY_POINT: &str = "the client";
const RULE_LIST: &str = "the list of rules";
const MAX_BYTES: usize = 100_000;

/// What decides the instructions, apart from the files.
pub struct Request {
    work: Work,
    /// The digest of each source that the model has been given.
    told: BTreeMap<String, String>,
    window_bytes: usize,
}

#[derive(Default)]
pub struct Applicable {
    pub given: Vec<Instructions>,
    /// The digest of each one's whole text, by its source.
    pub digests: BTreeMap<String, String>,
    pub waiting: Vec<WaitingRule>,
    pub remarks: Vec<Remark>,
}

impl Request {
    pub fn new(surroundings: &Surroundings, history: &History, window_bytes: usize) -> Self {
        let work = Work {
            roots: surroundings.options.folders.clone(),
            folders: history.visited.clone(),
            files: history.seen.paths().cloned().collect(),
        };
        let told = history.briefing().map(|told| told.instructions.clone()).unwrap_or_default();
        Self { work, told, window_bytes }
    }

    /// It reads files, and so blocks.
    pub fn gather(&self, surroundings: &Surroundings) -> Applicable {
        let mut gathered = surroundings.knowledge().instructions(&self.work);
        if let Some(text) = surroundings.options.instructions.clone() {
            gathered.standing.push(Instructions {
                source: ENTRY_POINT.into(),
                text,
                as_rule: None,
            });
        }
        let mut applicable = Applicable {
            waiting: gathered.waiting,
            remarks: gathered.remarks,
            ..Default::default()
        };

        // Together they may take a fifth of the window, and those that work brought in a tenth more.
        let room = (self.window_bytes / 5).min(MAX_BYTES);
        let mut crowded_out = self.fit(gathered.standing, room, surroundings, &mut applicable);
        crowded_out.extend(self.fit(gathered.local, room / 2, surroundings, &mut applicable));
        applicable.list_rules(crowded_out, room / 8, surroundings);
        applicable
    }

    /// Main files share the room, and are shortened if need be. Rules take what is left, each whole
    /// or not at all. Returns the path and description of each rule for which there is no room.
    fn fit(
        &self,
        files: Vec<Instructions>,
        room: usize,
        surroundings: &Surroundings,
        applicable: &mut Applicable,
    ) -> Vec<(PathBuf, String)> {
        let (rules, main): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.as_rule.is_some());
        let cap = text::fair_share(main.iter().map(|file| file.text.len()), room);
        let taken: usize = main.iter().map(|file| file.text.len().min(cap)).sum();
        let unfitting = self.rules_beyond(rules, room.saturating_sub(taken));

        let mut crowded_out = Vec::new();
        for mut file in files {
            if unfitting.contains(&file.source) {
                crowded_out.extend(file.as_rule);
                continue;
            }
            applicable.digests.insert(file.source.clone(), text::digest(&file.text));
            if file.as_rule.is_none() && file.text.len() > cap {
                file.text = surroundings.config.secrets.clip(&file.text, cap);
                applicable.remarks.push(Remark::Fault(format!(
                    "The instructions from {} are too long for this model, and were shortened.",
                    file.source
                )));
            }
            applicable.given.push(file);
        }
        crowded_out
    }

    /// The sources of the rules that do not fit. One that the model has been given keeps its place.
    fn rules_beyond(&self, mut rules: Vec<&Instructions>, mut room: usize) -> Vec<String> {
        rules.sort_by_key(|rule| !self.told.contains_key(&rule.source));
        let mut beyond = Vec::new();
        for rule in rules {
            match room.checked_sub(rule.source.len() + rule.text.len()) {
                Some(left) => room = left,
                None => beyond.push(rule.source.clone()),
            }
        }
        beyond
    }
}

impl Applicable {
    /// Adds a list of the rules that the model is to read for itself, if it needs them.
    fn list_rules(
        &mut self,
        crowded_out: Vec<(PathBuf, String)>,
        room: usize,
        surroundings: &Surroundings,
    ) {
        if !crowded_out.is_empty() {
            let text = "Some rules do not fit this model's window, so it is only told where they are. /context names them.";
            self.remarks.push(Remark::Fault(text.into()));
        }
        let as_waiting =
            |(path, description)| WaitingRule { path, description, when: When::Fitting };
        self.waiting.extend(crowded_out.into_iter().map(as_waiting));

        let cwd = surroundings.cwd();
        let mut listed = Vec::new();
        for WaitingRule { path, description, when } in &self.waiting {
            match when {
                When::Fitting => {
                    listed.push((path.strip_prefix(&cwd).unwrap_or(path).to_string_lossy(), description));
                }
                When::Mentioned => self.remarks.push(Remark::ByDesign(format!(
                    "{} is loaded only when you mention it, since it has no globs and no description.",
                    path.display()
                ))),
                When::Always | When::Files(_) => {}
            }
        }
        let entries: Vec<_> =
            listed.iter().map(|(path, about)| (&**path, about.as_str())).collect();
        if let Some(list) = index::within(&entries, room, "Their names say what they cover.") {
            let text = format!("If one of these files fits the task, read it first.\n{list}");
            self.digests.insert(RULE_LIST.into(), text::digest(&text));
            self.given.push(Instructions { source: RULE_LIST.into(), text, as_rule: None });
        }
    }
}
