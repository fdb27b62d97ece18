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

pub(in crate::config) fn resolve(
    file: &File,
    vars: &Variables,
) -> Result<(Vec<Arc<Provider>>, Selection), String> {
    let built_in = PRESETS.iter().map(|preset| preset.name).chain([CHATGPT, MANAGED, CUSTOM]);
    let own = file.providers.keys().map(String::as_str);
    let own = own.filter(|name| !built_in.clone().any(|known| known == *name));
    let mut providers = (built_in.clone().chain(own))
        .map(|name| Provider::new(name, file.providers.get(name), vars))
        .collect::<Result<Vec<_>, _>>()?;
    providers.sort_by_key(|provider| is_bystander(provider, file));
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
    let mut selection = Selection {
        provider: named.or(file.provider.as_deref()).map(|name| name.trim().to_owned()),
        model: (implied.as_ref().map(|id| id.name.as_str()))
            .or(vars.get("TALARIA_MODEL"))
            .or(file.model.as_deref())
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty()),
        context_window: vars.number("TALARIA_CONTEXT_WINDOW")?.or(file.context_window),
    };
    let stored_url =
        file.base_url.as_deref().map(|url| checked_url(url, "base_url")).transpose()?;
    let variable_url =
        vars.get("TALARIA_BASE_URL").map(|url| checked_url(url, "TALARIA_BASE_URL")).transpose()?;
    if let (Some(url), None) = (&variable_url, named) {
        // The file's provider keeps its place, and so sends its key, only at its own address.
        let is_at_url = |name: &String| {
            let provider = providers.iter().find(|provider| provider.name == *name);
            let address = stored_url.as_ref().or(provider.map(|provider| &provider.base_url));
            address.is_some_and(|address| address.is_empty() || same_origin(address, url))
        };
        selection.provider = selection.provider.filter(is_at_url);
    }
    let base_url = variable_url.or(stored_url);
    let has_owner = |url: &String| {
        providers[..claimants].iter().any(|provider| same_origin(&provider.base_url, url))
    };
    let custom_has_address =
        file.providers.get(CUSTOM).is_some_and(|table| table.base_url.is_some());
    let is_stranger = selection.provider.is_none()
        && custom_has_address
        && base_url.as_ref().is_some_and(|url| !has_owner(url));
    if selection.provider.is_none() {
        let candidates = if base_url.is_some() { &providers[..claimants] } else { &providers };
        infer_provider(&mut selection, base_url.as_deref(), candidates);
    }

    if let Some(name) = &mut selection.provider {
        let Some(chosen) =
            providers.iter_mut().find(|provider| provider.name.eq_ignore_ascii_case(name))
        else {
            return Err(unknown(name, providers.iter().map(|provider| provider.name.as_str())));
        };
        name.clone_from(&chosen.name);
        if is_stranger {
            // `[providers.custom]` describes another server, whose key and headers stay with it.
            *chosen = Provider::new(CUSTOM, None, vars)?;
        }
        chosen.configured = true;
        chosen.base_url = base_url.unwrap_or_else(|| chosen.base_url.clone());
        // A plan has one format, and a key in its place would move the bill to another account.
        if chosen.subscription().is_none() {
            if let Some(key) = vars.get(OWN_KEY_VAR) {
                chosen.key = Some(key.to_owned());
                chosen.key_source = KeySource::Variable;
            }
            let api_mode = vars.get("TALARIA_API_MODE").map(str::parse).transpose();
            let api_mode = api_mode.map_err(|cause| format!("TALARIA_API_MODE: {cause}"))?;
            chosen.api_mode = api_mode.or(file.api_mode).unwrap_or(chosen.api_mode);
        }
    }
    Ok((providers.into_iter().map(Arc::new).collect(), selection))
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

fn infer_provider(selection: &mut Selection, base_url: Option<&str>, providers: &[Provider]) {
    if let Some(url) = base_url {
        let owner = providers.iter().find(|provider| same_origin(&provider.base_url, url));
        selection.provider = Some(owner.map_or(CUSTOM, |owner| &owner.name).to_owned());
    } else if let Some(id) =
        selection.model.as_deref().and_then(|model| qualified(model, providers))
    {
        selection.provider = Some(id.provider);
        selection.model = Some(id.name);
    }
}

/// Whether it is a preset that gives way, and the user has written nothing of it.
fn is_bystander(provider: &Provider, file: &File) -> bool {
    provider.preset.is_some_and(Preset::gives_way) && !file.providers.contains_key(&provider.name)
}
