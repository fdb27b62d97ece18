//! Additions to Talaria's `config.toml` and `.env`. What is there stays, with its comments.

use std::collections::BTreeMap;

use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table};

use super::source::{entries, scalar};
use super::{Import, Section};
use crate::base::atomic;
use crate::base::secrets::Secrets;
use crate::config::dotenv;
use crate::config::file::File;
use crate::provider::keys;

pub struct ConfigDraft<'a> {
    pub import: &'a Import<'a>,
    pub file: DocumentMut,
    original: String,
    stored_vars: BTreeMap<String, String>,
    new_vars: BTreeMap<String, String>,
    /// The variables that the next table refers to. They are stored only if that table is.
    pending_vars: BTreeMap<String, String>,
}

impl<'a> ConfigDraft<'a> {
    pub fn open(import: &'a Import) -> Result<Self, String> {
        let path = import.env.home.config_file();
        let original = crate::config::read_toml(&path)?.unwrap_or_default();
        let file = match original.parse() {
            Ok(file) if is_valid(&original) => file,
            _ => return Err(format!("{} is not valid; `talaria doctor` says why", path.display())),
        };
        Ok(Self {
            import,
            file,
            original,
            stored_vars: dotenv::load(&import.env.home.env_file())?,
            new_vars: BTreeMap::new(),
            pending_vars: BTreeMap::new(),
        })
    }

    pub fn add_key(&mut self, name: &str, key: &str, section: &mut Section) {
        match self.var(name) {
            Some(stored) if stored == key => section.present += 1,
            Some(_) => section.skip(name, "Talaria has another value, which stays"),
            None => {
                self.new_vars.insert(name.into(), key.into());
                section.added.push(name.into());
            }
        }
    }

    /// Puts a secret of the next table in a variable, and returns the variable's name. The name
    /// never holds another value, so no key goes to a server that it was not meant for.
    pub fn hide(&mut self, purpose: &str, secret: &str) -> String {
        let plain = purpose.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut name = format!("TALARIA_{plain}");
        while self.var(&name).is_some_and(|taken| taken != secret) {
            name.push_str("_2");
        }
        self.pending_vars.insert(name.clone(), secret.into());
        name
    }

    /// Converts headers or variables to a table that has references in place of their secrets.
    pub fn without_secrets(&mut self, owner: &str, values: &Value) -> Option<Item> {
        let mut table = InlineTable::new();
        for (name, value) in entries(values) {
            let Some(mut text) = scalar(value) else { continue };
            let mut named = Secrets::default();
            named.add_if_named_so(name, &text);
            let is_secret = named.occur_in(&text) || self.import.source.secrets.occur_in(&text);
            // A line of `.env` holds neither references nor line breaks.
            if is_secret && !text.contains("${") && !text.contains(['\n', '\r']) {
                text = format!("${{{}}}", self.hide(&format!("{owner}_{name}"), &text));
            }
            table.insert(name, text.into());
        }
        if table.is_empty() { None } else { Some(toml_edit::value(table)) }
    }

    /// Adds `[group.name]` unless there is one, and says whether it is now as given.
    pub fn add_table(
        &mut self,
        [group, name]: [&str; 2],
        fields: Vec<(&str, Option<Item>)>,
        section: &mut Section,
    ) -> bool {
        let fields = fields.into_iter().filter_map(|(key, item)| Some((key, item?)));
        let table = Table::from_iter(fields);
        let vars = std::mem::take(&mut self.pending_vars);
        let label = format!("[{group}.{}]", toml_edit::Key::new(name));
        match self.file.get(group).and_then(|group| group.get(name)) {
            Some(stored) if meaning(stored.clone()) == meaning(table.clone().into()) => {
                section.present += 1
            }
            Some(_) => {
                section.skip(&label, "Talaria has other settings under this name, which stay");
                return false;
            }
            None => {
                let mut headerless = Table::new();
                headerless.set_implicit(true);
                let group = self.file.entry(group).or_insert(headerless.into());
                let item = if group.is_table() {
                    table.into()
                } else {
                    toml_edit::value(table.into_inline_table())
                };
                if let Some(group) = group.as_table_like_mut() {
                    group.insert(name, item);
                }
                section.added.push(label);
            }
        }
        self.new_vars.extend(vars);
        true
    }

    pub fn add_setting(
        &mut self,
        key: &str,
        value: impl Into<toml_edit::Value>,
        section: &mut Section,
    ) {
        let item = toml_edit::value(value);
        let label = format!("{key} = {item}");
        match self.file.get(key) {
            Some(stored) if meaning(stored.clone()) == meaning(item.clone()) => {
                section.present += 1
            }
            Some(_) => section.skip(&label, "Talaria has another value, which stays"),
            None => {
                self.file.insert(key, item);
                section.added.push(label);
            }
        }
    }

    /// Writes both files. If that fails, `section` no longer claims that anything was added.
    pub fn save(self, section: &mut Section) -> Result<(), String> {
        self.write().inspect_err(|_| section.added.clear())
    }

    fn write(&self) -> Result<(), String> {
        let text = self.file.to_string();
        let path = self.import.env.home.config_file();
        if !is_valid(&text) {
            return Err(format!("these would make {} invalid, so it is unchanged", path.display()));
        }
        if self.import.dry_run {
            return Ok(());
        }
        // Keys are stored first, so that no setting ever refers to a missing one.
        for (name, value) in &self.new_vars {
            if self.stored_vars.get(name) != Some(value) {
                keys::store(self.import.env, name, value)?;
            }
        }
        if text == self.original {
            return Ok(());
        }
        atomic::save_private(&path, &text)
    }

    fn var(&self, name: &str) -> Option<&String> {
        let places = [&self.pending_vars, &self.new_vars, &self.stored_vars];
        places.into_iter().find_map(|vars| vars.get(name)).filter(|value| !value.is_empty())
    }
}

fn is_valid(text: &str) -> bool {
    toml_edit::de::from_str::<File>(text).is_ok()
}

/// The value of `item` without its layout and comments, so that two can be compared.
fn meaning(item: Item) -> Option<Value> {
    let mut document = DocumentMut::new();
    document.insert("item", item);
    toml_edit::de::from_document(document).ok()
}
