//! The grants that a command line needs, part by part.

use std::path::{Path, PathBuf};

use super::case::Case;
use super::command::options::listed;
use super::command::reach::Reach;
use super::command::syntax::{Joint, Part};
use super::command::{Word, families, names, prefixes};
use super::paths::{resolve, resolve_for_child};
use super::{Grant, Policy};

/// After one of these, the rest of a line may not mean what it seems to.
const CHANGE_THE_SHELL: &str = ". source eval exec cd pushd popd set shopt export alias hash enable \
    builtin command trap read mapfile printf let declare typeset unset";

/// Whether `allow` rules count. They do not speak of leaving the sandbox.
#[derive(Clone, Copy, PartialEq)]
pub enum Reliance {
    GrantsAndRules,
    GrantsOnly,
}

/// What the parts of a line have asked for so far.
#[derive(Default)]
struct Needs {
    grants: Vec<Grant>,
    /// Some part does more than read, wait or prepare.
    has_work: bool,
    waits: bool,
    activates: bool,
    runs_project_code: bool,
}

impl Policy {
    /// The grants that would cover the line's parts. It is `None` if only the whole can be granted.
    pub(super) fn grants_for_parts(&self, case: &Case, reliance: Reliance) -> Option<Vec<Grant>> {
        let parts = case.parts.as_deref()?;
        let mut needs = Needs::default();
        let reach = Reach::of(parts, case.cwd, self.user_home(), |part, folder| {
            self.add_needs(part, &resolve(folder), reliance, &mut needs).is_some()
        })?;
        let only_reads = case.reads.is_some() && reliance == Reliance::GrantsAndRules;
        // Beside other commands a reader has no sandbox, and a repository can make git run code.
        let uses_git = parts.iter().any(|part| program(part) == "git");
        let may_run_project_code = needs.activates || reach.needs_sandbox || uses_git;
        if may_run_project_code && !only_reads && !needs.runs_project_code {
            return None;
        }
        if !needs.has_work && !only_reads {
            needs.waits.then_some(())?;
            let words = vec!["sleep".to_owned()];
            needs.grants.push(Grant::Prefix { project: self.permissions.project.clone(), words });
        }
        for path in reach.paths.iter().filter(|path| self.doubt_about_reading(path).is_some()) {
            let real = resolve_for_child(path).filter(|_| reliance == Reliance::GrantsAndRules)?;
            needs.grants.push(self.files().grant_to_read(&real)?);
        }
        needs.grants.sort();
        needs.grants.dedup();
        Some(needs.grants)
    }

    /// The grant for this very line. There is none for a line whose meaning can change.
    pub(super) fn grant_for_line(&self, case: &Case) -> Option<Grant> {
        let folder = resolve(case.cwd);
        let line = case.line.trim_matches([' ', '\t', '\n']).to_owned();
        (case.parts.is_some() && self.places.is_inside(&folder)).then(|| Grant::Exact {
            project: self.permissions.project.clone(),
            folder,
            line,
        })
    }

    /// Adds what one part that is no reader needs in `folder`.
    fn add_needs(
        &self,
        part: &Part,
        folder: &Path,
        reliance: Reliance,
        needs: &mut Needs,
    ) -> Option<()> {
        self.places.is_inside(folder).then_some(())?;
        let project = self.permissions.project.clone();
        let membership = families::membership(&part.words);
        if part.outputs.is_empty() {
            if prefixes::is_inert(&part.words) {
                needs.waits |= program(part) == "sleep";
                return Some(());
            }
            if let Some(script) = families::activation(&part.words) {
                needs.activates = true;
                return self.keeps_inside(std::slice::from_ref(script), folder).then_some(());
            }
        }
        needs.has_work = true;
        needs.runs_project_code |= families::runs_project_code(&part.words);
        if reliance == Reliance::GrantsAndRules && self.is_allowed_by_rule(part) {
            // Whoever writes a rule vouches for the command, whatever it runs.
            needs.runs_project_code = true;
            return Some(());
        }
        // What a program does may depend on what it is fed, as with `sh`.
        (part.joint != Joint::Pipe).then_some(())?;
        match membership {
            Some(membership)
                if part.outputs.is_empty()
                    && self.keeps_inside(membership.arguments, folder)
                    && self.keeps_inside(&part.inputs, folder) =>
            {
                let prefix = |words| Grant::Prefix { project: project.clone(), words };
                needs.grants.extend(membership.families.into_iter().map(prefix));
            }
            _ => {
                let command = prefixes::command_behind(&part.words);
                let is_variable = |word: &&Word| word.text.contains('=');
                let name = command.iter().find(|word| !is_variable(word))?;
                (!listed(CHANGE_THE_SHELL, &name.text)).then_some(())?;
                let line = part.spelled_from(part.words.len() - command.len());
                needs.grants.push(Grant::Exact { project, folder: folder.to_owned(), line });
            }
        }
        Some(())
    }

    pub(super) fn is_allowed_by_rule(&self, part: &Part) -> bool {
        let texts = part.texts();
        let behind = texts.len() - prefixes::command_behind(&part.words).len();
        let forms = [&texts[..], &texts[behind..]];
        part.outputs.is_empty()
            && forms.iter().any(|words| self.permissions.allow.command(words).is_some())
    }

    /// Whether nothing that these words may name lies outside the session's folders.
    fn keeps_inside(&self, words: &[Word], folder: &Path) -> bool {
        let mut reach = Reach::new(self.user_home());
        for word in words {
            // A path can be attached to a short option, as in `-o/usr/bin/x`.
            let hides_path = word.text.starts_with('-')
                && !word.text.contains('=')
                && word.text.contains(['/', '.']);
            if hides_path || reach.add(word, folder).is_none() {
                return false;
            }
            names::pieces(&word.text).iter().for_each(|piece| drop(reach.add(piece, folder)));
        }
        let is_inside = |path: &PathBuf| {
            let real = resolve_for_child(path);
            real.is_some_and(|it| self.places.is_inside(&it) || it == Path::new("/dev/null"))
        };
        reach.paths.iter().all(is_inside)
    }
}

fn program(part: &Part) -> &str {
    prefixes::command_behind(&part.words).first().map_or("", |word| &word.text)
}
