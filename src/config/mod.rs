//! Settings, resolved once from variables, `.env` and `config.toml`, in that order of precedence.
//! A project folder supplies none of them.

pub mod chatgpt;
mod choices;
pub mod dotenv;
mod env;
pub mod file;
pub mod gateway;
mod language_servers;
pub mod mcp;
pub mod other_agents;
mod parse;
pub mod presets;
mod providers;
pub mod references;
pub mod save;
pub mod web;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::str::FromStr;
use std::sync::Arc;

use crate::base::secrets::Secrets;
pub use choices::{ApiMode, Effort, Mode, ToolCalls};
pub use env::{Environment, Home};
use file::{File, ModelTable};
pub use language_servers::LanguageServer;
pub use parse::read_toml;
pub use providers::{
    CHATGPT, CUSTOM, KeyCommand, KeySource, MANAGED, ModelId, Provider, Selection, Subscription,
};

const MAX_ITERATIONS: u32 = 90;
const ITERATION_BUDGET: u32 = 270;
const PROXY_VARS: [&str; 6] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

pub struct Config {
    pub env: Arc<Environment>,
    /// The tables of `config.toml`. Its top-level keys are resolved into the fields below.
    pub file: File,
    pub providers: Vec<Arc<Provider>>,
    pub selection: Selection,
    pub mode: Mode,
    pub effort: Effort,
    pub max_iterations: u32,
    pub iteration_budget: u32,
    pub secrets: Arc<Secrets>,
    /// Every variable that may hold a model key.
    pub key_vars: Vec<String>,
    /// The keys of services other than models, by the name of their variable.
    service_keys: BTreeMap<String, String>,
    /// The variables from which headers and servers take their keys.
    referenced_keys: Vec<String>,
    /// What child processes inherit: the environment without keys.
    pub child_env: Arc<BTreeMap<OsString, OsString>>,
}

/// The environment, with `.env` behind it.
struct Variables<'a> {
    env: &'a Environment,
    dotenv: BTreeMap<String, String>,
}

impl Config {
    /// An error names the file and line or the variable, and the way out.
    pub fn load(env: &Arc<Environment>) -> Result<Self, String> {
        let dotenv = dotenv::load(&env.home.env_file())?;
        let vars = Variables { env, dotenv };
        let mut file = parse::load(&env.home.config_file())?;
        let mut secrets = Secrets::following(&env.issued_keys);
        let referenced_keys = references::expand_all(&mut file, &vars, &mut secrets);
        let (providers, selection) = providers::resolve(&file, &vars)?;

        let mut key_vars = providers::key_vars(&providers);
        let model_key_vars = key_vars.iter().map(|name| name.to_string()).collect();
        let service_key_vars =
            [file.web.key_vars(), file.images.key_vars(), file.gateway.key_vars()].concat();
        key_vars.extend(&service_key_vars);
        let service_keys = service_key_vars
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), vars.get(name)?.to_owned())))
            .collect();
        vars.add_keys_to(&mut secrets, &key_vars);
        add_keys_of_models(&mut secrets, &providers, &file);

        let child_env = Arc::new(child_env(env, &key_vars, &secrets));
        // Commands need the proxy, so its password is masked but stays with them.
        for url in PROXY_VARS.iter().filter_map(|name| env.var(name)) {
            secrets.add_from_url(url);
        }

        let max_iterations = vars.number::<NonZero<u32>>("TALARIA_MAX_ITERATIONS")?;
        Ok(Self {
            env: Arc::clone(env),
            mode: file.mode.unwrap_or(Mode::Default),
            effort: file.reasoning_effort.unwrap_or(Effort::Default),
            max_iterations: max_iterations
                .or(file.max_iterations)
                .map_or(MAX_ITERATIONS, u32::from),
            iteration_budget: file.iteration_budget.map_or(ITERATION_BUDGET, u32::from),
            child_env,
            key_vars: model_key_vars,
            service_keys,
            referenced_keys,
            file,
            providers,
            selection,
            secrets: Arc::new(secrets),
        })
    }

    /// The variables that no command may see.
    pub fn secret_vars(&self) -> impl Iterator<Item = &str> {
        let mut names = BTreeSet::new();
        names.extend(self.key_vars.iter().map(String::as_str));
        names.extend(self.service_keys.keys().map(String::as_str));
        names.extend(self.referenced_keys.iter().map(String::as_str));
        let withheld = self.env.vars.keys().filter(|name| !self.child_env.contains_key(*name));
        names.extend(withheld.filter_map(|name| name.to_str()));
        names.into_iter()
    }

    /// Masks `more` as well, and keeps the variables that hold them from child processes.
    pub fn add_secrets(&mut self, more: &Secrets) {
        Arc::make_mut(&mut self.secrets).extend(more);
        Arc::make_mut(&mut self.child_env).retain(|name, value| !holds_secret(name, value, more));
    }

    /// Whether a command may have a variable that is not in `child_env`, as it holds no secret.
    pub fn may_pass_on(&self, name: &OsStr, value: &OsStr) -> bool {
        !self.secret_vars().any(|secret| env::is_same_variable(name, secret))
            && !holds_secret(name, value, &self.secrets)
    }

    /// The value of a variable that one of the tables names as holding a key.
    pub fn service_key(&self, variable: &str) -> Option<&str> {
        self.service_keys.get(variable).map(String::as_str)
    }

    pub fn provider(&self, name: &str) -> Option<&Arc<Provider>> {
        self.providers.iter().find(|provider| provider.name == name)
    }

    /// The `[models]` entry for a model, under its full id or its bare name.
    pub fn model_table(&self, id: &ModelId) -> Option<&ModelTable> {
        let models = &self.file.models;
        models.get(&id.to_string()).or_else(|| models.get(&id.name))
    }
}

impl Variables<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        let stored = || self.dotenv.get(name).map(|value| value.trim());
        self.env.var(name).or_else(stored).filter(|value| !value.is_empty())
    }

    /// Adds the values of `key_vars`, even one in `.env` that the environment overrides, and whatever
    /// else in `.env` is named as a secret.
    fn add_keys_to(&self, secrets: &mut Secrets, key_vars: &[&str]) {
        for name in key_vars {
            let stored = self.dotenv.get(*name).map(String::as_str);
            for key in self.env.var(name).into_iter().chain(stored) {
                secrets.add(key);
            }
        }
        for (name, value) in &self.dotenv {
            secrets.add_if_named_so(name, value);
        }
    }

    fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        let parse = |text: &str| {
            let problem = |_| format!("{name} is `{text}`; set it to a whole number above zero");
            text.parse().map_err(problem)
        };
        self.get(name).map(parse).transpose()
    }
}

/// Adds each provider's key, and any that is written into a base URL or an `extra_body`.
fn add_keys_of_models(secrets: &mut Secrets, providers: &[Arc<Provider>], file: &File) {
    for provider in providers {
        if let Some(key) = &provider.key {
            secrets.add(key);
        }
        secrets.add_from_url(&provider.base_url);
        secrets.add_from_fields(&provider.extra_body);
    }
    for model in file.models.values() {
        secrets.add_from_fields(&model.extra_body);
    }
}

fn child_env(
    env: &Environment,
    key_vars: &[&str],
    secrets: &Secrets,
) -> BTreeMap<OsString, OsString> {
    let mut vars = env.vars.clone();
    vars.retain(|name, value| {
        !key_vars.iter().any(|key| env::is_same_variable(name, key))
            && !holds_secret(name, value, secrets)
    });
    if let Some(home) = &env.user_home {
        vars.entry("HOME".into()).or_insert_with(|| home.into());
    }
    vars
}

/// Whether a variable holds a key, under whatever name. `PATH` never counts, since no command runs
/// without it.
fn holds_secret(name: &OsStr, value: &OsStr, secrets: &Secrets) -> bool {
    !env::is_same_variable(name, "PATH") && secrets.occur_in(&value.to_string_lossy())
}
