//! Writes the user's choice of model to `config.toml`, and keeps the rest of the file as it is.

use toml_edit::{DocumentMut, Item, Table, value};

use super::{CUSTOM, Config, ModelId};
use crate::base::atomic;

pub struct ConfigEdit<'a> {
    current: &'a Config,
    file: DocumentMut,
    /// `context_window` was set for the model before, and is removed.
    pub has_dropped_window: bool,
}

impl<'a> ConfigEdit<'a> {
    /// Makes `id` the default model.
    pub fn choosing(id: &ModelId, current: &'a Config) -> Result<Self, String> {
        let path = current.env.home.config_file();
        let text = super::read_toml(&path)?.unwrap_or_default();
        let mut file: DocumentMut =
            text.parse().map_err(|_| format!("{} changed meanwhile; try again", path.display()))?;
        // What the top of the file says of the old provider moves to that provider's own table.
        let old = current.file.provider.as_ref().or(current.selection.provider.as_ref());
        for key in ["base_url", "api_mode"] {
            if let Some(setting) = file.remove(key) {
                provider_table(&mut file, old.map_or(CUSTOM, String::as_str))[key] = setting;
            }
        }
        let is_new_model = current.file.model.as_ref() != Some(&id.name);
        let has_dropped_window = is_new_model && file.remove("context_window").is_some();
        file["provider"] = value(&id.provider);
        file["model"] = value(&id.name);
        Ok(Self { current, file, has_dropped_window })
    }

    pub fn set_for_provider(&mut self, provider: &str, key: &str, text: &str) {
        provider_table(&mut self.file, provider)[key] = value(text);
    }

    pub fn save(&self) -> Result<(), String> {
        let path = self.current.env.home.config_file();
        atomic::save_private(&path, &self.file.to_string())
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
