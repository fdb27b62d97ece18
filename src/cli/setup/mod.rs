//! `talaria setup`: provider, key, model, and a check. The settings change only if it passes.

mod input;
mod sign_in;

use std::sync::Arc;

use super::check::Conversation;
use super::console::{self, say};
use super::{Failure, Status};
use crate::agent::Services;
use crate::config::save::ConfigEdit;
use crate::config::{CUSTOM, Config, Environment, KeySource, MANAGED, ModelId, Provider};
use crate::provider::{ErrorKind, catalogue, chatgpt, keys};
use input::Input;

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
    /// Remove the stored model keys and sign out of ChatGPT instead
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
        let warning = services.providers.log_out(env).await?;
        say(&format!("No model key or ChatGPT token is left in {}.", env.home.config.display()));
        if let Some(warning) = warning {
            console::note(&console::harmless(&warning));
        }
        return Ok(Status::Done);
    }
    let input = &mut Input::default();
    let current = Config::load(env)?;
    let answers = ask_for_provider(input, &current).await?;
    if answers.provider.subscription().is_some() {
        sign_in::run(input, services, &answers.config(env)?).await?;
    }
    let config = answers.config(env)?;
    let model = ask_for_model(input, services, &config, &answers).await?;
    let id = ModelId::new(&answers.provider.name, &model);
    say(&format!("Checking {}…", console::harmless(&id.to_string())));
    let has_called = Conversation::new(services, config, &id).ask_for_a_call().await;
    if !has_called.map_err(|error| answers.not_saved(&error.message))? {
        say("It answers, but did not call the test tool, so it may do poorly as an agent.");
    }
    answers.save(&id, &current)?;
    say(&format!("Saved in {}.", env.home.config.display()));
    if !answers.are_in_force(&id, &Config::load(env)?) {
        say(
            "A variable in your environment or in .env takes precedence over this; unset it to use what was saved.",
        );
    }
    Ok(Status::Done)
}

fn label(provider: &Provider) -> String {
    if provider.subscription().is_some() {
        return format!("{}, on your Plus or Pro plan (preview)", chatgpt::LABEL);
    }
    let label = match (provider.name.as_str(), provider.preset) {
        (MANAGED, _) => "A .gguf file or Hugging Face model, served by llama-server (no account)",
        (CUSTOM, _) => "Any other OpenAI-compatible server",
        (name, Some(preset)) if preset.name == name => preset.label,
        (name, _) => name,
    };
    label.to_owned()
}

async fn ask_for_provider(input: &mut Input, config: &Config) -> Result<Answers, Failure> {
    say("Providers:");
    for (number, provider) in (1..).zip(&config.providers) {
        say(&format!("{number:3}. {:<14} {}", provider.name, label(provider)));
    }
    let provider = loop {
        let answer = input.ask("Provider (number or name)", None).await?;
        let by_number = console::pick_by_number(&answer, &config.providers);
        match by_number.or_else(|| config.provider(&answer.to_lowercase())) {
            Some(provider) => break Arc::clone(provider),
            None => say("That is not in the list."),
        }
    };
    if provider.name == MANAGED || !matches!(provider.key_source, KeySource::Variable) {
        return Ok(Answers { provider, base_url: None, key: None });
    }
    let is_vendor =
        provider.preset.is_some_and(|preset| !preset.local && !preset.base_url.is_empty());
    let base_url = if is_vendor {
        provider.base_url.clone()
    } else {
        input.ask("Base URL", non_empty(&provider.base_url)).await?
    };
    let is_usual_url = provider.preset.is_some_and(|preset| preset.base_url == base_url);
    let hint =
        if provider.key.is_some() { "Enter keeps the current one" } else { "Enter for none" };
    let key = input.ask_hidden(&format!("API key (hidden; {hint}): ")).await?;
    Ok(Answers {
        base_url: if is_usual_url { None } else { Some(base_url) },
        key: non_empty(&key).map(str::to_owned),
        provider,
    })
}

async fn ask_for_model(
    input: &mut Input,
    services: &Services,
    config: &Config,
    answers: &Answers,
) -> Result<String, Failure> {
    let name = &answers.provider.name;
    let provider = match config.provider(name) {
        Some(provider) if name != MANAGED => provider,
        _ => return ask_for_gguf(input, &config.env).await,
    };
    if let Some(missing) = provider.missing() {
        return Err(missing.into());
    }
    let survey = services.providers.survey(config, provider).await;
    if let Some(error) = &survey.failure {
        let message = console::harmless(&config.secrets.scrub(&error.message));
        if error.kind == ErrorKind::Auth {
            return Err(answers.not_saved(&format!("There is no working key: {message}")));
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
    let default = names.first().copied().or(provider.default_model());
    let answer = input.ask("Model (number, or any name)", default).await?;
    Ok(console::pick_by_number(&answer, &names).map_or(answer.clone(), ToString::to_string))
}

async fn ask_for_gguf(input: &mut Input, env: &Environment) -> Result<String, Failure> {
    let model = input.ask("Path to a .gguf file, or hf:owner/repo", Some(DEFAULT_GGUF)).await?;
    if model.starts_with("hf:") {
        return Ok(model);
    }
    Ok(env.cwd.join(env.expand(model.as_ref())).display().to_string())
}

impl Answers {
    /// The configuration as it would be once saved.
    fn config(&self, env: &Environment) -> Result<Config, String> {
        let mut env = env.clone();
        env.vars.retain(|name, _| !CHOICE_VARS.iter().any(|choice| name == choice));
        env.vars.insert("TALARIA_PROVIDER".into(), (&self.provider.name).into());
        if let Some(url) = non_empty(self.base_url.as_ref().unwrap_or(&self.provider.base_url)) {
            env.vars.insert("TALARIA_BASE_URL".into(), url.into());
        }
        if let Some(key) = self.key.as_ref().or(self.provider.key.as_ref()) {
            env.vars.insert("TALARIA_API_KEY".into(), key.into());
        }
        Config::load(&Arc::new(env))
            .map_err(|cause| cause.replace("TALARIA_BASE_URL", "The base URL"))
    }

    fn save(&self, id: &ModelId, current: &Config) -> Result<(), String> {
        let name = &id.provider;
        let mut edit = ConfigEdit::choosing(id, current)?;
        if edit.has_dropped_window {
            say("context_window was for the previous model, and is removed.");
        }
        if let Some(url) = &self.base_url {
            edit.set_for_provider(name, "base_url", url);
        }
        if let Some(key) = &self.key {
            let variable = self.provider.key_vars.first().cloned().unwrap_or_else(|| {
                let name_part = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                let variable = format!("TALARIA_{}_API_KEY", name_part.to_uppercase());
                edit.set_for_provider(name, "api_key_env", &variable);
                variable
            });
            keys::store(&current.env, &variable, key)?;
        }
        edit.save()
    }

    /// Whether `saved` has these answers. It does not if a variable overrides one of them.
    fn are_in_force(&self, id: &ModelId, saved: &Config) -> bool {
        let is_key_in_use = self.key.is_none()
            || saved.provider(&id.provider).is_some_and(|provider| provider.key == self.key);
        is_key_in_use
            && saved.selection.provider.as_ref() == Some(&id.provider)
            && saved.selection.model.as_ref() == Some(&id.name)
    }

    fn not_saved(&self, cause: &str) -> Failure {
        match self.provider.subscription() {
            Some(_) => format!("{cause}\nYour choice of model is as it was.").into(),
            None => format!("{cause}\nNothing was saved.").into(),
        }
    }
}

fn non_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}
