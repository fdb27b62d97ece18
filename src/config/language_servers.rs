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
/// For each language, the best comes first.
const PRESETS: &[ServerPreset] = &[
    preset("ty", "ty server", PYTHON),
    preset("pyrefly", "pyrefly lsp", PYTHON),
    preset("basedpyright", "basedpyright-langserver --stdio", PYTHON),
    preset("pyright", "pyright-langserver --stdio", PYTHON),
    preset("ruff", "ruff server", PYTHON),
    preset("typescript-language-server", "typescript-language-server --stdio", TYPESCRIPT),
    preset("typescript", "tsc --lsp --stdio", TYPESCRIPT),
    preset("rust-analyzer", "rust-analyzer", "rs"),
    preset("gopls", "gopls", "go"),
    preset("clangd", "clangd", "c h cc cpp cxx hpp"),
    preset("lua-language-server", "lua-language-server", "lua"),
    preset("ruby-lsp", "ruby-lsp", "rb"),
    preset("intelephense", "intelephense --stdio", "php"),
    preset("sourcekit-lsp", "sourcekit-lsp", "swift"),
];

struct ServerPreset {
    name: &'static str,
    command_line: &'static str,
    /// The extensions of the files that it serves, between spaces.
    extensions: &'static str,
}

const fn preset(
    name: &'static str,
    command_line: &'static str,
    extensions: &'static str,
) -> ServerPreset {
    ServerPreset { name, command_line, extensions }
}

/// The servers that the user has named. An empty table stands for every preset that is installed.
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
        let serves = |server: &LanguageServer| server.extensions.iter().any(|own| own == extension);
        let is_installed = |server: &LanguageServer| server.program(env).is_some();
        if self.0.is_empty() {
            let presets =
                PRESETS.iter().flat_map(|preset| ServerTable::default().resolve(preset.name));
            return presets.filter(serves).find(is_installed);
        }
        let named: Vec<_> = self.0.iter().filter(|server| serves(server)).collect();
        let installed = named.iter().find(|server| is_installed(server));
        installed.or(named.first()).copied().cloned()
    }
}

impl LanguageServer {
    /// Finds the server's program. A relative path is not looked for, since a project could supply
    /// it.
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
    fn resolve(mut self, name: &str) -> Result<LanguageServer, String> {
        if let Some(preset) = PRESETS.iter().find(|preset| preset.name == name) {
            let mut words = preset.command_line.split(' ').map(String::from);
            self.command = self.command.or(words.next());
            self.args.get_or_insert_with(|| words.collect());
            self.extensions
                .get_or_insert_with(|| preset.extensions.split(' ').map(String::from).collect());
        }
        let (Some(command), Some(extensions)) = (self.command, self.extensions) else {
            let presets = Vec::from_iter(PRESETS.iter().map(|preset| preset.name)).join(", ");
            return Err(format!(
                "the language server `{name}` needs `command` and `extensions`, or one of these names: {presets}"
            ));
        };
        Ok(LanguageServer {
            name: name.to_owned(),
            command,
            args: self.args.unwrap_or_default(),
            sandbox: self.sandbox.unwrap_or(true),
            idle_timeout: self.idle_timeout.map_or(IDLE_TIMEOUT, |seconds| seconds.0),
            extensions: extensions
                .iter()
                .map(|typed| typed.trim_start_matches('.').to_owned())
                .collect(),
        })
    }
}
