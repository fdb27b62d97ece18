//! Where package managers keep what they download, and how a sandboxed one gets to write there.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::paths::resolve;

const PNPM_STORE: &str = "npm_config_store_dir";

pub struct Cache {
    pub folder: PathBuf,
    /// The program that would make the folder. With none, any might.
    program: Option<&'static str>,
    /// The environment variable that moves the folder. It is empty if none does.
    variable: &'static str,
    redirect: Redirect,
}

/// When a cache that has no layer is swapped, through its variable, for a folder of Talaria's.
#[derive(Clone, Copy, PartialEq)]
enum Redirect {
    /// Its program needs to write even when it downloads nothing.
    Always,
    /// With no network, the real cache is of more use, although it is read-only.
    IfOnline,
    /// The variable moves settings too.
    Never,
}

/// The caches that `command` would use. A folder comes before those inside it.
pub fn of(command: &Command, home: &Path) -> Vec<Cache> {
    use Redirect::{Always, IfOnline, Never};

    let folder_in = |name| variable(command, name).map(PathBuf::from).filter(|it| it.is_absolute());
    let shared = folder_in("XDG_CACHE_HOME").unwrap_or(home.join(".cache"));
    let data = folder_in("XDG_DATA_HOME").unwrap_or(home.join(".local/share"));
    let go_path = variable(command, "GOPATH").and_then(|it| std::env::split_paths(it).next());
    let go = go_path.filter(|it| it.is_absolute()).unwrap_or(home.join("go")).join("pkg");
    let pnpm = folder_in("PNPM_HOME").unwrap_or(data.join("pnpm")).join("store");
    let table = [
        (None, "XDG_CACHE_HOME", shared.clone(), Never),
        (Some("cargo"), "CARGO_HOME", home.join(".cargo"), Never),
        (Some("npm"), "npm_config_cache", home.join(".npm"), Always),
        (Some("pnpm"), PNPM_STORE, pnpm, Never),
        (Some("yarn"), "YARN_CACHE_FOLDER", shared.join("yarn"), IfOnline),
        (Some("yarn"), "YARN_GLOBAL_FOLDER", home.join(".yarn/berry"), IfOnline),
        (Some("pip"), "PIP_CACHE_DIR", shared.join("pip"), Always),
        (Some("uv"), "UV_CACHE_DIR", shared.join("uv"), Always),
        (Some("uv"), "UV_TOOL_DIR", data.join("uv/tools"), IfOnline),
        (Some("go"), "GOCACHE", shared.join("go-build"), Always),
        // Go keeps its checksums beside the modules.
        (Some("go"), "", go.clone(), Never),
        (Some("go"), "GOMODCACHE", go.join("mod"), IfOnline),
    ];
    let cache = |(program, variable, default, redirect)| {
        let folder = resolve(&folder_in(variable).unwrap_or(default));
        Cache { folder, program, variable, redirect }
    };
    table.into_iter().map(cache).collect()
}

impl Cache {
    /// A layer needs a folder to lie on, so this makes one that the program would have made.
    pub fn exists_or_is_made(&self, command: &Command) -> bool {
        let is_installed = |program| {
            let mut folders = variable(command, "PATH").into_iter().flat_map(std::env::split_paths);
            folders.any(|folder| folder.join(program).is_file())
        };
        self.folder.is_dir()
            || self.program.is_none_or(is_installed)
                && std::fs::create_dir_all(&self.folder).is_ok()
    }

    /// No hard link leads from a layer to the project, which two programs must be told.
    pub fn use_layer(&self, command: &mut Command) {
        if self.variable == "UV_CACHE_DIR" {
            command.env("UV_LINK_MODE", "copy");
        }
        // pnpm would start a new store, and then refuse the modules from its usual one. npm warns
        // about this variable, so other projects go without it.
        if self.variable == PNPM_STORE && runs_in_pnpm_project(command) {
            command.env(PNPM_STORE, &self.folder);
            command.env("pnpm_config_store_dir", &self.folder);
        }
    }

    /// Sends the program to a folder in `spare`, if it cannot do with a cache that is read-only.
    pub fn redirect(&self, command: &mut Command, spare: &Path, is_online: bool) {
        if self.redirect == Redirect::Always || self.redirect == Redirect::IfOnline && is_online {
            command.env(self.variable, spare.join(self.variable.to_lowercase()));
        }
    }
}

fn runs_in_pnpm_project(command: &Command) -> bool {
    let mut folders = command.get_current_dir().into_iter().flat_map(Path::ancestors);
    folders.any(|folder| folder.join("pnpm-lock.yaml").exists())
}

pub fn variable<'a>(command: &'a Command, name: &str) -> Option<&'a OsStr> {
    command.get_envs().find(|(it, _)| it.eq_ignore_ascii_case(name))?.1
}
