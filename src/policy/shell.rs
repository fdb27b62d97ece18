//! The ruling on a shell command.

use std::path::Path;

use super::case::Case;
use super::command::steps::{Step, StepKind, steps};
use super::effect::{ask, refuse_by_rule, refuse_in_plan, unusable_grants};
use super::files::{OUTSIDE, RuleForPath, Target};
use super::parts::Reliance;
use super::paths::{resolve, resolve_for_child};
use super::rules::Rules;
use super::{Grant, Policy, Ruling, Verdict, writes_only};
use crate::config::Mode;
use crate::workspace::sandbox::Confinement;

/// With more grants than this, "always" would be a promise too long to read.
const MAX_OFFERED: usize = 4;

impl Policy {
    pub(super) fn judge_command(
        &self,
        mode: Mode,
        line: &str,
        cwd: &Path,
        outside: Option<&str>,
    ) -> Verdict {
        let case = Case::study(self, line, cwd);
        let read_only = case.reads.is_some();
        let confinement = match mode {
            _ if self.sandbox.is_err() || outside.is_some() => Confinement::None,
            Mode::FullAccess => Confinement::None,
            _ if read_only => Confinement::ReadOnly,
            Mode::Auto => Confinement::Workspace,
            _ => Confinement::None,
        };
        let ruling = self.rule_on(mode, &case, outside, confinement);
        let named = case.named_paths(self.user_home());
        match ruling {
            // The user is asked about a protected file, and a yes would be no use in the sandbox.
            Ruling::Ask { reason: Some(reason), .. }
                if confinement != Confinement::None && self.sandbox_would_block(&case) =>
            {
                let ruling = ask(format!("{reason} It would run outside the sandbox."));
                Verdict { ruling, confinement: Confinement::None, read_only, named }
            }
            ruling => Verdict { ruling, confinement, read_only, named },
        }
    }

    fn rule_on(
        &self,
        mode: Mode,
        case: &Case,
        outside: Option<&str>,
        confinement: Confinement,
    ) -> Ruling {
        if let Some(rule) = self.denying_rule(case) {
            return refuse_by_rule(rule);
        }
        if mode == Mode::Plan && case.reads.is_none() {
            return refuse_in_plan(
                "Only plain commands that are known to just read (such as ls, cat, grep, find \
                 and git log, without variables, substitutions or output files) can run",
            );
        }
        let doubt = self.doubt_about_rules(case);
        if mode == Mode::FullAccess {
            return doubt.map_or(Ruling::Allow, ask);
        }
        let leaving = outside
            .map(|why| format!("It would run outside the sandbox. The model's reason: {why}"));
        if let Some(cause) = doubt.or_else(|| self.protected(case, confinement)) {
            return ask(sentences([Some(cause), leaving]).unwrap_or_default());
        }
        let loss = match case.reads {
            Some(_) => None,
            None => self.irreversible_loss(&steps(case.line, case.cwd, self.user_home())),
        };
        if leaving.is_some() {
            return self.rule_on_leaving(mode, case, sentences([loss, leaving]));
        }
        let reason = match (mode, &self.sandbox, &case.reads) {
            (Mode::Auto, Ok(()), _) if loss.is_none() => return Ruling::Allow,
            (_, _, Some(paths)) => match paths.iter().find_map(|it| self.doubt_about_reading(it)) {
                None => return Ruling::Allow,
                doubt => doubt,
            },
            (Mode::Auto, Err(why), _) => {
                sentences([loss, Some(format!("It would run without a sandbox: {why}."))])
            }
            _ => loss,
        };
        // A rule for one plain command vouches for all of its arguments.
        if let Some([part]) = case.parts.as_deref()
            && part.inputs.is_empty()
            && self.is_allowed_by_rule(part)
            && self.contains(case.cwd)
        {
            return Ruling::Allow;
        }
        self.ask_unless_covered(case, Reliance::GrantsAndRules, reason, |grant| grant)
    }

    fn rule_on_leaving(&self, mode: Mode, case: &Case, reason: Option<String>) -> Ruling {
        if mode == Mode::Plan {
            return Ruling::Ask { reason, grants: Vec::new() };
        }
        // Elsewhere than in `auto`, a command that is granted runs outside the sandbox anyway.
        let is_never_confined = mode != Mode::Auto || self.sandbox.is_err();
        if is_never_confined
            && self.ask_unless_covered(case, Reliance::GrantsOnly, None, |it| it) == Ruling::Allow
        {
            return Ruling::Allow;
        }
        self.ask_unless_covered(case, Reliance::GrantsOnly, reason, Grant::outside_sandbox)
    }

    /// Allows a line whose parts are all covered, or that is granted whole. `form` gives the grant
    /// that is needed for a command.
    fn ask_unless_covered(
        &self,
        case: &Case,
        reliance: Reliance,
        reason: Option<String>,
        form: fn(Grant) -> Grant,
    ) -> Ruling {
        let for_parts = self.grants_for_parts(case, reliance);
        if for_parts.as_ref().is_some_and(Vec::is_empty) {
            return Ruling::Allow;
        }
        let held = match self.grants() {
            Ok(held) => held,
            Err(fault) => {
                return ask(sentences([reason, Some(unusable_grants(&fault))]).unwrap_or_default());
            }
        };
        let is_held = |grant: &Grant| held.iter().any(|it| it.covers(grant));
        let whole = self.grant_for_line(case).map(form);
        if whole.as_ref().is_some_and(is_held) {
            return Ruling::Allow;
        }
        let missing = for_parts.map(|grants| {
            grants.into_iter().map(form).filter(|it| !is_held(it)).collect::<Vec<_>>()
        });
        match missing {
            Some(grants) if grants.is_empty() => Ruling::Allow,
            Some(grants) if grants.len() <= MAX_OFFERED => Ruling::Ask { reason, grants },
            _ => Ruling::Ask { reason, grants: Vec::from_iter(whole) },
        }
    }

    fn denying_rule(&self, case: &Case) -> Option<&str> {
        if self.permissions.deny.is_empty() {
            return None;
        }
        let rule: RuleForPath = match case.reads {
            Some(_) => Rules::reading,
            None => Rules::writing,
        };
        let by_path = |target: &Target| target.find(|path| rule(&self.permissions.deny, path));
        let by_program = case.survey.invocations().find_map(|it| self.permissions.deny.command(it));
        by_program.or_else(|| case.named.iter().find_map(by_path))
    }

    /// Why the command needs the user's word whatever is granted.
    fn protected(&self, case: &Case, confinement: Confinement) -> Option<String> {
        let protection = |path: &Path| match case.reads {
            Some(_) => self.places.protection(path),
            None if confinement != Confinement::None => self.places.confined_protection(path),
            None => self.places.write_protection(path),
        };
        let named = case.named.iter().find_map(|target| Some(target.is(target.find(protection)?)));
        named.or_else(|| self.doubt_about_protected(case))
    }

    /// Whether the command names a file that the sandbox hides, or plainly writes to a protected
    /// one outside the session's folders.
    fn sandbox_would_block(&self, case: &Case) -> bool {
        if case.named.iter().any(|target| self.places.is_hidden(&target.real)) {
            return true;
        }
        let redirected = |step: Step| match step.kind {
            StepKind::Overwrite(word) | StepKind::Append(word) => {
                Some(resolve(&step.folder.join(word.path(self.user_home())?)))
            }
            StepKind::Run(_) => None,
        };
        let written = writes_only(case.line, case.cwd, self.user_home()).unwrap_or_else(|| {
            let steps = steps(case.line, case.cwd, self.user_home());
            steps.into_iter().filter_map(redirected).collect()
        });

        written.iter().any(|path| {
            !self.places.is_inside(path) && self.places.write_protection(path).is_some()
        })
    }

    /// Why a command may not read `path` unasked.
    pub(super) fn doubt_about_reading(&self, path: &Path) -> Option<String> {
        let what = match resolve_for_child(path).filter(|real| self.files().may_read(real)) {
            None => OUTSIDE,
            Some(real) if self.sandbox.is_err() && self.places.holds_hidden(&real) => {
                "a folder with credentials in it, and there is no sandbox to hide them"
            }
            Some(_) => return None,
        };
        Some(Target::at(path).is(what))
    }

    pub(super) fn user_home(&self) -> Option<&Path> {
        self.places.user_home.as_deref()
    }
}

fn sentences(sentences: [Option<String>; 2]) -> Option<String> {
    sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}
