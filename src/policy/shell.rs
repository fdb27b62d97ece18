//! The ruling on a shell command.

use std::convert::identity;
use std::path::{Path, PathBuf};

use super::analysis::CommandAnalysis;
use super::command::steps::{Step, StepKind, steps};
use super::effect::{ask, refuse_by_rule, refuse_in_plan, unusable_grants};
use super::files::{RuleForPath, Target};
use super::parts::{self, Reliance};
use super::paths::resolve;
use super::rules::RuleList;
use super::{Grant, Policy, Ruling, Verdict, doubts, irreversible, writes_only};
use crate::config::Mode;
use crate::workspace::sandbox::Confinement;

/// With more grants than this, "always" would be a promise too long to read.
const MAX_OFFERED: usize = 4;

/// All that bears on the ruling on one command line.
struct CommandJudge<'a> {
    policy: &'a Policy,
    mode: Mode,
    analysis: CommandAnalysis<'a>,
    /// The model's reason for running the line outside the sandbox, if it asks for that.
    outside_reason: Option<&'a str>,
}

pub fn judge(
    policy: &Policy,
    mode: Mode,
    line: &str,
    cwd: &Path,
    outside_reason: Option<&str>,
) -> Verdict {
    let analysis = CommandAnalysis::of(policy, line, cwd);
    CommandJudge { policy, mode, analysis, outside_reason }.verdict()
}

impl CommandJudge<'_> {
    fn verdict(&self) -> Verdict {
        let mut ruling = self.ruling();
        let mut confinement = self.confinement();
        // The user is asked about a protected file, and a yes would be no use in the sandbox.
        if let Ruling::Ask { reason: Some(reason), .. } = &ruling
            && confinement != Confinement::None
            && self.sandbox_would_block()
        {
            ruling = ask(format!("{reason} It would run outside the sandbox."));
            confinement = Confinement::None;
        }
        let named = self.analysis.named_paths(self.policy.places.user_home());
        Verdict { ruling, confinement, read_only: self.analysis.only_reads(), named }
    }

    fn confinement(&self) -> Confinement {
        if self.policy.sandbox.is_err()
            || self.outside_reason.is_some()
            || self.mode == Mode::FullAccess
        {
            Confinement::None
        } else if self.analysis.only_reads() {
            Confinement::ReadOnly
        } else if self.mode == Mode::Auto {
            Confinement::Workspace
        } else {
            Confinement::None
        }
    }

    fn ruling(&self) -> Ruling {
        if let Some(rule) = self.denying_rule() {
            return refuse_by_rule(rule);
        }
        if self.mode == Mode::Plan && !self.analysis.only_reads() {
            return refuse_in_plan(
                "Only plain commands that are known to just read (such as ls, cat, grep, find \
                 and git log, without variables, substitutions or output files) can run",
            );
        }
        let doubt = doubts::about_rules(&self.policy.permissions.deny, &self.analysis);
        if self.mode == Mode::FullAccess {
            return doubt.map_or(Ruling::Allow, ask);
        }
        let leaving = self
            .outside_reason
            .map(|why| format!("It would run outside the sandbox. The model's reason: {why}"));
        if let Some(cause) = doubt.or_else(|| self.protection()) {
            return ask(sentences([Some(cause), leaving]).unwrap_or_default());
        }
        let loss = self.irreversible_loss();
        if leaving.is_some() {
            return self.rule_on_leaving(sentences([loss, leaving]));
        }
        self.rule_on_ordinary(loss)
    }

    /// The ruling on a line that names nothing protected, and does not ask to leave the sandbox.
    fn rule_on_ordinary(&self, loss: Option<String>) -> Ruling {
        let Self { policy, analysis, .. } = self;
        if self.mode == Mode::Auto && policy.sandbox.is_ok() && loss.is_none() {
            return Ruling::Allow;
        }
        let reason = if let Some(paths) = &analysis.reads {
            let doubt = paths.iter().find_map(|path| policy.files().doubt_about_reading(path));
            if doubt.is_none() {
                return Ruling::Allow;
            }
            doubt
        } else if self.mode == Mode::Auto
            && let Err(why) = &policy.sandbox
        {
            sentences([loss, Some(format!("It would run without a sandbox: {why}."))])
        } else {
            loss
        };
        // A rule for one plain command vouches for all of its arguments.
        if let Some([part]) = analysis.parts.as_deref()
            && part.inputs.is_empty()
            && parts::is_allowed_by_rule(&policy.permissions.allow, part)
            && policy.contains(analysis.cwd)
        {
            return Ruling::Allow;
        }
        self.ask_unless_covered(Reliance::GrantsAndRules, reason, identity)
    }

    fn rule_on_leaving(&self, reason: Option<String>) -> Ruling {
        if self.mode == Mode::Plan {
            return Ruling::Ask { reason, grants: Vec::new() };
        }
        // Elsewhere than in `auto`, a command that is granted runs outside the sandbox anyway.
        let is_never_confined = self.mode != Mode::Auto || self.policy.sandbox.is_err();
        if is_never_confined
            && self.ask_unless_covered(Reliance::GrantsOnly, None, identity) == Ruling::Allow
        {
            return Ruling::Allow;
        }
        self.ask_unless_covered(Reliance::GrantsOnly, reason, Grant::outside_sandbox)
    }

    /// Allows a line whose parts are all covered, or that is granted whole. `to_needed` turns a
    /// command's plain grant into the one that is needed here.
    fn ask_unless_covered(
        &self,
        reliance: Reliance,
        reason: Option<String>,
        to_needed: fn(Grant) -> Grant,
    ) -> Ruling {
        let files = self.policy.files();
        let for_parts = parts::grants_for_parts(files, &self.analysis, reliance);
        if for_parts.as_ref().is_some_and(Vec::is_empty) {
            return Ruling::Allow;
        }
        let held = match self.policy.grants() {
            Ok(held) => held,
            Err(fault) => {
                return ask(sentences([reason, Some(unusable_grants(&fault))]).unwrap_or_default());
            }
        };
        let is_held = |grant: &Grant| held.iter().any(|it| it.covers(grant));
        let whole = parts::grant_for_line(files, &self.analysis).map(to_needed);
        if whole.as_ref().is_some_and(is_held) {
            return Ruling::Allow;
        }
        let missing = for_parts.map(|grants| {
            grants.into_iter().map(to_needed).filter(|it| !is_held(it)).collect::<Vec<_>>()
        });
        match missing {
            Some(grants) if grants.is_empty() => Ruling::Allow,
            Some(grants) if grants.len() <= MAX_OFFERED => Ruling::Ask { reason, grants },
            _ => Ruling::Ask { reason, grants: Vec::from_iter(whole) },
        }
    }

    fn denying_rule(&self) -> Option<&str> {
        let deny = &self.policy.permissions.deny;
        if deny.is_empty() {
            return None;
        }
        let rule: RuleForPath =
            if self.analysis.only_reads() { RuleList::reading } else { RuleList::writing };
        let by_path = |target: &Target| target.find(|path| rule(deny, path));
        let by_program = self.analysis.loose.invocations().find_map(|words| deny.command(words));
        by_program.or_else(|| self.analysis.targets.iter().find_map(by_path))
    }

    /// Why the command needs the user's word whatever is granted.
    fn protection(&self) -> Option<String> {
        let places = &self.policy.places;
        let protection = |path: &Path| {
            if self.analysis.only_reads() {
                places.read_protection(path)
            } else if self.confinement() == Confinement::None {
                places.write_protection(path)
            } else {
                places.confined_protection(path)
            }
        };
        for target in &self.analysis.targets {
            if let Some(what) = target.find(protection) {
                return Some(target.describe_as(what));
            }
        }
        doubts::about_protected(places, &self.analysis)
    }

    fn irreversible_loss(&self) -> Option<String> {
        if self.analysis.only_reads() {
            return None;
        }
        let Policy { places, coverage, .. } = self.policy;
        let steps = steps(self.analysis.line, self.analysis.cwd, places.user_home());
        irreversible::reason_to_ask(places, coverage, &steps)
    }

    /// Whether the command names a file that the sandbox hides, or plainly writes to a protected
    /// one outside the session's folders.
    fn sandbox_would_block(&self) -> bool {
        let places = &self.policy.places;
        let CommandAnalysis { line, cwd, targets, .. } = &self.analysis;
        if targets.iter().any(|target| places.is_hidden(&target.real)) {
            return true;
        }
        let written = writes_only(line, cwd, places.user_home())
            .unwrap_or_else(|| redirection_targets(line, cwd, places.user_home()));
        written
            .iter()
            .any(|path| !places.is_inside(path) && places.write_protection(path).is_some())
    }
}

fn redirection_targets(line: &str, cwd: &Path, user_home: Option<&Path>) -> Vec<PathBuf> {
    let target = |step: Step| match step.kind {
        StepKind::Overwrite(word) | StepKind::Append(word) => {
            Some(resolve(&step.folder.join(word.path(user_home)?)))
        }
        StepKind::Run(_) => None,
    };
    steps(line, cwd, user_home).into_iter().filter_map(target).collect()
}

/// Joins the sentences that are present.
fn sentences(sentences: [Option<String>; 2]) -> Option<String> {
    sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}
