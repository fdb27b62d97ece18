//! What the user has said: the rules in `[permissions]`, and the grants. Tools and hosts are judged
//! by these alone.

use std::path::{Path, PathBuf};

use super::effect::{Ruling, ask, refuse_by_rule, refuse_in_plan, unusable_grants};
use super::grants::{Grant, GrantFile};
use super::rules::{self, ListKind, RuleList};
use crate::config::file::PermissionsTable;
use crate::config::{Environment, Mode};

pub struct Permissions {
    /// The folder to which grants belong, with its symlinks resolved.
    pub project: PathBuf,
    pub allow: RuleList,
    pub deny: RuleList,
    grants: GrantFile,
}

impl Permissions {
    pub fn new(
        table: &PermissionsTable,
        env: &Environment,
        project: &Path,
    ) -> Result<Self, String> {
        Ok(Self {
            project: project.to_owned(),
            allow: RuleList::parse(ListKind::Allow, &table.allow, env, project)?,
            deny: RuleList::parse(ListKind::Deny, &table.deny, env, project)?,
            grants: GrantFile::in_folder(&env.home.config),
        })
    }

    /// The grants that apply to this project, in a stable order.
    pub fn grants(&self) -> Result<Vec<Grant>, String> {
        self.grants.for_project(&self.project)
    }

    pub fn remember(&self, grant: &Grant) -> Result<(), String> {
        self.grants.change(|grants| grants.push(grant.clone()))
    }

    pub fn revoke(&self, grant: &Grant) -> Result<(), String> {
        self.grants.change(|grants| grants.retain(|it| it != grant))
    }

    pub fn refuse_tool(&self, name: &str) -> Option<Ruling> {
        self.deny.tool(name).map(refuse_by_rule)
    }

    pub fn judge_tool(&self, mode: Mode, name: &str, read_only: bool) -> Ruling {
        if let Some(refusal) = self.refuse_tool(name) {
            refusal
        } else if mode == Mode::Plan && !read_only {
            refuse_in_plan("This tool may change something, so it cannot be used")
        } else if mode == Mode::FullAccess || self.allow.tool(name).is_some() {
            Ruling::Allow
        } else {
            let name = name.to_owned();
            self.ask_unless_granted(Grant::Tool { name }, None)
        }
    }

    pub fn judge_web(&self, mode: Mode, host: &str) -> Ruling {
        let host = rules::host_name(host);
        if let Some(rule) = self.deny.web(&host) {
            refuse_by_rule(rule)
        } else if mode == Mode::FullAccess || self.allow.web(&host).is_some() {
            Ruling::Allow
        } else {
            self.ask_unless_granted(Grant::Web { host }, None)
        }
    }

    pub fn judge_service(&self, host: &str) -> Ruling {
        self.deny.web(&rules::host_name(host)).map_or(Ruling::Allow, refuse_by_rule)
    }

    pub fn ask_unless_granted(&self, grant: Grant, reason: Option<String>) -> Ruling {
        match self.grants() {
            Ok(grants) if grants.contains(&grant) => Ruling::Allow,
            Ok(_) => Ruling::Ask { reason, grants: vec![grant] },
            Err(fault) => ask(unusable_grants(&fault)),
        }
    }
}
