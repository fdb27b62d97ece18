//! The `browser` toolset: a preset for Microsoft's Playwright MCP server with the user's Chromium.

use std::path::{Path, PathBuf};

use crate::config::{Config, Environment};
use crate::mcp::{ServerSpec, Transport};
use crate::workspace::chromium;

/// Its flags and tools change between versions.
const PACKAGE: &str = "@playwright/mcp@0.0.86";
const MAX_OUTPUT_BYTES: u64 = 100 << 20;

pub fn server(config: &Config) -> Option<ServerSpec> {
    if config.file.toolsets.browser != Some(true) {
        return None;
    }
    Some(ServerSpec::new(
        "browser".into(),
        transport(config).unwrap_or_else(Transport::Unsupported),
    ))
}

fn transport(config: &Config) -> Result<Transport, String> {
    let env = &*config.env;
    let table = &config.file.browser;
    let browser = match &table.executable {
        Some(name) => program(env, name, "browser.executable")?,
        None => chromium::find(env).ok_or(
            "no Chromium, Chrome or Edge was found; install one, or set browser.executable",
        )?,
    };
    let (command, mut args) = match &table.command {
        Some(name) => (program(env, name, "browser.command")?, Vec::new()),
        None => through_npx(env)?,
    };
    let sandbox = if chromium::can_sandbox() { "" } else { "no-" };
    args.extend([
        format!("--executable-path={}", browser.display()),
        format!("--{sandbox}sandbox"),
        // A profile in memory has none of the user's logins, and no lock for sessions to fight over.
        "--isolated".into(),
        // A page must not add tools of its own.
        "--no-webmcp".into(),
        "--codegen=none".into(),
        // It would answer each action with a file outside the project, which needs approval to read.
        "--snapshot-mode=none".into(),
        // Otherwise its screenshots and logs pile up in the project.
        format!("--output-dir={}", env.home.data.join("browser").display()),
        format!("--output-max-size={MAX_OUTPUT_BYTES}"),
    ]);
    args.extend((table.headless != Some(false)).then(|| "--headless".into()));
    args.extend(table.args.iter().cloned());
    Ok(Transport::Stdio { command: command.display().to_string(), args, env: Vec::new() })
}

fn through_npx(env: &Environment) -> Result<(PathBuf, Vec<String>), String> {
    // On Windows it is a batch file beside Node.js.
    let batch_file =
        || Some(env.which("node")?.with_file_name("npx.cmd")).filter(|it| it.is_file());
    let npx = env.which("npx").or_else(batch_file);
    let npx =
        npx.ok_or("npx was not found; install Node.js 20 or later, or set browser.command")?;
    // With no prefix, the project's .npmrc and node_modules would decide what runs.
    let prefix = format!("--prefix={}", env.home.config.display());
    let args = [&prefix, "--yes", "--prefer-offline", PACKAGE];
    Ok((npx, args.map(String::from).into()))
}

/// A name on `PATH`, or a path from the settings' folder. The project supplies neither.
fn program(env: &Environment, name: &Path, setting: &str) -> Result<PathBuf, String> {
    let found = match name.to_str() {
        Some(bare) if name.components().count() == 1 => env.which(bare),
        _ => Some(env.home.config.join(env.expand(name))).filter(|path| path.is_file()),
    };
    found.ok_or_else(|| format!("{} was not found; correct {setting}", name.display()))
}
