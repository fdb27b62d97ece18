//! The grants that a command line needs, part by part.

use std::path::{Path, PathBuf};

use super::Grant;
use super::analysis::CommandAnalysis;
use super::command::options::listed;
use super::command::syntax::{Joint, Part};
use super::command::touched::TouchedPaths;
use super::command::{Word, families, names, prefixes};
use super::files::FileRules;
use super::paths::{resolve, resolve_for_child};
use super::places::Places;
use super::rules::RuleList;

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
    sleeps: bool,
    /// Some part activates a virtual environment, whose script is the project's code.
    activates: bool,
    /// Whoever allows one of the parts trusts the project's code.
    trusts_project_code: bool,
}

/// The grants that would cover the line's parts. It is `None` if only the whole can be granted.
pub fn grants_for_parts(
    files: FileRules,
    analysis: &CommandAnalysis,
    reliance: Reliance,
) -> Option<Vec<Grant>> {
    let parts = analysis.parts.as_deref()?;
    let mut needs = Needs::default();
    let touched =
        TouchedPaths::of(parts, analysis.cwd, files.places.user_home(), |part, folder| {
            needs.add(files, part, &resolve(folder), reliance)
        })?;
    let only_reads = analysis.only_reads() && reliance == Reliance::GrantsAndRules;
    // Beside other commands a reader has no sandbox, and a repository can make git run code.
    let uses_git = parts.iter().any(|part| program(part) == "git");
    let may_run_project_code = needs.activates || touched.needs_sandbox || uses_git;
    if may_run_project_code && !only_reads && !needs.trusts_project_code {
        return None;
    }
    if !needs.has_work && !only_reads {
        if !needs.sleeps {
            return None;
        }
        let words = vec!["sleep".to_owned()];
        needs.grants.push(Grant::Prefix { project: files.permissions.project.clone(), words });
    }
    for path in touched.paths.iter().filter(|path| files.doubt_about_reading(path).is_some()) {
        if reliance == Reliance::GrantsOnly {
            return None;
        }
        needs.grants.push(files.grant_to_read(&resolve_for_child(path)?)?);
    }
    needs.grants.sort();
    needs.grants.dedup();
    Some(needs.grants)
}

/// The grant for this very line. There is none for a line whose meaning can change.
pub fn grant_for_line(files: FileRules, analysis: &CommandAnalysis) -> Option<Grant> {
    let folder = resolve(analysis.cwd);
    if analysis.parts.is_none() || !files.places.is_inside(&folder) {
        return None;
    }
    let line = analysis.line.trim_matches([' ', '\t', '\n']).to_owned();
    Some(Grant::Exact { project: files.permissions.project.clone(), folder, line })
}

pub fn is_allowed_by_rule(allow: &RuleList, part: &Part) -> bool {
    let texts = part.texts();
    let prefix_length = texts.len() - prefixes::command_behind(&part.words).len();
    let forms = [&texts[..], &texts[prefix_length..]];
    part.outputs.is_empty() && forms.iter().any(|words| allow.command(words).is_some())
}

impl Needs {
    /// Adds what a part that does more than read needs in `folder`. Returns `false` if nothing can
    /// cover that part by itself.
    fn add(&mut self, files: FileRules, part: &Part, folder: &Path, reliance: Reliance) -> bool {
        let FileRules { places, permissions, .. } = files;
        if !places.is_inside(folder) {
            return false;
        }
        if part.outputs.is_empty() {
            if prefixes::is_inert(&part.words) {
                self.sleeps |= program(part) == "sleep";
                return true;
            }
            if let Some(script) = families::activation(&part.words) {
                self.activates = true;
                return keeps_inside(places, std::slice::from_ref(script), folder);
            }
        }
        self.has_work = true;
        self.trusts_project_code |= families::runs_project_code(&part.words);
        if reliance == Reliance::GrantsAndRules && is_allowed_by_rule(&permissions.allow, part) {
            // Whoever writes a rule vouches for the command, whatever it runs.
            self.trusts_project_code = true;
            return true;
        }
        // What a program does may depend on what it is fed, as with `sh`.
        if part.joint == Joint::Pipe {
            return false;
        }
        let project = permissions.project.clone();
        if let Some(membership) = families::membership(&part.words)
            && part.outputs.is_empty()
            && keeps_inside(places, membership.arguments, folder)
            && keeps_inside(places, &part.inputs, folder)
        {
            let prefix = |words| Grant::Prefix { project: project.clone(), words };
            self.grants.extend(membership.families.into_iter().map(prefix));
            return true;
        }
        let Some(line) = exact_spelling(part) else {
            return false;
        };
        self.grants.push(Grant::Exact { project, folder: folder.to_owned(), line });
        true
    }
}

/// The part as an exact grant names it. There is no such grant for one that changes the shell.
fn exact_spelling(part: &Part) -> Option<String> {
    let command = prefixes::command_behind(&part.words);
    let is_variable = |word: &Word| word.text.contains('=');
    let name = command.iter().find(|word| !is_variable(word))?;
    if listed(CHANGE_THE_SHELL, &name.text) {
        return None;
    }
    Some(part.spelled_from(part.words.len() - command.len()))
}

/// Whether nothing that these words may name lies outside the session's folders.
fn keeps_inside(places: &Places, words: &[Word], folder: &Path) -> bool {
    let mut touched = TouchedPaths::new(places.user_home());
    for word in words {
        // A path can be attached to a short option, as in `-o/usr/bin/x`.
        let hides_path = word.text.starts_with('-')
            && !word.text.contains('=')
            && word.text.contains(['/', '.']);
        if hides_path || touched.add(word, folder).is_none() {
            return false;
        }
        for piece in names::pieces(&word.text) {
            touched.add(&piece, folder);
        }
    }
    let is_inside = |path: &PathBuf| {
        let real = resolve_for_child(path);
        real.is_some_and(|it| places.is_inside(&it) || it == Path::new("/dev/null"))
    };
    touched.paths.iter().all(is_inside)
}

fn program(part: &Part) -> &str {
    prefixes::command_behind(&part.words).first().map_or("", |word| &word.text)
}
