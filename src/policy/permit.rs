//! The rulings on all of one call's effects, taken together.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{Confined, Effect, Grant, Policy, Ruling, Verdict, resolve};
use crate::config::Mode;
use crate::workspace::sandbox::Confinement;

/// What one call may do. The agent reads from it whether to refuse or to ask. The tool then holds
/// it while it runs, for what no one could declare beforehand, such as a redirect's target.
#[derive(Clone)]
pub struct Permit {
    policy: Arc<Policy>,
    mode: Mode,
    verdicts: Arc<[(Effect, Verdict)]>,
    named_paths: Arc<OnceLock<Vec<PathBuf>>>,
    /// The call names something protected, so approving it covers what is protected inside that.
    reads_protected: bool,
}

/// What the user must be asked, on one card.
#[derive(PartialEq)]
pub struct Question {
    pub reason: Option<String>,
    /// What "always" would remember. It is empty unless grants would cover all that is asked.
    pub grants: Vec<Grant>,
}

impl Permit {
    /// Judges each effect. It looks at the file system, so it blocks.
    pub fn judge(policy: &Arc<Policy>, mode: Mode, effects: Vec<Effect>) -> Self {
        let reads_protected = effects.iter().any(
            |effect| matches!(effect, Effect::Read(path) if policy.is_protected(&resolve(path))),
        );
        let verdicts = effects.into_iter().map(|effect| {
            let verdict = policy.judge(mode, &effect);
            (effect, verdict)
        });
        Self {
            policy: Arc::clone(policy),
            mode,
            verdicts: verdicts.collect(),
            named_paths: Arc::default(),
            reads_protected,
        }
    }

    /// The same effects, judged again in the mode that holds now.
    pub fn judge_again(&self, mode: Mode) -> Self {
        Self::judge(&self.policy, mode, self.effects().cloned().collect())
    }

    /// Why the call must not run. A forbidden host among others costs only its own page.
    pub fn refusal(&self) -> Option<&str> {
        let has_open_host = self.verdicts.iter().any(|(effect, verdict)| {
            matches!(effect, Effect::Web { .. }) && !matches!(verdict.ruling, Ruling::Deny(_))
        });
        self.verdicts.iter().find_map(|(effect, verdict)| match (effect, &verdict.ruling) {
            (Effect::Web { .. }, _) if has_open_host => None,
            (_, Ruling::Deny(reason)) => Some(reason.as_str()),
            _ => None,
        })
    }

    pub fn question(&self) -> Option<Question> {
        let mut reasons = Vec::new();
        let mut offers = Vec::new();
        for (_, verdict) in self.verdicts.iter() {
            if let Ruling::Ask { reason, grants } = &verdict.ruling {
                reasons.extend(reason.as_deref());
                offers.push(grants.clone());
            }
        }
        if offers.is_empty() {
            return None;
        }
        let mut grants =
            if offers.iter().any(Vec::is_empty) { Vec::new() } else { offers.concat() };
        reasons.dedup();
        grants.sort();
        grants.dedup();
        Some(Question { reason: (!reasons.is_empty()).then(|| reasons.join(" ")), grants })
    }

    /// Whether the model may hear, unasked, why an edit cannot be made. The reason may quote the file.
    pub fn may_quote_files(&self) -> bool {
        self.written_paths().all(|path| {
            !matches!(self.policy.files().judge_read(self.mode, path), Ruling::Ask { .. })
        })
    }

    pub fn written_paths(&self) -> impl Iterator<Item = &Path> {
        self.effects().filter_map(|effect| match effect {
            Effect::Write(path) => Some(path.as_path()),
            _ => None,
        })
    }

    pub fn names_paths(&self) -> bool {
        self.verdicts.iter().any(|(_, verdict)| !verdict.named.is_empty())
    }

    /// The paths that the call's command may mean. The first use looks them up, and so blocks.
    pub fn named_paths(&self) -> &[PathBuf] {
        let look_up = || self.verdicts.iter().flat_map(|(_, it)| it.named.look_up()).collect();
        self.named_paths.get_or_init(look_up)
    }

    pub fn only_reads(&self) -> bool {
        self.verdicts.iter().all(|(_, verdict)| verdict.read_only)
    }

    /// Whether the call may change files that it has not named, as a command may.
    pub fn may_write_anywhere(&self) -> bool {
        self.verdicts.iter().any(|(effect, verdict)| {
            matches!(effect, Effect::Command { .. } | Effect::Tool { .. }) && !verdict.read_only
        })
    }

    pub fn confinement(&self) -> Confinement {
        let command =
            self.verdicts.iter().find(|(effect, _)| matches!(effect, Effect::Command { .. }));
        command.map_or(Confinement::None, |(_, verdict)| verdict.confinement)
    }

    /// The sandbox for the call's command. Call it after setting the command's environment, since
    /// it may add to that.
    pub fn confine(&self, command: &mut std::process::Command) -> io::Result<Option<Confined>> {
        let approved =
            self.verdicts.iter().find_map(|(effect, verdict)| match (effect, &verdict.ruling) {
                (Effect::Command { line, .. }, Ruling::Ask { .. }) => Some(line.as_str()),
                _ => None,
            });
        self.policy.confine(command, self.confinement(), approved)
    }

    /// The ports of the machine that the call opens to the sandbox.
    pub fn machine_ports(&self) -> Vec<u16> {
        let port = |effect: &Effect| match effect {
            Effect::MachinePort(port) => Some(*port),
            _ => None,
        };
        self.effects().filter_map(port).collect()
    }

    /// The ruling on a host that a running command asks the proxy for. It blocks.
    pub fn judge_host(&self, host: &str) -> Ruling {
        self.policy.permissions.judge_web(self.mode, host)
    }

    /// Saves the grant that such a ruling offered. It blocks.
    pub fn remember(&self, grant: &Grant) -> Result<(), String> {
        self.policy.remember(grant)
    }

    /// The editor's terminal is beyond the sandbox's reach, and has a PATH of its own.
    pub fn allows_editor_terminal(&self) -> bool {
        let was_judged_by_names = self.only_reads() && self.mode != Mode::FullAccess;
        self.confinement() == Confinement::None && !was_judged_by_names
    }

    /// The mode of what the call leaves to run later, unless it names another.
    pub fn inherited_mode(&self) -> Mode {
        self.mode
    }

    /// Whether a running call may go on to `host`. An `Err` is for the model.
    pub fn may_visit(&self, host: &str) -> Result<(), String> {
        let is_covered = self.effects().any(|effect| match effect {
            Effect::Web { host: declared } => is_same_site(declared, host),
            // A service may keep its answer anywhere.
            Effect::Service { .. } => true,
            _ => false,
        });
        match self.policy.permissions.judge_web(self.mode, host) {
            Ruling::Deny(reason) => Err(reason),
            Ruling::Ask { .. } if !is_covered => Err(format!(
                "{host} has not been approved. To ask the user, call web_extract with that URL."
            )),
            _ => Ok(()),
        }
    }

    /// Whether a search may open a file at all. Opening one of Talaria's databases could damage it.
    pub fn may_open(&self, real_path: &Path) -> bool {
        !self.policy.places.is_database(real_path)
    }

    /// Whether a search may show what it found in a file.
    pub fn may_show(&self, real_path: &Path) -> bool {
        let is_approved = self.reads_protected || self.mode == Mode::FullAccess;
        self.policy.files().may_search(real_path, is_approved)
    }

    fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.verdicts.iter().map(|(effect, _)| effect)
    }
}

fn is_same_site(one: &str, other: &str) -> bool {
    one.strip_prefix("www.").unwrap_or(one) == other.strip_prefix("www.").unwrap_or(other)
}
