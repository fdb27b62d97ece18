//! Which provider and model the variables and `config.toml` choose.

use std::sync::Arc;

use super::address::{checked_url, is_local_url, same_origin};
use super::{
    CHATGPT, CUSTOM, KeySource, MANAGED, ModelId, OWN_KEY_VAR, Provider, Selection, qualified,
    unknown,
};
use crate::config::Variables;
use crate::config::file::File;
use crate::config::presets::{PRESETS, Preset};

/// Returns every provider, with the top-level settings applied to the one that is chosen.
pub(in crate::config) fn resolve(
    file: &File,
    vars: &Variables,
) -> Result<(Vec<Arc<Provider>>, Selection), String> {
    let mut providers = all_providers(file, vars)?;
    // Bystanders come last, and only the providers before them can claim a base URL.
    let claimants = providers.iter().take_while(|provider| !is_bystander(provider, file)).count();

    // What the file says of its provider does not carry over to one that a variable names.
    let implied = implied_by_model(file, vars, &providers);
    let named = vars.get("TALARIA_PROVIDER").or(implied.as_ref().map(|id| id.provider.as_str()));
    let blank = File::default();
    let file = match (named, &file.provider) {
        (Some(named), Some(stored)) if !named.eq_ignore_ascii_case(stored) => &blank,
        (Some(_), None) if implied.is_some() && file.base_url.is_some() => &blank,
        _ => file,
    };
    let provider = named.or(file.provider.as_deref());
    let model = match &implied {
        Some(id) => Some(id.name.as_str()),
        None => vars.get("TALARIA_MODEL").or(file.model.as_deref()),
    };
    let mut selection = Selection {
        provider: provider.map(|name| name.trim().to_owned()),
        model: model.map(str::trim).filter(|name| !name.is_empty()).map(String::from),
        context_window: vars.number("TALARIA_CONTEXT_WINDOW")?.or(file.context_window),
    };

    let stored_url =
        file.base_url.as_deref().map(|url| checked_url(url, "base_url")).transpose()?;
    let variable_url =
        vars.get("TALARIA_BASE_URL").map(|url| checked_url(url, "TALARIA_BASE_URL")).transpose()?;
    if named.is_none()
        && let Some(url) = &variable_url
    {
        // The file's provider keeps its place, and so sends its key, only at its own address.
        let is_at_url = |name: &String| {
            let provider = providers.iter().find(|provider| provider.name == *name);
            let address = stored_url.as_ref().or(provider.map(|provider| &provider.base_url));
            address.is_some_and(|address| address.is_empty() || same_origin(address, url))
        };
        selection.provider = selection.provider.filter(is_at_url);
    }
    let base_url = variable_url.or(stored_url);

    let is_inferred = selection.provider.is_none();
    if is_inferred {
        match &base_url {
            Some(url) => selection.provider = Some(owner_of(url, &providers[..claimants])),
            None => take_provider_from_model(&mut selection, &providers),
        }
    }

    if let Some(name) = &mut selection.provider {
        let position = position_of(name, &providers)?;
        let chosen = &mut providers[position];
        name.clone_from(&chosen.name);
        if let Some(url) = base_url {
            let has_address =
                file.providers.get(CUSTOM).is_some_and(|table| table.base_url.is_some());
            if is_inferred && has_address && !same_origin(&chosen.base_url, &url) {
                // `[providers.custom]` describes another server, whose key and headers stay with it.
                *chosen = Provider::new(CUSTOM, None, vars)?;
            }
            chosen.base_url = url;
        }
        chosen.configured = true;
        override_key_and_format(chosen, file, vars)?;
    }
    Ok((providers.into_iter().map(Arc::new).collect(), selection))
}

/// The built-in providers and the user's own, with the bystanders last.
fn all_providers(file: &File, vars: &Variables) -> Result<Vec<Provider>, String> {
    let mut names: Vec<&str> = PRESETS.iter().map(|preset| preset.name).collect();
    names.extend([CHATGPT, MANAGED, CUSTOM]);
    for name in file.providers.keys() {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    let mut providers = Vec::new();
    for name in names {
        providers.push(Provider::new(name, file.providers.get(name), vars)?);
    }
    providers.sort_by_key(|provider| is_bystander(provider, file));
    Ok(providers)
}

/// Finds the provider called `name`, in any case. A server of the user's own under exactly that
/// name comes first, so that `[providers.OpenAI]` is not taken for the preset `openai`.
fn position_of(name: &str, providers: &[Provider]) -> Result<usize, String> {
    let exact = providers
        .iter()
        .position(|provider| provider.name == name && !provider.base_url.is_empty());
    let alike = providers.iter().position(|provider| provider.name.eq_ignore_ascii_case(name));
    let names = providers.iter().map(|provider| provider.name.as_str());
    exact.or(alike).ok_or_else(|| unknown(name, names))
}

fn override_key_and_format(
    chosen: &mut Provider,
    file: &File,
    vars: &Variables,
) -> Result<(), String> {
    // A plan has one format, and a key in its place would move the bill to another account.
    if chosen.subscription().is_some() {
        return Ok(());
    }
    if let Some(key) = vars.get(OWN_KEY_VAR) {
        chosen.key = Some(key.to_owned());
        chosen.key_source = KeySource::Variable;
    }
    let api_mode = vars.get("TALARIA_API_MODE").map(str::parse).transpose();
    let api_mode = api_mode.map_err(|cause| format!("TALARIA_API_MODE: {cause}"))?;
    chosen.api_mode = api_mode.or(file.api_mode).unwrap_or(chosen.api_mode);
    Ok(())
}

/// The model in `TALARIA_MODEL`, if it brings a provider that takes the place of the file's.
fn implied_by_model(file: &File, vars: &Variables, providers: &[Provider]) -> Option<ModelId> {
    if vars.get("TALARIA_PROVIDER").is_some() || vars.get("TALARIA_BASE_URL").is_some() {
        return None;
    }
    let text = vars.get("TALARIA_MODEL")?;
    let id = qualified(text, providers)?;
    let find = |name: &str| providers.iter().find(|provider| provider.name == name);
    let stored = file.provider.as_deref().and_then(find);
    let stored_url = (file.base_url.as_ref()).or(stored.map(|provider| &provider.base_url))?;
    // `mistral:7b` and `model.gguf` are also how local servers name what they serve.
    let is_bare_file = id.name == text && !text.contains(['/', '\\']);
    let is_served_there =
        is_local_url(stored_url) && (is_bare_file || find(&id.provider)?.missing().is_some());
    (!is_served_there).then_some(id)
}

/// The name of the provider whose address `url` is, or else [`CUSTOM`].
fn owner_of(url: &str, providers: &[Provider]) -> String {
    let owner = providers.iter().find(|provider| same_origin(&provider.base_url, url));
    owner.map_or(CUSTOM, |owner| &owner.name).to_owned()
}

/// Splits a model such as `openai:gpt-6` into its provider and its name.
fn take_provider_from_model(selection: &mut Selection, providers: &[Provider]) {
    if let Some(id) = selection.model.as_deref().and_then(|model| qualified(model, providers)) {
        selection.provider = Some(id.provider);
        selection.model = Some(id.name);
    }
}

/// A bystander is a preset that gives way, and for which the user has written no table.
fn is_bystander(provider: &Provider, file: &File) -> bool {
    provider.preset.is_some_and(Preset::gives_way) && !file.providers.contains_key(&provider.name)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::path::Path;

    use super::*;
    use crate::config::Environment;

    fn chosen(settings: &str) -> String {
        let file = toml_edit::de::from_str(settings).unwrap();
        let env = Environment::in_folder(Path::new("no-such-folder"));
        let vars = Variables { env: &env, dotenv: BTreeMap::new() };
        let (_, selection) = resolve(&file, &vars).unwrap();
        selection.provider.unwrap()
    }

    #[test]
    fn a_preset_is_found_in_any_case() {
        assert_eq!(chosen("provider = 'OpenAI'"), "openai");
    }

    #[test]
    fn a_server_named_like_a_preset_is_not_taken_for_it() {
        let table = "[providers.OpenAI]\nbase_url = 'http://localhost:9/v1'";
        for choice in
            ["provider = 'OpenAI'", "model = 'OpenAI:a'", "base_url = 'http://localhost:9'"]
        {
            assert_eq!(chosen(&format!("{choice}\n{table}")), "OpenAI", "{choice}");
        }
    }
}
