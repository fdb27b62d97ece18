//! The ruling on a shell command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::command::Word;
use super::command::reach::Reach;
use super::command::survey::{self, Survey};
use super::command::syntax::{self, Part};
use super::paths::{resolve, resolve_for_child};
use super::places::has_credential_extension;
use super::rules::Rules;
use super::{Grant, OUTSIDE, Policy, RuleForPath, Ruling, Target, Verdict};
use super::{ask, grants, refuse_by_rule, refuse_in_plan};
use crate::config::Mode;
use crate::workspace::sandbox::Confinement;

/// A command line and what could be made of it.
struct Case<'a> {
    line: &'a str,
    cwd: &'a Path,
    /// Present if its syntax is understood.
    parts: Option<Vec<Part>>,
    /// All that it reads, if it is known to do nothing else.
    reads: Option<BTreeSet<PathBuf>>,
    /// The paths that it reads, or else those that it seems to mention.
    named: Vec<Target>,
}

impl Policy {
    pub(super) fn judge_command(
        &self,
        mode: Mode,
        line: &str,
        cwd: &Path,
        outside: Option<&str>,
    ) -> Verdict {
        let case = self.study(line, cwd);
        let read_only = case.reads.is_some();
        // The user is asked about a hidden file, and a yes would be no use inside the sandbox.
        let reads_hidden = read_only && case.named.iter().any(|it| self.places.is_hidden(&it.real));
        let confinement = match mode {
            _ if self.sandbox.is_err() || outside.is_some() || reads_hidden => Confinement::None,
            Mode::FullAccess => Confinement::None,
            _ if read_only => Confinement::ReadOnly,
            Mode::Auto => Confinement::Workspace,
            _ => Confinement::None,
        };
        Verdict { ruling: self.rule_on(mode, &case, outside), confinement, read_only }
    }

    fn rule_on(&self, mode: Mode, case: &Case, outside: Option<&str>) -> Ruling {
        if let Some(rule) = self.denying_rule(case) {
            return refuse_by_rule(rule);
        }
        if mode == Mode::FullAccess {
            return Ruling::Allow;
        }
        if mode == Mode::Plan && case.reads.is_none() {
            return refuse_in_plan(
                "Only plain commands that are known to just read (such as ls, cat, grep, find \
                 and git log, without variables, substitutions or output files) can run",
            );
        }
        let is_confined = mode == Mode::Auto && self.sandbox.is_ok() && outside.is_none();
        let protected = self.protected(case, is_confined).map(|(target, what)| target.is(what));
        if let Some(why) = outside {
            let also = protected.map(|it| it + " ").unwrap_or_default();
            return ask(format!(
                "{also}It would run outside the sandbox. The model's reason: {why}"
            ));
        }
        if let Some(reason) = protected {
            return ask(reason);
        }
        let reason = match (mode, &self.sandbox) {
            (Mode::Auto, Ok(())) => return Ruling::Allow,
            (Mode::Auto, Err(why)) => Some(format!("It would run without a sandbox: {why}.")),
            _ => None,
        };
        let reason = match case.reads.as_ref().map(|paths| self.doubt_about(paths)) {
            Some(None) => return Ruling::Allow,
            Some(doubt) => doubt,
            None => reason,
        };
        if self.is_allowed_by_rule(case) {
            return Ruling::Allow;
        }
        match self.grant_for(case) {
            Some(grant) => self.ask_unless_granted(grant, reason),
            None => Ruling::Ask { reason, grant: None },
        }
    }

    fn study<'a>(&self, line: &'a str, cwd: &'a Path) -> Case<'a> {
        let parts = self.has_bash.then(|| syntax::parse(line)).flatten();
        let reach = |parts: &Vec<_>| Reach::of(parts, cwd, self.user_home(), |_| false);
        let reads = parts.as_ref().and_then(reach).map(|reach| reach.paths);
        let named = reads.clone().unwrap_or_else(|| self.mentions(line, cwd));
        let named = named.iter().map(|path| Target::at(path)).collect();
        Case { line, cwd, parts, reads, named }
    }

    fn mentions(&self, line: &str, cwd: &Path) -> BTreeSet<PathBuf> {
        let mut reach = Reach::new(self.user_home());
        let mut folders = vec![cwd.to_owned()];
        let mut words = line.split([' ', '\n', ';', '&', '(']).filter(|it| !it.is_empty());
        while words.any(|it| it == "cd" || it == "pushd") && folders.len() < 8 {
            let target = words.next().and_then(Word::expand).and_then(|mut it| it.pop());
            let target = target.and_then(|it| it.path(self.user_home()));
            folders.extend(target.zip(folders.last()).map(|(target, from)| from.join(target)));
        }
        let names = survey::names(line);
        for folder in folders {
            for name in &names {
                // In a script, `process.env` and `item.key` are not files.
                let is_code = has_credential_extension(&name.text) && !name.text.contains('/');
                if !is_code || name.is_glob || folder.join(&name.text).exists() {
                    reach.add(name, &folder);
                }
            }
            reach.paths.insert(folder);
        }
        reach.paths
    }

    fn denying_rule(&self, case: &Case) -> Option<&str> {
        if self.deny.is_empty() {
            return None;
        }
        let rule: RuleForPath = match case.reads {
            Some(_) => Rules::reading,
            None => Rules::writing,
        };
        let by_path = |target: &Target| target.find(|path| rule(&self.deny, path));
        let survey = Survey::of(case.line);
        let by_program = survey.invocations().find_map(|it| self.deny.command(it));
        by_program.or_else(|| case.named.iter().find_map(by_path))
    }

    fn protected<'a>(
        &self,
        case: &'a Case,
        is_confined: bool,
    ) -> Option<(&'a Target, &'static str)> {
        let protection = |path: &Path| match case.reads {
            Some(_) => self.places.protection(path),
            None if is_confined => self.places.confined_protection(path),
            None => self.places.write_protection(path),
        };
        case.named.iter().find_map(|target| Some((target, target.find(protection)?)))
    }

    /// Why a command may not read all of `paths` unasked.
    fn doubt_about(&self, paths: &BTreeSet<PathBuf>) -> Option<String> {
        paths.iter().find_map(|path| {
            let what = match resolve_for_child(path).filter(|real| self.may_read(real)) {
                None => OUTSIDE,
                Some(real) if self.sandbox.is_err() && self.places.holds_hidden(&real) => {
                    "a folder with credentials in it, and there is no sandbox to hide them"
                }
                Some(_) => return None,
            };
            Some(Target::at(path).is(what))
        })
    }

    /// Every part has to be allowed by a rule or known to only read.
    fn is_allowed_by_rule(&self, case: &Case) -> bool {
        let is_allowed = |part: &Part| self.allow.command(&part.texts()).is_some();
        let Some(parts) = case.parts.as_ref().filter(|it| it.iter().any(is_allowed)) else {
            return false;
        };
        let is_plain = |part: &Part| part.inputs.is_empty() && part.outputs.is_empty();
        if matches!(parts.as_slice(), [part] if is_plain(part)) {
            return self.contains(case.cwd);
        }
        let reach = Reach::of(parts, case.cwd, self.user_home(), is_allowed);
        reach.is_some_and(|reach| self.doubt_about(&reach.paths).is_none())
    }

    /// The one grant that covers this command. There is none for a chain or a substitution.
    fn grant_for(&self, case: &Case) -> Option<Grant> {
        let (project, folder) = (self.project.clone(), resolve(case.cwd));
        let [part] = case.parts.as_deref()? else {
            return None;
        };
        if !self.places.is_inside(&folder) {
            return None;
        }
        let words = part.texts();
        Some(match grants::family(&words) {
            Some(family) if self.keeps_inside(case, part) => {
                Grant::Prefix { project, words: family.to_vec() }
            }
            _ => Grant::Exact {
                project,
                folder,
                line: case.line.trim_matches([' ', '\t', '\n']).to_owned(),
            },
        })
    }

    fn keeps_inside(&self, case: &Case, part: &Part) -> bool {
        let mut reach = Reach::new(self.user_home());
        let is_plain = |word: &Word| {
            // A path can be attached to a short option, as in `-o/usr/bin/x`.
            let hides_path = word.text.starts_with('-')
                && !word.text.contains('=')
                && word.text.contains(['/', '.']);
            !hides_path && reach.add(word, case.cwd).is_some()
        };
        let is_inside = |path: &PathBuf| {
            let real = resolve_for_child(path);
            real.is_some_and(|it| self.places.is_inside(&it) || it == Path::new("/dev/null"))
        };
        part.outputs.is_empty()
            && part.words.iter().chain(&part.inputs).all(is_plain)
            && reach.paths.iter().all(is_inside)
            && case.named.iter().map(|it| &it.real).all(is_inside)
    }

    fn user_home(&self) -> Option<&Path> {
        self.places.user_home.as_deref()
    }
}
