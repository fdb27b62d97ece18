//! `[language_servers]`, and the presets that it can name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::Environment;
use super::file::Seconds;

const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const PYTHON: &str = "py pyi";
const TYPESCRIPT: &str = "ts tsx mts cts js jsx mjs cjs";
/// A name, a command and the extensions that it serves. For each language, the best comes first.
const PRESETS: &[(&str, &str, &str)] = &[
    ("ty", "ty server", PYTHON),
    ("pyrefly", "pyrefly lsp", PYTHON),
    ("basedpyright", "basedpyright-langserver --stdio", PYTHON),
    ("pyright", "pyright-langserver --stdio", PYTHON),
    ("ruff", "ruff server", PYTHON),
    ("typescript-language-server", "typescript-language-server --stdio", TYPESCRIPT),
    ("typescript", "tsc --lsp --stdio", TYPESCRIPT),
    ("rust-analyzer", "rust-analyzer", "rs"),
    ("gopls", "gopls", "go"),
    ("clangd", "clangd", "c h cc cpp cxx hpp"),
    ("lua-language-server", "lua-language-server", "lua"),
    ("ruby-lsp", "ruby-lsp", "rb"),
    ("intelephense", "intelephense --stdio", "php"),
    ("sourcekit-lsp", "sourcekit-lsp", "swift"),
];

/// With no server in it, it stands for every preset that is installed.
#[derive(Clone, Deserialize)]
#[serde(try_from = "BTreeMap<String, ServerTable>")]
pub struct LanguageServers(Vec<LanguageServer>);

#[derive(Clone)]
pub struct LanguageServer {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
    pub sandbox: bool,
    pub idle_timeout: Duration,
    extensions: Vec<String>,
}

/// What is not set comes from the preset of the table's name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerTable {
    command: Option<String>,
    args: Option<Vec<String>>,
    extensions: Option<Vec<String>>,
    sandbox: Option<bool>,
    idle_timeout: Option<Seconds>,
}

impl LanguageServers {
    /// The one server for this file's language: the first that is installed, or else the first that
    /// the user named, so that they hear it is missing. It reads the disk.
    pub fn for_file(&self, path: &Path, env: &Environment) -> Option<LanguageServer> {
        let extension = path.extension()?.to_str()?;
        let serves = |server: &&LanguageServer| server.extensions.iter().any(|it| it == extension);
        let presets = PRESETS.iter().filter(|_| self.0.is_empty());
        let presets =
            Vec::from_iter(presets.flat_map(|(name, ..)| ServerTable::default().resolve(name)));
        let mut candidates = self.0.iter().chain(&presets).filter(serves);
        let installed = candidates.find(|server| server.program(env).is_some());
        installed.or_else(|| self.0.iter().find(serves)).cloned()
    }
}

impl LanguageServer {
    /// A relative path is not looked for, since a project could supply it.
    pub fn program(&self, env: &Environment) -> Option<PathBuf> {
        let path = env.expand(Path::new(&self.command));
        if path.is_absolute() { path.is_file().then_some(path) } else { env.which(&self.command) }
    }
}

impl TryFrom<BTreeMap<String, ServerTable>> for LanguageServers {
    type Error = String;

    fn try_from(tables: BTreeMap<String, ServerTable>) -> Result<Self, String> {
        let servers = tables.into_iter().map(|(name, table)| table.resolve(&name));
        Ok(Self(servers.collect::<Result<_, _>>()?))
    }
}

impl ServerTable {
    fn resolve(self, name: &str) -> Result<LanguageServer, String> {
        let words = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
        let preset = PRESETS.iter().find(|(preset, ..)| *preset == name);
        let (command, args) =
            preset.map(|(_, line, _)| line.split_once(' ').unwrap_or((line, ""))).unzip();
        let extensions = self.extensions.or(preset.map(|(.., extensions)| words(extensions)));
        let (Some(command), Some(extensions)) =
            (self.command.or(command.map(String::from)), extensions)
        else {
            let presets = Vec::from_iter(PRESETS.iter().map(|(name, ..)| *name)).join(", ");
            return Err(format!(
                "the language server `{name}` needs `command` and `extensions`, or one of these names: {presets}"
            ));
        };
        Ok(LanguageServer {
            name: name.to_owned(),
            command,
            args: self.args.or(args.map(words)).unwrap_or_default(),
            sandbox: self.sandbox.unwrap_or(true),
            idle_timeout: self.idle_timeout.map_or(IDLE_TIMEOUT, |seconds| seconds.0),
            extensions: extensions.iter().map(|it| it.trim_start_matches('.').to_owned()).collect(),
        })
    }
}
