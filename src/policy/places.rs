//! The session's folders, and the places that need the user's word.

use std::path::{Path, PathBuf};

use super::command::options::listed;
use super::paths::resolve;
use crate::config::file::SandboxTable;
use crate::config::{Environment, other_agents};
use crate::workspace::sandbox;

/// These paths in the user's home are protected, and hidden from sandboxed commands too.
const CREDENTIALS_IN_HOME: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".password-store",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".local/share/keyrings",
    "Library/Keychains",
];

pub const CREDENTIAL_NAMES: &str = ".env .envrc .ssh .gnupg .aws .netrc _netrc .git-credentials .npmrc \
    .pypirc .pgpass .htpasswd .dev.vars id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk \
    id_ed25519_sk credentials.json credentials.toml secrets.json secrets.toml secrets.yaml \
    secrets.yml";
pub const CREDENTIAL_EXTENSIONS: &str = "env pem key p12 pfx jks keystore kdbx ppk";
const SAMPLE_MARKS: &str = "example sample template dist defaults";

/// Files and folders from which an editor, a shell or git takes commands to run unasked.
pub const GOVERNING_NAMES: &str = ".vscode .zed .idea .run .cursor .claude .codex .gemini \
    .devcontainer .husky .githooks .mcp.json .pre-commit-config.yaml .gitconfig .dir-locals.el \
    .nvim.lua .nvimrc .exrc .bashrc .bash_profile .profile .zshrc .zshenv .zprofile";

/// Every path here has its symlinks resolved.
pub struct Places {
    pub roots: Vec<PathBuf>,
    pub user_home: Option<PathBuf>,
    pub own_outputs: PathBuf,
    /// What this project's sandboxed commands have added to package caches.
    pub cache_store: PathBuf,
    data: PathBuf,
    /// Talaria's own folders, and its files that may be links to somewhere else.
    talaria: Vec<PathBuf>,
    /// The user's skills, in Talaria's home or another agent's, which are there to be read and run.
    pub skills: Vec<PathBuf>,
    credentials: Vec<PathBuf>,
    pub temp: Vec<PathBuf>,
    /// This and the fields below come from `[sandbox]`.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub network: bool,
    pub ports: Vec<u16>,
    wants_namespaces: bool,
}

impl Places {
    pub fn new(env: &Environment, table: &SandboxTable, roots: &[PathBuf], outputs: &Path) -> Self {
        let roots: Vec<_> = roots.iter().map(|root| resolve(root)).collect();
        let project = roots.first().unwrap_or(&env.cwd);
        let configured = |paths: &[PathBuf]| -> Vec<_> {
            let place = |path: &PathBuf| resolve(&project.join(env.expand(path)));
            paths.iter().map(place).collect()
        };
        let home = &env.home;
        let talaria = talaria_paths(env);
        let user_home = env.user_home.as_deref().map(resolve);
        let mut credentials = user_home.as_deref().map(credentials_in).unwrap_or_default();
        credentials.extend(configured(&table.deny_read));
        credentials.dedup();
        let skills = skill_folders(env, &talaria, &credentials, user_home.as_deref());
        let mut temp = vec![resolve(&env.temp_dir), resolve(Path::new("/tmp"))];
        temp.dedup();
        let project_digest = blake3::hash(project.as_os_str().as_encoded_bytes()).to_hex();
        Self {
            own_outputs: resolve(outputs),
            cache_store: resolve(&home.data).join("caches").join(&project_digest[..16]),
            data: resolve(&home.data),
            readable: configured(&table.allow_read),
            writable: configured(&table.allow_write),
            network: table.network,
            ports: table.ports.clone(),
            wants_namespaces: table.namespaces != Some(false),
            roots,
            talaria,
            skills,
            user_home,
            credentials,
            temp,
        }
    }

    pub fn user_home(&self) -> Option<&Path> {
        self.user_home.as_deref()
    }

    /// Whether the sandbox gets namespaces, which takes both the settings and the system.
    pub fn is_isolated(&self) -> bool {
        self.wants_namespaces && sandbox::isolation().is_ok()
    }

    pub fn is_inside(&self, real: &Path) -> bool {
        self.roots.iter().any(|root| real.starts_with(root))
    }

    pub fn is_in_skills(&self, path: &Path) -> bool {
        self.skills.iter().any(|folder| path.starts_with(folder))
    }

    /// What `path` is, if even reading it needs the user's word.
    pub fn read_protection(&self, path: &Path) -> Option<&'static str> {
        if path.starts_with(&self.own_outputs) || path.starts_with(&self.cache_store) {
            return None;
        }
        let names = self.names(path);
        if self.is_own(path) && !self.is_in_skills(path) {
            Some("one of Talaria's own files")
        } else if names.iter().any(|name| name == ".git") {
            Some("part of git's internals")
        } else if self.credentials.iter().any(|it| starts_like(path, it))
            || names.iter().any(|name| listed(".ssh .gnupg .aws", name))
            || names.last().is_some_and(|name| is_credential(name))
            || path.starts_with("/proc") && path.ends_with("environ")
        {
            Some("a file that may hold credentials")
        } else {
            None
        }
    }

    /// What `path` is, if changing it needs the user's word.
    pub fn write_protection(&self, path: &Path) -> Option<&'static str> {
        if let Some(what) = self.read_protection(path) {
            Some(what)
        } else if self.is_in_skills(path) && (self.is_own(path) || !self.is_inside(path)) {
            Some("part of a skill, which every session can use")
        } else if self.names(path).iter().any(|name| listed(GOVERNING_NAMES, name)) {
            Some("a file that decides what other programs run")
        } else {
            None
        }
    }

    /// Like `write_protection`, for a command in the sandbox, which cannot change the home's skills.
    pub fn confined_protection(&self, path: &Path) -> Option<&'static str> {
        if self.is_own(path) && self.is_in_skills(path) {
            self.read_protection(path)
        } else {
            self.write_protection(path)
        }
    }

    /// Whether `real` is one of Talaria's databases. Closing one anywhere in the process would drop
    /// SQLite's locks on it.
    pub fn is_database(&self, real: &Path) -> bool {
        let name = real.file_name().unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let is_in = |folder: &Path| {
            real.parent().is_some_and(|it| starts_like(it, folder) && starts_like(folder, it))
        };
        name.starts_with("index.db") && is_in(&self.data)
            || name.contains(".db") && is_in(&resolve(&self.data.join("sessions")))
    }

    /// Whether the sandbox keeps commands from reading `real`, which makes it protected too.
    pub fn is_hidden(&self, real: &Path) -> bool {
        self.hidden().any(|hidden| real.starts_with(hidden)) && self.read_protection(real).is_some()
    }

    pub fn holds_hidden(&self, folder: &Path) -> bool {
        self.hidden().any(|hidden| hidden.starts_with(folder))
    }

    /// Temp space for the sandboxed commands that cannot have the system's.
    pub fn private_temp(&self) -> PathBuf {
        self.own_outputs.join("tmp")
    }

    pub fn remove_private_temp(&self) {
        if std::fs::remove_dir_all(self.private_temp()).is_ok() {
            // This fails, as it should, while the folder holds kept output.
            let _ = std::fs::remove_dir(&self.own_outputs);
        }
    }

    /// Whether `path` is among Talaria's own files.
    pub fn is_own(&self, path: &Path) -> bool {
        // A session that was opened in a folder further in, such as `skills`, is meant to use it.
        let root = self.roots.iter().find(|root| path.starts_with(root));
        let opened_in = |own: &PathBuf| root.is_some_and(|it| it != own && it.starts_with(own));
        (self.talaria.iter()).any(|own| starts_like(path, own) && !opened_in(own))
    }

    /// The paths that the sandbox keeps commands from reading.
    pub fn hidden(&self) -> impl Iterator<Item = &PathBuf> {
        let is_opened =
            |path: &&PathBuf| self.readable.contains(path) || self.writable.contains(path);
        let credentials = self.credentials.iter().filter(move |it| !is_opened(it));
        self.talaria.iter().chain(credentials)
    }

    /// The names along `path`, from the session's folder on, as a lenient file system takes them.
    fn names(&self, path: &Path) -> Vec<String> {
        let mut roots = self.roots.iter().filter(|root| path.starts_with(root));
        let parent = roots.find_map(|root| root.parent());
        let within = parent.and_then(|it| path.strip_prefix(it).ok());
        let names = within.unwrap_or(path).iter().map(|it| it.to_string_lossy());
        names.map(|it| it.trim_end_matches(['.', ' ']).to_lowercase()).collect()
    }
}

fn talaria_paths(env: &Environment) -> Vec<PathBuf> {
    let home = &env.home;
    let paths = [
        &home.config,
        &home.data,
        &home.config_file(),
        &home.env_file(),
        &home.chatgpt_file(),
        &home.config.join("jobs.json"),
    ];
    paths.into_iter().flat_map(|path| link_and_target(path)).collect()
}

fn credentials_in(user_home: &Path) -> Vec<PathBuf> {
    let paths = CREDENTIALS_IN_HOME.iter().map(|name| user_home.join(name));
    let existing = paths.filter(|path| path.symlink_metadata().is_ok());
    existing.flat_map(|path| link_and_target(&path)).collect()
}

/// Skills can be read unasked, so a link in the place of their folder must not open anything hidden.
fn skill_folders(
    env: &Environment,
    talaria: &[PathBuf],
    credentials: &[PathBuf],
    user_home: Option<&Path>,
) -> Vec<PathBuf> {
    let mut skills = link_and_target(&env.home.config.join("skills")).to_vec();
    skills.retain(|folder| !talaria.iter().any(|own| own.starts_with(folder)));
    for folder in other_agents::skill_folders(env) {
        let folder = resolve(&folder);
        let overlaps = |hidden: &PathBuf| folder.starts_with(hidden) || hidden.starts_with(&folder);
        let holds_home = user_home.is_some_and(|home| home.starts_with(&folder));
        if !holds_home && !talaria.iter().chain(credentials).any(overlaps) {
            skills.push(folder);
        }
    }
    skills
}

/// Whether only its extension makes `name` look like a credential, as with `process.env`.
pub fn has_credential_extension(name: &str) -> bool {
    !listed(CREDENTIAL_NAMES, name)
        && name.rsplit_once('.').is_some_and(|(_, it)| listed(CREDENTIAL_EXTENSIONS, it))
}

fn is_credential(name: &str) -> bool {
    let is_sample = name.split('.').any(|it| listed(SAMPLE_MARKS, it));
    let is_env = name.starts_with(".env.") || name.ends_with(".env");
    if is_env {
        return !is_sample;
    }
    listed(CREDENTIAL_NAMES, name) || has_credential_extension(name)
}

/// `starts_with`, whatever the case, since many file systems ignore it.
fn starts_like(path: &Path, start: &Path) -> bool {
    let mut names = path.iter();
    start.iter().all(|name| names.next().is_some_and(|it| it.eq_ignore_ascii_case(name)))
}

/// Both places that `path` stands for. To protect a link, it must not be replaced and its target
/// must not be read.
pub fn link_and_target(path: &Path) -> [PathBuf; 2] {
    let link = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => resolve(path),
    };
    let target = if link.is_symlink() { resolve(&link) } else { link.clone() };
    [link, target]
}
