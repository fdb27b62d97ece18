//! The model keys that Talaria keeps in the owner-only `.env` of its home.

use std::sync::Arc;

use crate::base::{atomic, source};
use crate::config::{Config, Environment, dotenv};

pub fn store(env: &Environment, variable: &str, key: &str) -> Result<(), String> {
    rewrite(env, |text| dotenv::without(text, &[variable]) + &dotenv::line(variable, key))
}

/// Removes every model key from the file, and keeps its other lines.
pub fn forget_all(env: &Arc<Environment>) -> Result<(), String> {
    let config = Config::load(env)?;
    let names: Vec<_> = config.key_vars.iter().map(String::as_str).collect();
    rewrite(env, |text| dotenv::without(text, &names))
}

fn rewrite(env: &Environment, change: impl FnOnce(&str) -> String) -> Result<(), String> {
    let path = env.home.env_file();
    let old = source::read(&path)?.unwrap_or_default();
    let new = change(&old);
    if new.is_empty() && old.is_empty() {
        return Ok(());
    }
    atomic::save_private(&path, &new)
}
