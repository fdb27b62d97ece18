//! The process's surroundings, read once at start and passed down from there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::base::bash_paths;
use crate::base::secrets::IssuedKeys;

#[derive(Clone)]
pub struct Environment {
    pub vars: BTreeMap<OsString, OsString>,
    /// The process's folder. Sessions have their own.
    pub cwd: PathBuf,
    pub user_home: Option<PathBuf>,
    pub temp_dir: PathBuf,
    pub executable: PathBuf,
    pub home: Home,
    /// The only part that changes: the keys that commands and sign-ins have given this process.
    pub issued_keys: IssuedKeys,
}

/// Talaria's own folders. `TALARIA_HOME` makes them one.
#[derive(Clone, Debug)]
pub struct Home {
    /// What the user writes or grants: settings, keys, instructions, commands, permissions.
    pub config: PathBuf,
    /// What Talaria writes: sessions, checkpoints, logs.
    pub data: PathBuf,
}

impl Environment {
    pub fn capture() -> Result<Self, String> {
        let vars: BTreeMap<_, _> = std::env::vars_os().collect();
        let user_home = std::env::home_dir();
        // An editor may start us in a folder that is gone; sessions bring their own.
        let cwd = std::env::current_dir().unwrap_or_else(|_| std::env::temp_dir());
        let home = match std::env::var_os("TALARIA_HOME") {
            Some(path) if !path.is_empty() => {
                Home::at(cwd.join(expand_tilde(Path::new(&path), user_home.as_deref())))
            }
            _ => Home::platform()?,
        };
        Ok(Self {
            vars,
            cwd,
            user_home,
            temp_dir: std::env::temp_dir(),
            executable: std::env::current_exe().unwrap_or_else(|_| "talaria".into()),
            home,
            issued_keys: IssuedKeys::default(),
        })
    }

    /// A machine with no variables, all of which lies in `root`.
    #[cfg(test)]
    pub fn in_folder(root: &Path) -> Self {
        Self {
            vars: BTreeMap::new(),
            cwd: root.into(),
            user_home: Some(root.into()),
            temp_dir: root.into(),
            executable: "talaria".into(),
            home: Home::at(root.join("talaria")),
            issued_keys: IssuedKeys::default(),
        }
    }

    /// A variable's value, unless it is blank.
    pub fn var(&self, name: &str) -> Option<&str> {
        let (_, value) = self.vars.iter().find(|(known, _)| is_same_variable(known, name))?;
        let value = value.to_str()?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// `path` with `~` expanded, and in this system's form if it was written for Git Bash.
    pub fn expand(&self, path: &Path) -> PathBuf {
        bash_paths::native_with_temp(expand_tilde(path, self.user_home.as_deref()), &self.temp_dir)
    }

    /// Finds a program on `PATH`. Relative entries are skipped: they would let a project supply it.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
        self.program_folders()
            .map(|folder| folder.join(&file))
            .find(|candidate| candidate.is_file())
    }

    /// The path by which an editor should start Talaria. A link on `PATH` outlasts an upgrade, and
    /// the versioned folder that it leads to may not.
    pub fn lasting_executable(&self) -> PathBuf {
        let leads_here = |link: &PathBuf| {
            link.canonicalize()
                .is_ok_and(|real| self.executable.canonicalize().is_ok_and(|own| own == real))
        };
        self.which("talaria").filter(leads_here).unwrap_or_else(|| self.executable.clone())
    }

    /// `PATH` without its relative entries.
    pub fn absolute_path(&self) -> Option<OsString> {
        std::env::join_paths(self.program_folders()).ok().filter(|path| !path.is_empty())
    }

    fn program_folders(&self) -> impl Iterator<Item = PathBuf> {
        let path = self.vars.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        path.into_iter()
            .flat_map(|(_, path)| std::env::split_paths(path))
            .filter(|folder| folder.is_absolute())
    }
}

impl Home {
    pub fn at(folder: PathBuf) -> Self {
        Self { config: folder.clone(), data: folder }
    }

    fn platform() -> Result<Self, String> {
        let base = etcetera::choose_base_strategy()
            .map_err(|_| "no home folder was found; set TALARIA_HOME to a folder of your choice")?;
        Ok(Self {
            config: base.config_dir().join("talaria"),
            data: base.data_dir().join("talaria"),
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn env_file(&self) -> PathBuf {
        self.config.join(".env")
    }

    /// The sign-in with ChatGPT.
    pub fn chatgpt_file(&self) -> PathBuf {
        self.config.join("chatgpt.json")
    }

    /// OAuth tokens for MCP servers.
    pub fn mcp_credentials(&self) -> PathBuf {
        self.config.join("mcp-credentials")
    }

    pub fn logs(&self) -> PathBuf {
        self.data.join("logs")
    }

    /// Whole tool outputs that were too long for the model, in a folder for each session.
    pub fn outputs(&self) -> PathBuf {
        self.data.join("outputs")
    }
}

/// Windows ignores the case of variables' names.
pub(super) fn is_same_variable(name: &OsStr, other: &str) -> bool {
    name == other || (cfg!(windows) && name.eq_ignore_ascii_case(other))
}

fn expand_tilde(path: &Path, user_home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
