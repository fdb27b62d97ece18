//! The sandbox's rules for one command, as they follow from the session's places.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::caches::{self, Cache};
use super::command::loose::LooseParse;
use super::command::names;
use super::paths::resolve;
use super::places::{GOVERNING_NAMES, Places, link_and_target};
use super::repository::Repository;
use super::rules::RuleList;
use crate::base::private;
use crate::workspace::sandbox::{Confinement, Rules, Sandbox, Sandboxes};

/// The sandbox that a command is to enter, and what it was made from.
pub struct Confined {
    pub sandbox: Arc<Sandbox>,
    pub rules: Rules,
    /// What would be read-only if it existed. Nothing can stop a command from making it.
    pub unguarded: Vec<PathBuf>,
}

/// Makes the sandbox for a session's commands.
pub struct Confiner<'a> {
    pub places: &'a Places,
    pub deny: &'a RuleList,
    pub sandboxes: &'a Sandboxes,
}

impl Confiner<'_> {
    /// Call it after setting the command's folder and environment, since it reads and adds to them.
    /// `approved` is the command's line, if the user was asked about a protected file that it names.
    pub fn confine(
        &self,
        command: &mut Command,
        confinement: Confinement,
        approved: Option<&str>,
    ) -> io::Result<Option<Confined>> {
        let mut rules = match confinement {
            Confinement::None => return Ok(None),
            Confinement::ReadOnly => self.rules_for_reading(),
            Confinement::Workspace => self.rules_for_writing(command, approved),
        };
        let places = self.places;
        let mut temp = places.temp[0].clone();
        if !rules.writable.contains(&temp) {
            temp = places.private_temp();
            private::create_dir(&temp)?;
            command.env("TMPDIR", &temp);
            rules.writable.push(temp.clone());
        }
        if rules.read_only {
            // To compare a file, Git LFS stores a copy of it.
            set_git_config(command, "lfs.storage", &temp.join("lfs"));
            return Ok(Some(self.confined(rules)?));
        }

        let caches = self.caches_outside(command, &rules);
        if rules.is_isolated {
            rules.caches = self.caches_to_layer(&caches, command, &rules);
        }
        let spare = places.cache_store.join("spare");
        private::create_dir(&spare)?;
        rules.writable.push(spare.clone());
        let is_online = rules.network || rules.is_isolated;
        let confined = self.confined(rules)?;
        for cache in caches {
            if confined.sandbox.has_layer_over(&cache.folder) {
                cache.use_layer(command);
            } else {
                cache.redirect(command, &spare, is_online);
            }
        }
        Ok(Some(confined))
    }

    fn confined(&self, rules: Rules) -> io::Result<Confined> {
        let is_unguarded = |path: &&PathBuf| rules.is_isolated && path.symlink_metadata().is_err();
        let unguarded = rules.guarded.iter().filter(is_unguarded).cloned().collect();
        Ok(Confined { sandbox: self.sandboxes.get(&rules)?, rules, unguarded })
    }

    fn rules_for_reading(&self) -> Rules {
        let places = self.places;
        let readable = places.readable.iter().chain(&places.roots).chain(&places.skills);
        Rules {
            // A recursive reader names none of what it reads, so rules cannot stop it by its words.
            unreadable: places.hidden().cloned().chain(self.deny.whole_reads()).collect(),
            readable: readable.chain([&places.own_outputs, &places.cache_store]).cloned().collect(),
            cache_store: places.cache_store.clone(),
            read_only: true,
            is_isolated: places.is_isolated(),
            ..Rules::default()
        }
    }

    fn rules_for_writing(&self, command: &Command, approved: Option<&str>) -> Rules {
        let places = self.places;
        let mut rules =
            Rules { read_only: false, network: places.network, ..self.rules_for_reading() };
        if rules.is_isolated {
            // Landlock would have to close the folder around an absent one, with nothing to hide.
            rules.unreadable.retain(|it| places.is_own(it) || it.symlink_metadata().is_ok());
        } else if cfg!(target_os = "linux") {
            // Landlock alone would close the project's own folders around what a rule names.
            let forbidden = self.deny.whole_reads().into_iter().filter(|it| !places.is_inside(it));
            rules.unreadable = places.hidden().cloned().chain(forbidden).collect();
        }
        // Temp space that holds a home cannot be granted whole.
        let temp = places.temp.iter().filter(|folder| {
            let holds_home = places.user_home.as_ref().is_some_and(|it| it.starts_with(folder));
            !holds_home && !places.holds_hidden(folder)
        });
        rules.writable = temp.chain(&places.roots).chain(&places.writable).cloned().collect();

        let mut governing = Vec::new();
        for root in &places.roots {
            let names = GOVERNING_NAMES.split_whitespace().chain([".envrc"]);
            governing.extend(names.map(|name| root.join(name)));
            if let Some(repository) = self.repository_of(root) {
                governing.extend(repository.governing());
                // Without namespaces, its hooks would be open to a session that was not given them.
                if rules.is_isolated || cfg!(target_os = "macos") {
                    rules.writable.push(repository.common);
                }
            }
        }
        let named = approved.map(|line| paths_in(line, command)).unwrap_or_default();
        let is_opened = |path: &PathBuf| {
            places.writable.contains(path)
                || places.roots.iter().any(|root| root.starts_with(path))
                || named.iter().any(|it| it.starts_with(path))
        };
        rules.guarded = governing.iter().flat_map(|path| link_and_target(path)).collect();
        rules.guarded.dedup();
        rules.guarded.retain(|path| !is_opened(path));
        let forbidden = self.deny.whole_writes();
        rules.writable.retain(|path| !forbidden.iter().any(|it| path.starts_with(it)));
        rules.guarded.extend(forbidden);
        rules
    }

    /// The project's repository. One that spans the whole home holds the user's settings, so it
    /// counts only if the session was opened in the home itself.
    fn repository_of(&self, root: &Path) -> Option<Repository> {
        Repository::around(root)
            .filter(|it| it.top == root || self.places.user_home() != Some(it.top.as_path()))
    }

    /// The caches that the command could not write anyway, and that it may see.
    fn caches_outside(&self, command: &Command, rules: &Rules) -> Vec<Cache> {
        let home = self.places.user_home();
        let mut caches = home.map(|home| caches::of(command, home)).unwrap_or_default();
        caches.retain(|cache| !rules.writable.iter().any(|open| cache.folder.starts_with(open)));
        caches
    }

    fn caches_to_layer(&self, caches: &[Cache], command: &Command, rules: &Rules) -> Vec<PathBuf> {
        let mut layered = Vec::<PathBuf>::new();
        for cache in caches {
            let folder = &cache.folder;
            // A layer would swallow the writes that are meant for a real folder inside it.
            let mut real = rules.writable.iter().chain(&self.places.user_home);
            let is_in_the_way = real.any(|it| it.starts_with(folder))
                || layered.iter().any(|it| folder.starts_with(it) || it.starts_with(folder))
                || rules.cache_store.starts_with(folder)
                || rules.unreadable.iter().any(|it| folder.starts_with(it));
            if !is_in_the_way && cache.exists_or_is_made(command) {
                layered.push(folder.clone());
            }
        }
        layered
    }
}

/// Tells the model what the sandbox allows.
pub fn describe(places: &Places) -> String {
    let network = if places.network {
        "The network is open."
    } else if places.is_isolated() {
        "Your commands and jobs share a private localhost, whose ports are forwarded to the \
         user. Other hosts are reached through the proxy that is set, and the user is asked \
         about each new one. Package managers work."
    } else {
        "There is no network, not even localhost."
    };
    format!(
        "Commands run in a sandbox that writes only in the session's folders and temp space. {network}"
    )
}

fn paths_in(line: &str, command: &Command) -> Vec<PathBuf> {
    let folder = command.get_current_dir().unwrap_or(Path::new("/"));
    let names = [names::pieces(line), LooseParse::of(line).patterns].concat();
    names.iter().map(|name| resolve(&folder.join(&name.text))).collect()
}

/// Adds a setting after any that the environment already gives git.
fn set_git_config(command: &mut Command, key: &str, value: &Path) {
    let count = caches::variable(command, "GIT_CONFIG_COUNT");
    let count = count.and_then(|it| it.to_str()?.parse::<u16>().ok()).unwrap_or(0);
    command.env(format!("GIT_CONFIG_KEY_{count}"), key);
    command.env(format!("GIT_CONFIG_VALUE_{count}"), value);
    command.env("GIT_CONFIG_COUNT", (u32::from(count) + 1).to_string());
}
