//! Windows, prices and abilities of hosted models, from a bundled table scanned on demand.

use crate::message::Usage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub window: u64,
    pub max_output: Option<u64>,
    pub price: Option<Price>,
    pub vision: bool,
    pub reasoning: bool,
    pub adaptive_thinking: bool,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Price {
    pub fn cost(&self, usage: &Usage) -> f64 {
        let cached = usage.cache_read.saturating_add(usage.cache_write);
        let millionths = usage.input.saturating_sub(cached) as f64 * self.input
            + usage.cache_read as f64 * self.cache_read
            + usage.cache_write as f64 * self.cache_write
            + usage.output as f64 * self.output;
        millionths / 1e6
    }
}

/// The provider's own entry, else any with the same bare id. A release newer than the table
/// borrows the limits of its latest forerunner, but not its price.
pub fn lookup(provider: &str, model: &str) -> Option<Entry> {
    if let Some(row) = rows().find(|row| row.provider == provider && row.model == model) {
        return row.entry();
    }
    let id = bare_id(model);
    if let Some(row) = rows().find(|row| bare_id(row.model) == id) {
        return row.entry();
    }
    let entry = forerunner(&id)?.entry()?;
    Some(Entry { price: None, ..entry })
}

/// Current tool-calling models for a picker, the default first.
pub fn models(provider: &str) -> Vec<&'static str> {
    let names: &[&str] = match provider {
        "anthropic" => {
            &["claude-sonnet-5-5", "claude-opus-5-5", "claude-fable-5-2", "claude-haiku-5-5"]
        }
        "openai" => &["gpt-6.2-sol", "gpt-6.2-astra", "gpt-6.1-terra", "gpt-6-luna"],
        "openrouter" => &[
            "openai/gpt-6.2-sol",
            "openai/gpt-6.2-astra",
            "anthropic/claude-fable-5.2",
            "deepseek/deepseek-v4-pro",
            "deepseek/deepseek-v4-flash",
        ],
        "gemini" => &["gemini-3.8-flash", "gemini-pro-latest", "gemini-3.5-flash-lite"],
        "deepseek" => &["deepseek-v4-pro", "deepseek-v4-flash"],
        "mistral" => &["mistral-large-4", "mistral-medium-latest", "mistral-small-latest"],
        "groq" => &["openai/gpt-oss-120b", "qwen/qwen3.8-27b", "openai/gpt-oss-20b"],
        "xai" => &["grok-4.7", "grok-4.6", "grok-build-latest"],
        "moonshot" => &["kimi-k3", "kimi-k3.1-pro", "kimi-k2.7-code"],
        _ => &[],
    };
    names.to_vec()
}

struct Row {
    provider: &'static str,
    model: &'static str,
    facts: &'static str,
}

impl Row {
    fn entry(&self) -> Option<Entry> {
        let mut facts = self.facts.split('\t');
        let (window, max_output, flags) = (facts.next()?, facts.next()?, facts.next()?);
        let prices: Vec<f64> = facts.filter_map(|price| price.parse().ok()).collect();
        Some(Entry {
            window: window.parse().ok()?,
            max_output: max_output.parse().ok(),
            price: match prices[..] {
                [input, output, cache_read, cache_write] => {
                    Some(Price { input, output, cache_read, cache_write })
                }
                _ => None,
            },
            vision: flags.contains('v'),
            reasoning: flags.contains('r'),
            adaptive_thinking: flags.contains('a'),
        })
    }
}

/// Comment lines hold no tab, so they yield no row.
fn rows() -> impl Iterator<Item = Row> {
    include_str!("models.tsv").lines().filter_map(|line| {
        let (provider, rest) = line.split_once('\t')?;
        let (model, facts) = rest.split_once('\t')?;
        Some(Row { provider, model, facts })
    })
}

/// Gateways add a maker's prefix, and some spell `4-5` as `4.5`.
fn bare_id(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model);
    name.to_ascii_lowercase().replace('.', "-")
}

fn forerunner(id: &str) -> Option<Row> {
    // Open-weight names differ by size and by host, so only closed families are guessed at.
    let (family, version) = family_and_version(id);
    if !["claude", "gpt", "gemini", "grok"].contains(family.first()?) {
        return None;
    }
    let older = rows().filter_map(|row| {
        let id = bare_id(row.model);
        let (its_family, its_version) = family_and_version(&id);
        (its_family == family && its_version <= version).then_some((its_version, row))
    });
    older.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, row)| row)
}

fn family_and_version(id: &str) -> (Vec<&str>, Vec<u32>) {
    let words = id.split('-').filter(|word| word.parse::<u32>().is_err());
    let numbers = id.split('-').filter_map(|word| word.parse().ok());
    (words.collect(), numbers.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::presets::PRESETS;

    #[test]
    fn every_row_parses_and_every_suggested_model_has_a_priced_row() {
        assert!(rows().all(|row| row.entry().is_some()));
        for preset in PRESETS {
            let models = models(preset.name);
            assert_eq!(models.first().copied().unwrap_or(""), preset.default_model);
            for model in models {
                let row = rows().find(|row| row.provider == preset.name && row.model == model);
                assert!(row.and_then(|row| row.entry()?.price).is_some(), "{model}");
            }
        }
    }

    #[test]
    fn gateways_and_newer_releases_find_their_model() {
        let known = lookup("anthropic", "claude-opus-5-5").unwrap();
        assert!(known.adaptive_thinking && known.vision && known.reasoning);
        assert_eq!(lookup("", "Anthropic/claude-opus-5.5"), Some(known));
        let newer = lookup("anthropic", "claude-opus-99-1").unwrap();
        assert!(newer.adaptive_thinking && newer.price.is_none());
        for unknown in ["", "qwen3:8b", "claude-opus-1", "gpt-oss-7b"] {
            assert_eq!(lookup("", unknown), None, "{unknown}");
        }
    }

    #[test]
    fn cached_input_is_charged_once() {
        let price = Price { input: 4.0, output: 20.0, cache_read: 0.5, cache_write: 5.0 };
        let usage = Usage {
            input: 1_000_000,
            output: 100_000,
            cache_read: 500_000,
            cache_write: 250_000,
            cost: None,
        };
        assert_eq!(price.cost(&usage), 1.0 + 2.0 + 0.25 + 1.25);
    }
}
