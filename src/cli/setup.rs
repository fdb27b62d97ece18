//! `talaria setup`: provider, key, model, and a check. Nothing is saved unless the check passes.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use toml_edit::{DocumentMut, Item, Table, value};

use super::console::{self, say};
use super::{Failure, Status, check};
use crate::agent::Services;
use crate::base::{atomic, source};
use crate::config::{CUSTOM, Config, Environment, MANAGED, ModelId, Provider};
use crate::provider::{ErrorKind, catalogue, keys};

const MAX_LISTED: usize = 30;
/// The default for a machine with no account. `docs/providers.md` gives the reasons.
const DEFAULT_GGUF: &str = "hf:ggml-org/gpt-oss-20b-GGUF";
const CHOICE_VARS: [&str; 5] = [
    "TALARIA_PROVIDER",
    "TALARIA_MODEL",
    "TALARIA_BASE_URL",
    "TALARIA_API_KEY",
    "TALARIA_API_MODE",
];

#[derive(Default, clap::Args)]
pub struct Args {
    /// Remove the stored model keys instead
    #[arg(long)]
    logout: bool,
}

/// The answers so far.
struct Answers {
    provider: Arc<Provider>,
    base_url: Option<String>,
    key: Option<String>,
}

pub async fn run(args: &Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let env = &services.env;
    if args.logout {
        keys::forget_all(env)?;
        say(&format!("No model key is left in {}.", env.home.env_file().display()));
        return Ok(Status::Done);
    }
    let current = Config::load(env)?;
    let draft = ask_for_provider(&current)?;
    let config = draft.config(env)?;
    let id = ModelId::new(
        &draft.provider.name,
        &ask_for_model(services, &config, &draft.provider.name).await?,
    );
    say(&format!("Checking {}…", console::harmless(&id.to_string())));
    let trial = check::try_model(services, config, &id).await;
    if !trial
        .map_err(|error| format!("{}\nNothing was saved.", console::harmless(&error.message)))?
        .calls_tools
    {
        say("It answers, but did not call the test tool, so it may do poorly as an agent.");
    }
    draft.save(&id, &current)?;
    say(&format!("Saved in {}.", env.home.config.display()));
    let saved = Config::load(env)?;
    let is_key_in_use = draft.key.is_none()
        || saved.provider(&id.provider).is_some_and(|provider| provider.key == draft.key);
    if saved.selection.provider != Some(id.provider)
        || saved.selection.model != Some(id.name)
        || !is_key_in_use
    {
        say(
            "A variable in your environment or in .env takes precedence over this; unset it to use what was saved.",
        );
    }
    Ok(Status::Done)
}

fn ask_for_provider(config: &Config) -> Result<Answers, Failure> {
    let label = |provider: &Provider| match provider.name.as_str() {
        MANAGED => {
            "A .gguf file or Hugging Face model, served by llama-server (no account)".to_owned()
        }
        CUSTOM => "Any other OpenAI-compatible server".to_owned(),
        name => provider
            .preset
            .filter(|preset| preset.name == name)
            .map_or(name, |preset| preset.label)
            .to_owned(),
    };
    say("Providers:");
    for (number, provider) in (1..).zip(&config.providers) {
        say(&format!("{number:3}. {:<11} {}", provider.name, label(provider)));
    }
    let provider = loop {
        let answer = ask("Provider (number or name)", None)?;
        match numbered(&answer, &config.providers)
            .or_else(|| config.provider(&answer.to_lowercase()))
        {
            Some(provider) => break Arc::clone(provider),
            None => say("That is not in the list."),
        }
    };
    if provider.name == MANAGED {
        return Ok(Answers { provider, base_url: None, key: None });
    }
    let is_vendor =
        provider.preset.is_some_and(|preset| !preset.local && !preset.base_url.is_empty());
    let known_url = Some(provider.base_url.as_str()).filter(|url| !url.is_empty());
    let base_url = if is_vendor { provider.base_url.clone() } else { ask("Base URL", known_url)? };
    let is_usual_url = provider.preset.is_some_and(|preset| preset.base_url == base_url);
    let hint =
        if provider.key.is_some() { "Enter keeps the current one" } else { "Enter for none" };
    let key = ask_hidden(&format!("API key (hidden; {hint}): "))?;
    Ok(Answers {
        base_url: (!is_usual_url).then_some(base_url),
        key: (!key.is_empty()).then_some(key),
        provider,
    })
}

async fn ask_for_model(
    services: &Services,
    config: &Config,
    name: &str,
) -> Result<String, Failure> {
    let Some(provider) = config.provider(name).filter(|_| name != MANAGED) else {
        let model = ask("Path to a .gguf file, or hf:owner/repo", Some(DEFAULT_GGUF))?;
        let file = config.env.cwd.join(config.env.expand(model.as_ref()));
        return Ok(if model.starts_with("hf:") { model } else { file.display().to_string() });
    };
    if let Some(missing) = provider.missing() {
        return Err(missing.into());
    }
    let survey = services.providers.survey(config, provider).await;
    if let Some(error) = &survey.failure {
        let message = console::harmless(&config.secrets.scrub(&error.message));
        if error.kind == ErrorKind::Auth {
            return Err(format!("The key was refused: {message}\nNothing was saved.").into());
        }
        say(&format!("The server did not list its models: {message}"));
    }
    let recommended = catalogue::models(name);
    let mut names: Vec<_> = survey.models.iter().map(|model| model.name.as_str()).collect();
    names
        .sort_by_key(|name| recommended.iter().position(|good| good == name).unwrap_or(usize::MAX));
    names.truncate(MAX_LISTED);
    for (number, name) in (1..).zip(&names) {
        say(&format!("{number:3}. {}", console::harmless(name)));
    }
    let answer =
        ask("Model (number, or any name)", names.first().copied().or(provider.default_model()))?;
    Ok(numbered(&answer, &names).map_or(answer.clone(), ToString::to_string))
}

impl Answers {
    /// The configuration as it would be once saved.
    fn config(&self, env: &Environment) -> Result<Config, String> {
        let mut env = env.clone();
        env.vars.retain(|name, _| !CHOICE_VARS.iter().any(|choice| name == choice));
        let base_url =
            self.base_url.as_ref().or(Some(&self.provider.base_url)).filter(|url| !url.is_empty());
        let key = self.key.as_ref().or(self.provider.key.as_ref());
        let answers = [
            ("TALARIA_PROVIDER", Some(&self.provider.name)),
            ("TALARIA_BASE_URL", base_url),
            ("TALARIA_API_KEY", key),
        ];
        env.vars.extend(
            answers.into_iter().filter_map(|(name, answer)| Some((name.into(), answer?.into()))),
        );
        Config::load(&Arc::new(env))
            .map_err(|cause| cause.replace("TALARIA_BASE_URL", "The base URL"))
    }

    fn save(&self, id: &ModelId, current: &Config) -> Result<(), String> {
        let (env, name) = (&current.env, &id.provider);
        let path = env.home.config_file();
        let text = source::read(&path)?.unwrap_or_default();
        let mut file: DocumentMut = text
            .parse()
            .map_err(|_| format!("{} changed meanwhile; run setup again", path.display()))?;
        // What the top of the file says of the old provider moves to that provider's own table.
        let old = current
            .file
            .provider
            .as_deref()
            .or(current.selection.provider.as_deref())
            .unwrap_or(CUSTOM);
        for key in ["base_url", "api_mode"] {
            if let Some(setting) = file.remove(key) {
                provider_table(&mut file, old)[key] = setting;
            }
        }
        if current.file.model.as_ref() != Some(&id.name) && file.remove("context_window").is_some()
        {
            say("context_window was for the previous model, and is removed.");
        }
        file["provider"] = value(name);
        file["model"] = value(&id.name);
        if let Some(url) = &self.base_url {
            provider_table(&mut file, name)["base_url"] = value(url);
        }
        if let Some(key) = &self.key {
            let variable = self.provider.key_vars.first().cloned().unwrap_or_else(|| {
                let variable = format!(
                    "TALARIA_{}_API_KEY",
                    name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
                );
                provider_table(&mut file, name)["api_key_env"] = value(&variable);
                variable
            });
            keys::store(env, &variable, key)?;
        }
        atomic::write_private(&path, file.to_string().as_bytes())
            .map_err(|error| format!("{} cannot be written: {error}", path.display()))
    }
}

fn provider_table<'a>(file: &'a mut DocumentMut, name: &str) -> &'a mut Item {
    let mut headerless = Table::new();
    headerless.set_implicit(true);
    let providers = file["providers"].or_insert(Item::Table(headerless));
    let empty = if providers.is_table() {
        toml_edit::table()
    } else {
        value(toml_edit::InlineTable::new())
    };
    providers[name].or_insert(empty)
}

fn numbered<'a, T>(answer: &str, items: &'a [T]) -> Option<&'a T> {
    items.get(answer.parse::<usize>().ok()?.checked_sub(1)?)
}

fn ask(question: &str, default: Option<&str>) -> Result<String, Failure> {
    loop {
        let suggestion =
            default.map(|default| format!(" [{}]", console::harmless(default))).unwrap_or_default();
        console::say_part(&format!("{question}{suggestion}: "));
        if let Some(answer) =
            Some(read_line()?).filter(|answer| !answer.is_empty()).or(default.map(String::from))
        {
            return Ok(answer);
        }
    }
}

fn ask_hidden(question: &str) -> Result<String, Failure> {
    if io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(question)?.trim().to_owned());
    }
    say(question);
    read_line()
}

fn read_line() -> Result<String, Failure> {
    let mut line = String::new();
    match io::stdin().read_line(&mut line)? {
        0 => Err("\nThe input ended, and nothing was saved.".to_owned().into()),
        _ => Ok(line.trim().to_owned()),
    }
}
