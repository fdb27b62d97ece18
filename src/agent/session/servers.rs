//! The MCP servers that the configuration names, and what they are given.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Options;
use crate::agent::Services;
use crate::base::secrets::Secrets;
use crate::config::Config;
use crate::config::file::McpTable;
use crate::config::references::unset_in;
use crate::mcp::{self, ServerSpec, ToolFilter, Transport};
use crate::policy;

pub fn mcp_context(services: &Services, config: &Arc<Config>, folders: &[PathBuf]) -> mcp::Context {
    let http = services.http.clone();
    let network = Arc::clone(config);
    mcp::Context {
        processes: services.processes.clone(),
        cwd: folders.first().cloned().unwrap_or_default(),
        roots: folders.to_vec(),
        env: Arc::clone(&config.child_env),
        http: Arc::new(move || http.client(&network)),
        credentials: services.env.home.mcp_credentials(),
    }
}

/// The configured servers and the entry point's own, which win where a name is in both.
pub fn for_session(config: &Config, options: &Options) -> Vec<ServerSpec> {
    if config.file.toolsets.mcp == Some(false) {
        return Vec::new();
    }
    let own = &options.mcp_servers;
    let mut specs = servers_in(config, options.folders.first().unwrap_or(&config.env.cwd));
    specs.retain(|spec| own.iter().all(|own| own.name != spec.name));
    specs.extend_from_slice(own);
    specs
}

/// The configured servers of the folder that Talaria was started in.
pub fn configured_servers(config: &Config) -> Vec<ServerSpec> {
    servers_in(config, &config.env.cwd)
}

/// The tables that name no project, or the one in `cwd`.
pub fn tables_in<'a>(
    config: &'a Config,
    cwd: &Path,
) -> impl Iterator<Item = (&'a String, &'a McpTable)> {
    let is_here =
        |project: &PathBuf| policy::resolve(&config.env.expand(project)) == policy::resolve(cwd);
    config
        .file
        .mcp_servers
        .iter()
        .filter(move |(_, table)| table.project.as_ref().is_none_or(is_here))
}

fn servers_in(config: &Config, cwd: &Path) -> Vec<ServerSpec> {
    let pairs =
        |map: &std::collections::BTreeMap<String, String>| map.clone().into_iter().collect();
    let specs = tables_in(config, cwd).map(|(name, table)| ServerSpec {
        name: name.clone(),
        oauth: table.oauth.clone(),
        call_timeout: table.timeout.map(|seconds| seconds.0),
        filter: ToolFilter {
            include: table.include_tools.clone(),
            exclude: table.exclude_tools.clone(),
        },
        transport: match (table.command.clone(), table.url.clone()) {
            _ if let Some(cause) = unset_in(&table.env).or_else(|| unset_in(&table.headers)) => {
                Transport::Unsupported(cause)
            }
            (Some(command), None) => {
                Transport::Stdio { command, args: table.args.clone(), env: pairs(&table.env) }
            }
            (None, Some(url)) => Transport::Http { url, headers: pairs(&table.headers) },
            _ => Transport::Unsupported("give it either `command` or `url` in config.toml".into()),
        },
    });
    let preset = super::browser::server(config)
        .filter(|preset| !config.file.mcp_servers.contains_key(&preset.name));
    specs.chain(preset).collect()
}

pub fn secrets_of(specs: &[ServerSpec]) -> Secrets {
    let mut secrets = Secrets::default();
    for spec in specs {
        let named = match &spec.transport {
            Transport::Stdio { env, args, .. } => {
                secrets.add_from_arguments(args);
                env
            }
            Transport::Http { headers, url } => {
                secrets.add_from_url(url);
                headers
            }
            Transport::Unsupported(_) => continue,
        };
        named.iter().for_each(|(name, value)| secrets.add_if_named_so(name, value));
    }
    secrets
}
